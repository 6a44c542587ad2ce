/* What the ways of allocating in stream order share. */
#ifndef STREAM_ALLOC_H
#define STREAM_ALLOC_H

#include "stream/capture.h"

/* Gives a new block to the capture. On failure it is freed, and *memory is NULL. */
CUresult alloc_join_capture(capture *open, const cupr_stream *stream, void **memory);

/* Gives a driver pool's block, which has just been freed, back in stream order. */
void driver_pool_free(cupr_stream *stream, block *freed);

#endif
