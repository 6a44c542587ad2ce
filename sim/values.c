/* Waiting for and writing words in stream order. */
#include "memory.h"
#include "queue.h"

#include <unistd.h>

typedef struct value_action {
  action base;
  uintptr_t address;
  uint64_t value;
  bool wide;
  int comparison;
} value_action;

/* A narrow word is compared in the top half of a wide one. */
static bool met(const value_action *job) {
  const unsigned shift = job->wide ? 0 : 32;
  const uint64_t seen = (job->wide ? __atomic_load_n((uint64_t *)job->address, __ATOMIC_ACQUIRE)
                                   : __atomic_load_n((uint32_t *)job->address, __ATOMIC_ACQUIRE))
                        << shift,
                 value = job->value << shift;
  switch (job->comparison) {
  case CU_STREAM_WAIT_VALUE_GEQ: return (int64_t)(seen - value) >= 0;
  case CU_STREAM_WAIT_VALUE_EQ: return seen == value;
  case CU_STREAM_WAIT_VALUE_AND: return seen & value;
  default: return ~(seen | value) >> shift;
  }
}

static CUresult check_value(const action *self) {
  const uintptr_t address = ((const value_action *)self)->address;
  return !in_device_space(address) || range_valid(address, 1) ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUresult run_value(const action *self) {
  const value_action *const job = (const value_action *)self;
  if (job->comparison < 0 && job->wide) __atomic_store_n((uint64_t *)job->address, job->value, __ATOMIC_RELEASE);
  if (job->comparison < 0 && !job->wide)
    __atomic_store_n((uint32_t *)job->address, (uint32_t)job->value, __ATOMIC_RELEASE);
  for (; job->comparison >= 0 && !met(job); usleep(POLL_US)) action_is_idling();
  return CUDA_SUCCESS;
}

action *action_on_value(uintptr_t address, uint64_t value, bool wide, int comparison) {
  static const action_type type = {check_value, run_value, nullptr};
  return action_copy(
      &(value_action){{.type = &type, .bytes = sizeof(value_action)}, address, value, wide, comparison}.base);
}

static CUresult queue_value(CUstream stream, uintptr_t address, uint64_t value, size_t bytes, int comparison) {
  REQUIRE(range_valid(address, bytes) && address % bytes == 0 && !region_at(address)->managed &&
              comparison <= CU_STREAM_WAIT_VALUE_NOR,
          CUDA_ERROR_INVALID_VALUE);
  return stream_submit(stream, CU_GRAPH_NODE_TYPE_EMPTY,
                       action_on_value(address, value, bytes == sizeof value, comparison));
}

#define VALUES(bits)                                                                                                   \
  CUresult cuStreamWaitValue##bits##_v2(CUstream stream, CUdeviceptr address, cuuint##bits##_t value,                  \
                                        unsigned flags) {                                                              \
    ENTER(cuStreamWaitValue##bits##_v2, NEEDS_CONTEXT);                                                                \
    return queue_value(stream, address, value, sizeof value, (int)flags);                                              \
  }                                                                                                                    \
  CUresult cuStreamWriteValue##bits##_v2(CUstream stream, CUdeviceptr address, cuuint##bits##_t value,                 \
                                         unsigned flags) {                                                             \
    ENTER(cuStreamWriteValue##bits##_v2, NEEDS_CONTEXT);                                                               \
    return flags ? CUDA_ERROR_INVALID_VALUE : queue_value(stream, address, value, sizeof value, -1);                   \
  }
VALUES(32)
VALUES(64)
