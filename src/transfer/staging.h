/* Copies between pageable memory and the GPU, through a pinned ring. */
#ifndef TRANSFER_STAGING_H
#define TRANSFER_STAGING_H

#include "stream/stream.h"

/* Sleeping workers arrive after some 50 us. Below this a copy would be over by then, and the driver's is as fast. */
enum { WORTH_WAKING = 384 << 10 };

/* Whether it would beat the driver's own copy of pageable memory. */
bool staging_pays(size_t bytes, bool upload);

/* Something in place of plain pageable memory: a file, or rows with gaps between them. */
typedef struct host_side {
  /* Fills or empties `staged`, for the bytes that are `at` from the copy's start. Runs on the workers. */
  void (*move)(struct host_side *self, char *staged, size_t at, size_t bytes);
  bool in_order;    /* one thread must move its bytes, first to last */
  atomic_int error; /* the first; it stops the copy */
} host_side;

/* The whole copy to or from host memory, on the copy workers if it is large. */
void host_side_move(host_side *side, char *memory, size_t bytes);

/* Puts a fence behind work on a ring's slot, or else waits for it. */
CUresult ring_fence(cupr_stream *stream, use position);

/* Runs an upload or a download whose host side is pageable, or else `side`, and returns when that side is finished
 * with. False, with nothing done, if staging is off or no ring is to be had. */
bool staged_copy(cupr_stream *stream, const work *whole, host_side *side, CUresult *result);

/* The same for an upload and a download of plain memory at once, since the link carries both ways at full speed. */
bool staged_exchange(cupr_stream *stream, const work *upload, const work *download, CUresult *result);

/* staged_copy by way of pageable memory, for a host side that the driver would not take. */
CUresult bounced_copy(cupr_stream *stream, const work *whole, host_side *side);

/* memcpy, on the copy workers if it is large. */
void host_copy(void *to, const void *from, size_t bytes);

#endif
