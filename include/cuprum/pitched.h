/* Copies and fills of rows that have gaps between them: images, and boxes cut from volumes.
 *
 * They take memory of every kind at any alignment, and are ordered, captured and refused as cupr_copy and cupr_fill
 * are. The gaps are neither read nor written, so two boxes of one image may interleave as long as no rows overlap. Any
 * size of zero does nothing. A pitch of 0 means that there is no gap. */
#ifndef CUPRUM_PITCHED_H
#define CUPRUM_PITCHED_H

#include "memory.h"

/** The bytes from the start of one row to the next, and from the start of one slice to the next. */
typedef struct cupr_pitch {
  size_t row, slice;
} cupr_pitch;

/** cupr_alloc for rows that each start at a multiple of 512 bytes, which suits kernels and textures. For a volume, ask
 * for the rows of all its slices. */
CUPR_CHECKED cupr_status cupr_alloc_pitched(cupr_stream *stream, size_t row_bytes, size_t rows,
                                            const cupr_memory_options *options, void **memory, size_t *pitch);

/** Each pitch belongs to the address before it. */
CUPR_CHECKED cupr_status cupr_copy_2d(cupr_stream *stream, void *to, size_t to_pitch, const void *from,
                                      size_t from_pitch, size_t row_bytes, size_t rows);
CUPR_CHECKED cupr_status cupr_copy_3d(cupr_stream *stream, void *to, cupr_pitch to_pitch, const void *from,
                                      cupr_pitch from_pitch, size_t row_bytes, size_t rows, size_t slices);

/** Each row gets `count` copies of the pattern. */
CUPR_CHECKED cupr_status cupr_fill_2d(cupr_stream *stream, void *to, size_t pitch, const void *pattern,
                                      size_t pattern_bytes, size_t count, size_t rows);
CUPR_CHECKED cupr_status cupr_fill_3d(cupr_stream *stream, void *to, cupr_pitch pitch, const void *pattern,
                                      size_t pattern_bytes, size_t count, size_t rows, size_t slices);

#endif
