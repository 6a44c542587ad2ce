/* The driver's memory pools. They cache nothing: a block goes when its stream gets to the free. */
#include "capture.h"
#include "regions.h"

/* Never freed, since blocks outlive their pool. */
struct CUmemPoolHandle_st {
  int ordinal;
  unsigned readers;
  size_t most, used, peak, held, peak_held;
  uint64_t threshold;
};

static struct CUmemPoolHandle_st defaults[SIM_MAX_DEVICES];

#define ENTER_POOL(name)                                                                                               \
  ENTER(name, NEEDS_CONTEXT);                                                                                          \
  REQUIRE(sim_attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED), CUDA_ERROR_NOT_SUPPORTED)

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
  ENTER_POOL(cuDeviceGetDefaultMemPool);
  NEED_DEVICE(device);
  *pool = &defaults[device];
  (*pool)->ordinal = device;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  ENTER_POOL(cuMemPoolCreate);
  REQUIRE(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED && (!properties->maxSize || sim.version >= 12020),
          CUDA_ERROR_INVALID_VALUE);
  REQUIRE(*pool = new_handle(sizeof **pool), CUDA_ERROR_OUT_OF_MEMORY);
  **pool = (struct CUmemPoolHandle_st){.ordinal = properties->location.id, .most = properties->maxSize};
  sim.census.pools++;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  ENTER_POOL(cuMemPoolDestroy);
  REQUIRE(pool != &defaults[pool->ordinal], CUDA_ERROR_INVALID_VALUE);
  sim.census.pools--;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
  ENTER_POOL(cuMemPoolSetAttribute);
  REQUIRE(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CUDA_ERROR_INVALID_VALUE);
  pool->threshold = *(uint64_t *)value;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
  ENTER_POOL(cuMemPoolGetAttribute);
  const uint64_t values[] = {pool->threshold, pool->held, pool->peak_held, pool->used, pool->peak};
  const size_t index = (size_t)attribute - CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
  REQUIRE(index < (sim.version >= 11030 ? COUNT_OF(values) : 1), CUDA_ERROR_INVALID_VALUE);
  *(uint64_t *)value = values[index];
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count) {
  ENTER_POOL(cuMemPoolSetAccess);
  for (size_t i = 0; i < count; i++) {
    const int reader = access[i].location.id;
    REQUIRE(reader == pool->ordinal || can_be_peers(reader, pool->ordinal), CUDA_ERROR_INVALID_DEVICE);
    pool->readers |= 1U << reader;
  }
  return CUDA_SUCCESS;
}

bool pool_lets_in(CUmemoryPool pool, CUcontext context) { return pool->readers >> context->ordinal & 1; }

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes) {
  ENTER_POOL(cuMemPoolTrimTo);
  pool->held = min_size(pool->held, max_size(pool->used, bytes));
  return CUDA_SUCCESS;
}

void pool_free(uintptr_t address) {
  CUmemoryPool pool = region_at(address)->pool;
  pool->used -= region_at(address)->bytes;
  pool->held = min_size(pool->held, max_size(pool->used, pool->threshold));
  device_free(address);
}

typedef struct pool_action {
  action base;
  uintptr_t address;
  bool frees;
} pool_action;

static void arrive(const action *self, CUresult) {
  const pool_action *const job = (const pool_action *)self;
  if (!starting_at(&regions, job->address, REGION_POOLED)) return;
  if (job->frees)
    pool_free(job->address);
  else
    fill_with_garbage(job->address, region_at(job->address)->bytes); /* as its last owner might still do until now */
}

/* Neither call is captured here, though a GPU would make a node of it. */
static CUresult queue_arrival(uintptr_t address, bool frees, CUstream stream) {
  static const action_type type = {.finish = arrive};
  return stream_submit(stream, CU_GRAPH_NODE_TYPE_EMPTY,
                       action_copy(&(pool_action){{.type = &type, .bytes = sizeof(pool_action)}, address, frees}.base));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  ENTER_POOL(cuMemAllocFromPoolAsync);
  PASS(capture_check_unsafe());
  REQUIRE(pool->ordinal == current_context()->ordinal, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(!pool->most || pool->used + bytes <= pool->most, CUDA_ERROR_OUT_OF_MEMORY);
  region *made;
  PASS(device_alloc(bytes, REGION_POOLED, &made));
  made->pool = pool;
  *address = made->base;
  pool->peak = max_size(pool->peak, pool->used += bytes);
  pool->peak_held = max_size(pool->peak_held, pool->held = max_size(pool->held, pool->used));
  const CUresult result = queue_arrival(*address, false, stream);
  if (result) pool_free(*address);
  return result;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  ENTER_POOL(cuMemFreeAsync);
  PASS(capture_check_unsafe());
  REQUIRE(starting_at(&regions, address, REGION_POOLED), CUDA_ERROR_INVALID_VALUE);
  return queue_arrival(address, true, stream);
}
