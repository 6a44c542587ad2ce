/* Copies between pageable memory and the GPU, through a pinned ring. */
#ifndef TRANSFER_STAGING_H
#define TRANSFER_STAGING_H

#include "stream/stream.h"

/* Whether it would beat the driver's own copy of pageable memory. */
bool staging_pays(size_t bytes, bool upload);

/* A file in place of pageable memory. */
typedef struct file_end {
  int descriptor;
  uint64_t offset;
  bool writing;
  bool in_order;    /* it has no offsets, so one thread moves its bytes, first to last */
  atomic_int error; /* the first, from os_file_move */
} file_end;

/* Moves the bytes that are `at` from the copy's start, unless there has been an error. */
void file_move(file_end *file, char *memory, size_t at, size_t bytes);

/* The whole copy, on the copy workers if it is large. */
void file_move_on_host(file_end *file, char *memory, size_t bytes);

/* Puts a fence behind work on a ring's slot, or else waits for it. */
CUresult ring_fence(cupr_stream *stream, use position);

/* Runs an upload or a download whose host side is pageable, or else the file, and returns when that side is finished
 * with. False, with nothing done, if staging is off or no ring is to be had. */
bool staged_copy(cupr_stream *stream, const work *copy, file_end *file, CUresult *result);

/* memcpy, on the copy workers if it is large. */
void host_copy(void *to, const void *from, size_t bytes);

#endif
