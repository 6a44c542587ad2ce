/* Copies and memsets. */
#include "memory.h"
#include "queue.h"

#include <string.h>

typedef struct copy_action {
  action base;
  uintptr_t to, from;
  size_t bytes;
  bool to_pageable;
  void *snapshot; /* of a pageable source */
} copy_action;

static CUresult check_copy(const action *self) {
  const copy_action *const copy = (const copy_action *)self;
  const bool valid = (copy->to_pageable || range_valid(copy->to, copy->bytes)) &&
                     (copy->snapshot || range_valid(copy->from, copy->bytes));
  return valid ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUresult run_copy(const action *self) {
  const copy_action *const copy = (const copy_action *)self;
  memmove((void *)copy->to, copy->snapshot ? copy->snapshot : (const void *)copy->from, copy->bytes);
  return CUDA_SUCCESS;
}

static void finish_copy(const action *self, CUresult fault) {
  (void)fault;
  free(((const copy_action *)self)->snapshot);
}

static bool is_pageable(uintptr_t address) { return !region_at(address) && !in_device_space(address); }

/* A pageable source is read at once, even ahead of a host function that is queued. A pageable destination is written
 * before the return only on the drivers that promised so. */
static CUresult queue_copy(uintptr_t to, uintptr_t from, size_t bytes, CUstream stream) {
  static const action_type type = {check_copy, run_copy, finish_copy};
  if (!bytes) return CUDA_SUCCESS;
  REQUIRE(to && from && (is_pageable(to) || range_valid(to, bytes)) && (is_pageable(from) || range_valid(from, bytes)),
          CUDA_ERROR_INVALID_VALUE);
  copy_action copy = {{.type = &type}, to, from, bytes, is_pageable(to), NULL};
  if (is_pageable(from)) {
    REQUIRE(copy.snapshot = malloc(bytes), CUDA_ERROR_OUT_OF_MEMORY);
    memcpy(copy.snapshot, (const void *)from, bytes);
  }
  const CUresult result = stream_submit(stream, &copy.base, sizeof copy);
  if (result) return free(copy.snapshot), result;
  queue *const line = stream_queue(stream);
  if ((!in_device_space(to) && !in_device_space(from)) || (copy.to_pageable && sim.version < 12020))
    point_await((point){line, line->queued});
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER(cuMemcpyAsync, NEEDS_CONTEXT);
  return queue_copy(to, from, bytes, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  ENTER(cuMemcpyHtoDAsync_v2, NEEDS_CONTEXT);
  REQUIRE(!bytes || !is_pageable(to), CUDA_ERROR_INVALID_VALUE);
  return queue_copy(to, (uintptr_t)from, bytes, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER(cuMemcpyDtoHAsync_v2, NEEDS_CONTEXT);
  REQUIRE(!bytes || !is_pageable(from), CUDA_ERROR_INVALID_VALUE);
  return queue_copy((uintptr_t)to, from, bytes, stream);
}

typedef struct fill_action {
  action base;
  uintptr_t to;
  size_t bytes, width;
  unsigned value;
} fill_action;

static CUresult check_fill(const action *self) {
  const fill_action *const fill = (const fill_action *)self;
  return range_valid(fill->to, fill->bytes) ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUresult run_fill(const action *self) {
  const fill_action *const fill = (const fill_action *)self;
  char *const to = memcpy((void *)fill->to, &fill->value, fill->width);
  for (size_t done = fill->width; done < fill->bytes; done *= 2)
    memcpy(to + done, to, min_size(done, fill->bytes - done));
  return CUDA_SUCCESS;
}

static CUresult queue_fill(uintptr_t to, unsigned value, size_t width, size_t count, CUstream stream) {
  static const action_type type = {check_fill, run_fill, NULL};
  if (!count) return CUDA_SUCCESS;
  REQUIRE(to % width == 0 && count <= SIZE_MAX / width && range_valid(to, width * count), CUDA_ERROR_INVALID_VALUE);
  const fill_action fill = {{.type = &type}, to, width * count, width, value};
  return stream_submit(stream, &fill.base, sizeof fill);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  ENTER(cuMemsetD8Async, NEEDS_CONTEXT);
  return queue_fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  ENTER(cuMemsetD16Async, NEEDS_CONTEXT);
  return queue_fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  ENTER(cuMemsetD32Async, NEEDS_CONTEXT);
  return queue_fill(to, value, sizeof value, count, stream);
}
