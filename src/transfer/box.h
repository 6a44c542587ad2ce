/* Copies of boxes: rows of equal length in slices, in pitched memory or in arrays. */
#ifndef TRANSFER_BOX_H
#define TRANSFER_BOX_H

#include "memory/array.h"
#include "stream/stream.h"
#include "transfer/transfer.h"

typedef struct extent {
  size_t row_bytes, rows, slices;
} extent;

static inline bool extent_empty(extent size) { return !size.row_bytes || !size.rows || !size.slices; }

/* One end of a copy. An array counts as device memory, and is its own `block`. */
typedef struct box_end {
  place memory;
  cupr_pitch pitch;
  const cupr_array *array;
  size_t x_bytes, y, z; /* in the array */
} box_end;

/* For a size that is not empty. Both pitches come out filled in. */
cupr_status box_in_memory(cupr_device *device, const void *address, cupr_pitch pitch, extent size, const char *role,
                          box_end *end);
/* The end at a later row and slice of its box. */
box_end box_advance(box_end end, size_t rows, size_t slices);
cupr_status box_copy(cupr_stream *stream, const box_end *to, const box_end *from, extent size);

#endif
