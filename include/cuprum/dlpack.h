/* Exchanging tensors with PyTorch, CuPy, JAX and others through DLPack, with no copy.
 *
 * A DLManagedTensor is what a Python capsule named "dltensor" holds. If cuprum was built without <dlpack/dlpack.h>,
 * these calls are CUPR_ERR_UNSUPPORTED. Programs need that header only to look inside the struct. */
#ifndef CUPRUM_DLPACK_H
#define CUPRUM_DLPACK_H

#include "error.h"

struct DLManagedTensor;

enum { CUPR_MAX_RANK = 64 };

/** Numbered as DLDataTypeCode, whose other codes pass too. */
enum { CUPR_TYPE_INT, CUPR_TYPE_UINT, CUPR_TYPE_FLOAT, CUPR_TYPE_BFLOAT = 4, CUPR_TYPE_COMPLEX, CUPR_TYPE_BOOL };

typedef struct cupr_tensor {
  void *data; /* the element whose indices are all 0 */
  uint8_t type, bits;
  uint16_t lanes; /* 0 means 1 */
  int rank;
  const int64_t *shape;
  const int64_t *strides; /* in elements; NULL for rows with no gaps, last index fastest */
  uint64_t reserved[4];
} cupr_tensor;

/** Lends out a tensor that lies in one of cuprum's blocks; the shape and strides are copied. `consumer` is the stream
 * that the other library will use it on, which is made to wait for all queued work on the block. With NULL, this call
 * waits for that work. The block may be freed at any time: it is reused only after the tensor's deleter has run, and
 * all work that was on the GPU by then has finished. */
CUPR_CHECKED cupr_status cupr_dlpack_export(cupr_stream *consumer, const cupr_tensor *tensor,
                                            struct DLManagedTensor **managed);

/** Checks another library's tensor, and describes it. The description lasts until cupr_dlpack_release. The tensor's GPU
 * is cupr_device_of its data. Memory of a device that is not CUDA's or the CPU is CUPR_ERR_UNSUPPORTED. */
CUPR_CHECKED cupr_status cupr_dlpack_import(const struct DLManagedTensor *managed, cupr_tensor *tensor);

/** Gives it back once all that the stream has queued is done: a later cuprum call, a sync at the latest, runs its
 * deleter. Never waits. NULL does nothing. On failure the tensor is still the caller's. */
CUPR_CHECKED cupr_status cupr_dlpack_release(cupr_stream *stream, struct DLManagedTensor *managed);

#endif
