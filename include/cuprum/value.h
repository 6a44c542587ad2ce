/* Waiting for and writing a word of memory in stream order, to signal between streams, the CPU and other devices.
 *
 * The word has 4 or 8 bytes, is aligned to its size, and is in any memory but pageable. From CUDA 11.7 the stream does
 * it by itself. On older drivers, on managed memory and in a capture, a kernel of one thread does it. */
#ifndef CUPRUM_VALUE_H
#define CUPRUM_VALUE_H

#include "error.h"

typedef enum cupr_comparison {
  CUPR_AT_LEAST, /* word - value is not negative, so a counter may wrap around */
  CUPR_EQUAL,
  CUPR_ANY_BIT_SET,  /* word & value is not 0 */
  CUPR_ANY_BIT_CLEAR /* ~(word | value) is not 0: a bit that the value lacks */
} cupr_comparison;

/** Holds the stream's later work until the comparison holds. CUDA can't see what it waits for, so until then nothing
 * that leads to the write may wait for the whole GPU, as loading a module, a trim and cupr_release do. If another
 * stream writes the word, queue that write first. */
CUPR_CHECKED cupr_status cupr_stream_wait_value(cupr_stream *stream, const volatile void *word, size_t word_bytes,
                                                cupr_comparison comparison, uint64_t value);

/** Writes the word once the stream's earlier work, and all that it wrote, can be seen. */
CUPR_CHECKED cupr_status cupr_stream_write_value(cupr_stream *stream, volatile void *word, size_t word_bytes,
                                                 uint64_t value);

#endif
