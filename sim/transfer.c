/* Copies and memsets. */
#include "graph.h"
#include "memory.h"

#include <string.h>

/* A fill has no source, and a width. */
typedef struct transfer_action {
  action base;
  uintptr_t to, from;
  size_t bytes, width;
  size_t rows, pitch; /* of a fill, whose bytes are those of a row */
  unsigned value;
  bool to_pageable, from_pageable, has_snapshot;
  char snapshot[]; /* of a pageable source */
} transfer_action;

static CUresult check_transfer(const action *self) {
  const transfer_action *const job = (const transfer_action *)self;
  const bool valid =
      (job->to_pageable || range_valid(job->to, job->bytes + (job->width ? (job->rows - 1) * job->pitch : 0))) &&
      (job->width || job->from_pageable || range_valid(job->from, job->bytes));
  return valid ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUresult run_copy(const action *self) {
  const transfer_action *const copy = (const transfer_action *)self;
  memmove((void *)copy->to, copy->has_snapshot ? copy->snapshot : (const void *)copy->from, copy->bytes);
  return CUDA_SUCCESS;
}

bool transfer_can_become(const action *old, const action *next) {
  const transfer_action *const a = (const transfer_action *)old, *const b = (const transfer_action *)next;
  return old->type == next->type && old->type->check == check_transfer &&
         in_device_space(a->to) == in_device_space(b->to) && in_device_space(a->from) == in_device_space(b->from) &&
         a->width == b->width;
}

static CUresult copy_action(uintptr_t to, uintptr_t from, size_t bytes, bool read_now, action **made) {
  static const action_type type = {check_transfer, run_copy, nullptr};
  REQUIRE(to && from && bytes && (is_pageable(to) || range_valid(to, bytes)) &&
              (is_pageable(from) || range_valid(from, bytes)),
          CUDA_ERROR_INVALID_VALUE);
  const size_t snapshot = read_now && is_pageable(from) ? bytes : 0;
  transfer_action *const copy = malloc(sizeof *copy + snapshot);
  REQUIRE(copy, CUDA_ERROR_OUT_OF_MEMORY);
  *copy = (transfer_action){{.type = &type, .bytes = sizeof *copy + snapshot},
                            to,
                            from,
                            bytes,
                            .to_pageable = is_pageable(to),
                            .from_pageable = is_pageable(from),
                            .has_snapshot = snapshot};
  memcpy(copy->snapshot, (const void *)from, snapshot);
  *made = &copy->base;
  return CUDA_SUCCESS;
}

CUresult copy_node_action(const CUDA_MEMCPY3D *copy, action **made) {
  REQUIRE(copy->srcMemoryType == CU_MEMORYTYPE_UNIFIED && copy->dstMemoryType == CU_MEMORYTYPE_UNIFIED &&
              copy->Height == 1 && copy->Depth == 1,
          CUDA_ERROR_NOT_SUPPORTED);
  return copy_action(copy->dstDevice, copy->srcDevice, copy->WidthInBytes, false, made);
}

/* A pageable source is read at once, even ahead of a host function that is queued. A pageable destination is written
 * before the return only on the drivers that promised so. */
static CUresult queue_copy(uintptr_t to, uintptr_t from, size_t bytes, CUstream stream) {
  queue *line;
  action *copy;
  PASS(own_queue(stream, &line));
  if (!bytes) return CUDA_SUCCESS;
  PASS(copy_action(to, from, bytes, !line->membership, &copy));
  return submit_copy(stream, copy, to, from);
}

CUresult submit_copy(CUstream stream, action *copy, uintptr_t to, uintptr_t from) {
  queue *const line = stream_queue(stream);
  const bool captured = line->membership,
             waits = to && ((from && on_host(to) && on_host(from)) || (is_pageable(to) && sim.version < 12020));
  PASS(stream_submit(stream, CU_GRAPH_NODE_TYPE_MEMCPY, copy));
  if (waits && !captured) point_await((point){line, line->queued});
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER(cuMemcpyAsync, NEEDS_CONTEXT);
  return queue_copy(to, from, bytes, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes,
                           CUstream stream) {
  ENTER(cuMemcpyPeerAsync, NEEDS_CONTEXT);
  REQUIRE(region_at(to) && region_at(to)->context == to_context && region_at(from) &&
              region_at(from)->context == from_context,
          CUDA_ERROR_INVALID_VALUE);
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

static CUresult run_fill(const action *self) {
  const transfer_action *const fill = (const transfer_action *)self;
  char *const to = memcpy((void *)fill->to, &fill->value, fill->width);
  for (size_t done = fill->width; done < fill->bytes; done *= 2)
    memcpy(to + done, to, min_size(done, fill->bytes - done));
  for (size_t row = 1; row < fill->rows; row++) memcpy(to + row * fill->pitch, to, fill->bytes);
  return CUDA_SUCCESS;
}

CUresult fill_node_action(const CUDA_MEMSET_NODE_PARAMS *fill, action **made) {
  static const action_type type = {check_transfer, run_fill, nullptr};
  const size_t width = fill->elementSize;
  REQUIRE(fill->height == 1 || (fill->height && fill->pitch >= width * fill->width && fill->pitch % width == 0),
          CUDA_ERROR_INVALID_VALUE);
  REQUIRE((width == 1 || width == 2 || width == 4) && fill->width && fill->dst % width == 0 &&
              fill->width <= SIZE_MAX / width &&
              range_valid(fill->dst, (fill->height - 1) * fill->pitch + width * fill->width),
          CUDA_ERROR_INVALID_VALUE);
  *made = action_copy(&(transfer_action){{.type = &type, .bytes = sizeof(transfer_action)},
                                         fill->dst,
                                         .bytes = width * fill->width,
                                         .width = width,
                                         .rows = fill->height,
                                         .pitch = fill->pitch,
                                         .value = fill->value}
                           .base);
  return *made ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult queue_fill(const CUDA_MEMSET_NODE_PARAMS *wanted, CUstream stream) {
  action *fill;
  if (!wanted->width || !wanted->height) return CUDA_SUCCESS;
  PASS(fill_node_action(wanted, &fill));
  return stream_submit(stream, CU_GRAPH_NODE_TYPE_MEMSET, fill);
}

#define MEMSETS(bits, Value)                                                                                           \
  CUresult cuMemsetD##bits##Async(CUdeviceptr to, Value value, size_t count, CUstream stream) {                        \
    ENTER(cuMemsetD##bits##Async, NEEDS_CONTEXT);                                                                      \
    return queue_fill(&(CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1}, stream);                       \
  }                                                                                                                    \
  CUresult cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, Value value, size_t count, size_t rows,              \
                                    CUstream stream) {                                                                 \
    ENTER(cuMemsetD2D##bits##Async, NEEDS_CONTEXT);                                                                    \
    return queue_fill(&(CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, count, rows}, stream);                \
  }
MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, unsigned)
