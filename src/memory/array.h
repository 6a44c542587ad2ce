/* CUDA arrays. */
#ifndef MEMORY_ARRAY_H
#define MEMORY_ARRAY_H

#include "base/retired.h"

#include <cuprum/array.h>

/* Constant once made. */
struct cupr_array {
  retiring life;
  cupr_device *device;
  CUarray handle;
  bool borrowed;
  cupr_array_shape shape; /* whose channels are not 0 */
  size_t element_bytes;
};

/* Copies a user's shape, with its defaults filled in. */
cupr_status array_check_shape(const cupr_array_shape *given, cupr_array_shape *shape, size_t *element_bytes);

#endif
