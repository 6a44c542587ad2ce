/* CUDA arrays: images and volumes in the GPU's own layout, which kernels reach through textures and surfaces. */
#ifndef CUPRUM_ARRAY_H
#define CUPRUM_ARRAY_H

#include "pitched.h"

/** Of one channel. Numbered as CUarray_format. */
typedef enum cupr_format {
  CUPR_FORMAT_U8 = 1,
  CUPR_FORMAT_U16,
  CUPR_FORMAT_U32,
  CUPR_FORMAT_S8 = 8,
  CUPR_FORMAT_S16,
  CUPR_FORMAT_S32,
  CUPR_FORMAT_F16 = 16,
  CUPR_FORMAT_F32 = 32
} cupr_format;

/** Sizes count elements. A height of 0 makes it one-dimensional, and a depth of 0 two-dimensional. */
typedef struct cupr_array_shape {
  cupr_format format;
  unsigned channels; /* 1, 2 or 4; 0 means 1 */
  size_t width, height, depth;
  bool layered; /* the depth counts separate rows or images */
  uint64_t reserved[4];
} cupr_array_shape;

/** An array with undefined contents, ready on every stream, to be ended with cupr_array_destroy. */
CUPR_CHECKED cupr_status cupr_array_create(cupr_device *device, const cupr_array_shape *shape, cupr_array **array);

/** Wraps another library's array, which must outlive the wrapper and its queued work. */
CUPR_CHECKED cupr_status cupr_array_borrow(cupr_device *device, struct CUarray_st *handle, cupr_array **array);

/** The CUarray, which stays the array's. */
CUPR_API struct CUarray_st *cupr_array_handle(const cupr_array *array);

/** The shape that it was created with, or that the driver gives for a borrowed one. */
CUPR_CHECKED cupr_status cupr_array_describe(const cupr_array *array, cupr_array_shape *shape);

/** Accepts NULL and never waits: queued work, graphs and textures keep the array alive. */
CUPR_API void cupr_array_destroy(cupr_array *array);

/** Part of an array, in elements. Along an axis that the array lacks, a size of 0 means 1. */
typedef struct cupr_box {
  size_t x, y, z;
  size_t width, height, depth;
} cupr_box;

/** Copies as cupr_copy_3d does, with memory of any kind. A NULL box is the whole array, and a zero pitch has no gaps.
 */
CUPR_CHECKED cupr_status cupr_copy_to_array(cupr_stream *stream, cupr_array *to, const cupr_box *box, const void *from,
                                            cupr_pitch from_pitch);
CUPR_CHECKED cupr_status cupr_copy_from_array(cupr_stream *stream, void *to, cupr_pitch to_pitch, cupr_array *from,
                                              const cupr_box *box);

/** The boxes must have one size, and the arrays' elements too. */
CUPR_CHECKED cupr_status cupr_copy_between_arrays(cupr_stream *stream, cupr_array *to, const cupr_box *to_box,
                                                  cupr_array *from, const cupr_box *from_box);

#endif
