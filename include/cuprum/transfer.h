/* Copies and fills, in stream order. */
#ifndef CUPRUM_TRANSFER_H
#define CUPRUM_TRANSFER_H

#include "error.h"

/** One copy for every direction and kind of memory. Pageable memory is finished with on return: a source may be
 * overwritten or freed, and a destination holds the result. Other kinds are asynchronous.
 * A range past the end of its block, a freed block, or ranges that overlap are CUPR_ERR_ARGUMENT. */
CUPR_CHECKED cupr_status cupr_copy(cupr_stream *stream, void *to, const void *from, size_t bytes);

typedef struct cupr_piece {
  void *to;
  const void *from;
  size_t bytes;
} cupr_piece;

enum { CUPR_MAX_PIECES = 1 << 24 };

/** Many copies in one call, each as cupr_copy would do it but in no order among themselves, so no piece may write what
 * another reads or writes. Small pieces to or from cuprum's blocks go out together, many times faster than one by one.
 * Large uploads and downloads of pageable memory go side by side, so that the link works both ways.
 * If any piece is refused, none is queued. */
CUPR_CHECKED cupr_status cupr_copy_batch(cupr_stream *stream, const cupr_piece *pieces, size_t count);

/** Copy between memory of any kind and an open file, at an offset; the file's own position does not move, unless it was
 * opened to append. For a pipe or socket the offset is 0. The file is finished with on return. A file that ends too
 * soon, a full disk or a closed pipe is CUPR_ERR_IO. These can't be captured. */
CUPR_CHECKED cupr_status cupr_copy_from_file(cupr_stream *stream, void *to, int descriptor, uint64_t offset,
                                             size_t bytes);
CUPR_CHECKED cupr_status cupr_copy_to_file(cupr_stream *stream, int descriptor, uint64_t offset, const void *from,
                                           size_t bytes);

/** Writes count copies of a pattern of any size, at any alignment. The pattern is in host memory and is read before
 * the call returns. Done on return for pageable memory, asynchronous for other kinds, and refused as a copy is. */
CUPR_CHECKED cupr_status cupr_fill(cupr_stream *stream, void *to, const void *pattern, size_t pattern_bytes,
                                   size_t count);

#endif
