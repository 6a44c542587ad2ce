/* The driver's memory pools. Each of their blocks is a dedicated one of ours, which comes and goes in stream order. */
#include "memory/account.h"
#include "memory/backing.h"
#include "memory/dedicated.h"
#include "memory/peers.h"
#include "stream/alloc.h"

#include <cuprum/pool.h>

/* The driver keeps a pool until its queued frees are done. */
static CUresult dispose(void *owner) {
  cupr_pool *const over = owner;
  const CUresult result = over->borrowed ? CUDA_SUCCESS : ON_DEVICE(over->device, cu.cuMemPoolDestroy(over->handle));
  free(over);
  return result;
}

static CUresult wrap(const cupr_pool *model, cupr_pool **made) {
  if (!(*made = malloc(sizeof **made))) return RESULT_NO_HOST_MEMORY;
  **made = *model;
  retiring_init(&(*made)->life, model->device, dispose, true);
  return CUDA_SUCCESS;
}

static CUresult create(cupr_device *device, const cupr_pool_options *options, cupr_pool **made) {
  const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {CU_MEM_LOCATION_TYPE_DEVICE, device->handle},
                                     .maxSize = options->most_bytes};
  cupr_pool model = {.device = device, .most_bytes = options->most_bytes};
  cuuint64_t kept = options->keep_bytes ? options->keep_bytes : UINT64_MAX;
  CUresult result = cu.cuMemPoolCreate(&model.handle, &properties);
  if (result) return result;
  if ((result = cu.cuMemPoolSetAttribute(model.handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept)) ||
      (result = wrap(&model, made)))
    cu.cuMemPoolDestroy(model.handle);
  return result;
}

cupr_status cupr_pool_create(cupr_device *device, const cupr_pool_options *options, cupr_pool **made) {
  NEED_OUTPUT(made);
  NEED(device);
  TAKE_OPTIONS(options);
  CUPR_TRY(device_check_feature(device, CUPR_FEATURE_POOLS));
  if (options->most_bytes) NEED_FEATURE(CUPR_FEATURE_POOL_LIMITS);
  return CHECK(ON_DEVICE(device, create(device, options, made)), "cannot create a pool on GPU %d", device->ordinal);
}

cupr_status cupr_pool_borrow(cupr_device *device, struct CUmemPoolHandle_st *handle, cupr_pool **made) {
  NEED_OUTPUT(made);
  NEED(device);
  CUPR_TRY(device_check_feature(device, CUPR_FEATURE_POOLS));
  const CUresult result =
      handle ? CUDA_SUCCESS : ON_DEVICE(device, cu.cuDeviceGetDefaultMemPool(&handle, device->handle));
  return CHECK(result ? result : wrap(&(cupr_pool){.device = device, .handle = handle, .borrowed = true}, made),
               "cannot borrow a pool of GPU %d", device->ordinal);
}

struct CUmemPoolHandle_st *cupr_pool_handle(const cupr_pool *from) { return from ? from->handle : nullptr; }

static CUresult issue(const void *item, CUstream own) { return work_issue(item, own); }

/* Captured, it would become a node that ties the graph to one executable and one launch at a time. So a capture gets a
 * block that is ready now, and keeps it as it keeps any other. */
static CUresult alloc(cupr_stream *stream, const cupr_pool *from, const cache_request *request, bool capturing,
                      void **memory) {
  const size_t bytes = request->requested;
  if (!account_charge(request->account, bytes)) return RESULT_PAST_LIMIT;
  CUdeviceptr address = 0;
  use ready = {};
  const work item = {WORK_POOL, .pool = {from->handle, bytes, &address}};
  const CUresult result =
      capturing ? ON_DEVICE(from->device, driver_run_and_wait(issue, &item)) : submit(stream, &item, &ready);
  if (result) return account_refund(request->account, bytes), result;
  return dedicated_adopt(request, &(backing){from->device, BACKING_POOL, address, bytes}, bytes, ready, memory);
}

cupr_status cupr_pool_alloc(cupr_stream *stream, cupr_pool *from, size_t bytes, void **memory) {
  NEED_OUTPUT(memory);
  NEED_STREAM(stream);
  NEED(from);
  if (from->device != stream->device)
    return REFUSE("cannot allocate from a pool of GPU %d on a stream of GPU %d", from->device->ordinal,
                  stream->device->ordinal);
  cache_request request;
  CUPR_TRY(cache_plan(from->device, bytes, nullptr, &request));
  if (!bytes) return CUPR_OK;
  request.owner = &from->life.resource;
  capture *open;
  CUresult result = capture_of(stream, &open);
  if (!result) result = WITH_ROOM(from->device, alloc(stream, from, &request, open, memory));
  if (!result && open) result = alloc_join_capture(open, stream, memory);
  if (result == CUDA_ERROR_OUT_OF_MEMORY && from->most_bytes)
    return CHECK(result, "cannot allocate %zu bytes from a pool whose limit is %zu", bytes, from->most_bytes);
  return result ? cache_fail(&request, result) : CUPR_OK;
}

/* The block is no longer live or held, so its uses are ours alone. It must be forgotten before the driver has it. */
SLOW_PATH void driver_pool_free(cupr_stream *stream, block *freed) {
  if (stream_follow_all(stream, &freed->resource.uses)) {
    ledger_lock();
    retire(&freed->segment->retiree);
    ledger_unlock();
    return;
  }
  const backing memory = dedicated_drop(freed);
  CUdeviceptr address = memory.base;
  backing_epoch++;
  if (submit(stream, &(work){WORK_POOL, .pool.address = &address}, nullptr)) backing_put(&memory);
}

cupr_status cupr_pool_enable_peer(cupr_pool *from, cupr_device *peer) {
  NEED(from);
  NEED(peer);
  return CHECK(process_barred() ? process_barred() : peer_open_pool(peer, from),
               "cannot let GPU %d reach a pool of GPU %d", peer->ordinal, from->device->ordinal);
}

cupr_status cupr_pool_trim(cupr_pool *from, size_t keep_bytes) {
  NEED(from);
  return CHECK(ON_DEVICE(from->device, cu.cuMemPoolTrimTo(from->handle, keep_bytes)), "cannot trim a pool");
}

cupr_status cupr_pool_statistics(const cupr_pool *from, cupr_pool_stats *stats) {
  NEED_OUTPUT(stats);
  NEED(from);
  NEED_FEATURE(CUPR_FEATURE_POOL_STATISTICS);
  const struct {
    CUmemPool_attribute attribute;
    size_t *value;
  } wanted[] = {{CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &stats->used_bytes},
                {CU_MEMPOOL_ATTR_USED_MEM_HIGH, &stats->peak_used_bytes},
                {CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &stats->held_bytes},
                {CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &stats->peak_held_bytes}};
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0; i < COUNT_OF(wanted) && !result; i++)
    result = ON_DEVICE(from->device, cu.cuMemPoolGetAttribute(from->handle, wanted[i].attribute, wanted[i].value));
  return CHECK(result, "cannot read a pool's figures");
}

void cupr_pool_destroy(cupr_pool *from) {
  if (!from || process_barred()) return;
  cupr_device *const device = from->device;
  retiring_end(&from->life);
  retired_collect_prompt(device);
}
