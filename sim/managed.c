/* Advice on managed memory. It moves nothing, and is kept for each allocation as a whole so that it can be read back.
 */
#include "memory.h"
#include "queue.h"

#define NEED_MANAGED(found, address, bytes)                                                                            \
  managed_state *const found =                                                                                         \
      region_at(address) && (bytes) && range_valid(address, bytes) ? region_at(address)->managed : nullptr;            \
  REQUIRE(found, CUDA_ERROR_INVALID_VALUE)

static bool is_a_place(CUdevice place) {
  return place == CU_DEVICE_CPU || (is_a_device(place) && sim_attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS));
}

CUresult cuMemAdvise(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUdevice place) {
  ENTER(cuMemAdvise, NEEDS_CONTEXT);
  NEED_MANAGED(state, address, bytes);
  REQUIRE(is_a_place(place), CUDA_ERROR_INVALID_DEVICE);
  switch (advice) {
  case CU_MEM_ADVISE_SET_READ_MOSTLY:
  case CU_MEM_ADVISE_UNSET_READ_MOSTLY: state->read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY; break;
  case CU_MEM_ADVISE_SET_PREFERRED_LOCATION: state->preferred = place; break;
  case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION: state->preferred = CU_DEVICE_INVALID; break;
  case CU_MEM_ADVISE_SET_ACCESSED_BY:
  case CU_MEM_ADVISE_UNSET_ACCESSED_BY: state->accessed_by[place + 1] = advice == CU_MEM_ADVISE_SET_ACCESSED_BY; break;
  default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice place, CUstream stream) {
  ENTER(cuMemPrefetchAsync, NEEDS_CONTEXT);
  NEED_MANAGED(state, address, bytes);
  REQUIRE(is_a_place(place) && sim_attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS), CUDA_ERROR_INVALID_DEVICE);
  state->last_prefetch = place;
  return stream_submit(stream, CU_GRAPH_NODE_TYPE_EMPTY, action_waiting_for((point){}));
}

CUresult cuMemRangeGetAttribute(void *values, size_t value_bytes, CUmem_range_attribute attribute, CUdeviceptr address,
                                size_t bytes) {
  ENTER(cuMemRangeGetAttribute, NEEDS_CONTEXT);
  NEED_MANAGED(state, address, bytes);
  const size_t count = value_bytes / sizeof(int);
  int *next = values, *const end = next + count;
  REQUIRE(next < end, CUDA_ERROR_INVALID_VALUE);
  if (attribute == CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY) *next++ = state->read_mostly;
  if (attribute == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION) *next++ = state->preferred;
  if (attribute == CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION) *next++ = state->last_prefetch;
  for (int place = CU_DEVICE_CPU;
       attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY && place < sim.device_count && next < end; place++)
    if (state->accessed_by[place + 1]) *next++ = place;
  while (next < end) *next++ = CU_DEVICE_INVALID;
  return CUDA_SUCCESS;
}
