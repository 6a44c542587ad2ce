/* Copies in two and three dimensions. */
#include "arrays.h"
#include "graph.h"
#include "memory.h"

#include <string.h>

typedef struct side {
  uintptr_t address;
  size_t row_pitch, slice_pitch;
  CUarray array;
  bool pageable;
} side;

typedef struct box_action {
  action base;
  side to, from;
  size_t row_bytes, rows, slices;
  bool has_snapshot;
  char snapshot[]; /* of a pageable source, packed */
} box_action;

static bool alive(const box_action *box, const side *end) {
  if (end->array) return end->array->data;
  return end->pageable || range_valid(end->address, (box->slices - 1) * end->slice_pitch +
                                                        (box->rows - 1) * end->row_pitch + box->row_bytes);
}

static CUresult check_box(const action *self) {
  const box_action *const box = (const box_action *)self;
  return alive(box, &box->to) && alive(box, &box->from) ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static side snapshot_of(const box_action *box) {
  return (side){(uintptr_t)box->snapshot, box->row_bytes, box->row_bytes * box->rows, nullptr, true};
}

static void move(const box_action *box, side to, side from) {
  for (size_t z = 0; z < box->slices; z++)
    for (size_t y = 0; y < box->rows; y++)
      memcpy((void *)(to.address + z * to.slice_pitch + y * to.row_pitch),
             (const void *)(from.address + z * from.slice_pitch + y * from.row_pitch), box->row_bytes);
}

static CUresult run_box(const action *self) {
  const box_action *const box = (const box_action *)self;
  move(box, box->to, box->has_snapshot ? snapshot_of(box) : box->from);
  return CUDA_SUCCESS;
}

/* One end, as the driver's struct gives it. */
typedef struct given_side {
  size_t x, y, z;
  int type;
  uintptr_t host, device;
  CUarray array;
  CUcontext context;
  size_t pitch, height;
} given_side;
#define GIVEN(copy, end)                                                                                               \
  (given_side) {                                                                                                       \
    (copy)->end##XInBytes, (copy)->end##Y, (copy)->end##Z, (copy)->end##MemoryType, (uintptr_t)(copy)->end##Host,      \
        (copy)->end##Device, (copy)->end##Array, (copy)->end##Context, (copy)->end##Pitch, (copy)->end##Height         \
  }

static CUresult resolve(const box_action *box, given_side given, bool peer, side *end) {
  CUcontext owner;
  if (given.type == CU_MEMORYTYPE_ARRAY) {
    CUarray array = given.array;
    REQUIRE(array && array->data && (given.x | box->row_bytes) % array->element_bytes == 0 &&
                given.z + box->slices <= array->slices,
            CUDA_ERROR_INVALID_VALUE);
    *end = (side){(uintptr_t)array->data, given.pitch = array->row_bytes,
                  array->row_bytes * (given.height = array->rows), array, false};
    owner = array->context;
  } else {
    const uintptr_t address = given.type == CU_MEMORYTYPE_HOST ? given.host : given.device;
    *end = (side){address, given.pitch, given.pitch * given.height, nullptr, is_pageable(address)};
    owner = region_at(address) ? region_at(address)->context : nullptr;
  }
  REQUIRE(given.pitch <= INT32_MAX && given.x + box->row_bytes <= given.pitch && given.y + box->rows <= given.height &&
              given.context == (peer ? owner : nullptr),
          CUDA_ERROR_INVALID_VALUE);
  end->address += given.x + given.y * end->row_pitch + given.z * end->slice_pitch;
  return alive(box, end) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult queue_box(const CUDA_MEMCPY3D_PEER *copy, bool peer, CUstream stream) {
  static const action_type type = {check_box, run_box, nullptr};
  box_action model = {{.type = &type}, .row_bytes = copy->WidthInBytes, .rows = copy->Height, .slices = copy->Depth};
  queue *line;
  PASS(own_queue(stream, &line));
  if (!model.row_bytes || !model.rows || !model.slices) return CUDA_SUCCESS;
  PASS(resolve(&model, GIVEN(copy, dst), peer, &model.to));
  PASS(resolve(&model, GIVEN(copy, src), peer, &model.from));
  model.has_snapshot = model.from.pageable && !line->membership;
  model.base.bytes = sizeof model + (model.has_snapshot ? model.row_bytes * model.rows * model.slices : 0);
  box_action *const box = malloc(model.base.bytes);
  REQUIRE(box, CUDA_ERROR_OUT_OF_MEMORY);
  *box = model;
  if (box->has_snapshot) move(box, snapshot_of(box), box->from);
  return submit_copy(stream, &box->base, model.to.array ? 0 : model.to.address,
                     model.from.array ? 0 : model.from.address);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream) {
  ENTER(cuMemcpy3DAsync_v2, NEEDS_CONTEXT);
  return queue_box(copy, false, stream);
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *copy, CUstream stream) {
  ENTER(cuMemcpy3DPeerAsync, NEEDS_CONTEXT);
  return queue_box(copy, true, stream);
}
