/* Copies and fills, in stream order. */
#ifndef CUPRUM_TRANSFER_H
#define CUPRUM_TRANSFER_H

#include "error.h"

/** One copy for every direction and kind of memory. Pageable memory is finished with on return: a source may be
 * overwritten or freed, and a destination holds the result. Other kinds are asynchronous.
 * A range past the end of its block, a freed block, or ranges that overlap are CUPR_ERR_ARGUMENT. */
CUPR_CHECKED cupr_status cupr_copy(cupr_stream *stream, void *to, const void *from, size_t bytes);

/** Writes count copies of a pattern of any size, at any alignment. The pattern is in host memory and is read before
 * the call returns. Done on return for pageable memory, asynchronous for other kinds, and refused as a copy is. */
CUPR_CHECKED cupr_status cupr_fill(cupr_stream *stream, void *to, const void *pattern, size_t pattern_bytes,
                                   size_t count);

#endif
