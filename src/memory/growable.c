/* Blocks that grow in place. The segment is all of the reserved addresses, and the block's `bytes` are those mapped. */
#include "memory/backing.h"
#include "memory/dedicated.h"
#include "memory/index.h"
#include "memory/mapping.h"
#include "memory/pool.h"

static void set_sizes(block *live, size_t requested, size_t mapped) {
  account *const owner = live->segment->account;
  ledger_lock();
  if (live->resource.live) {
    owner->stats.used_bytes += requested - live->requested;
    owner->stats.peak_bytes = max_size(owner->stats.peak_bytes, owner->stats.used_bytes);
    owner->live_bytes += mapped - live->bytes;
  }
  live->requested = requested;
  live->bytes = mapped;
  ledger_unlock();
}

static CUresult grow(block *live, size_t bytes) {
  account *const owner = live->segment->account;
  cupr_device *const device = owner->device;
  const size_t unit = driver_mapping_unit(device->handle), piece = mapping_piece(device);
  if (!unit || !piece) return CUDA_ERROR_NOT_SUPPORTED;
  const size_t mapped = max_size(live->bytes, round_up(bytes, unit));
  const size_t more = mapped - live->bytes;
  if (more && !account_charge(owner, more)) return RESULT_PAST_LIMIT;
  const CUresult result = more ? mapping_add(device, live->start + live->bytes, more, piece) : CUDA_SUCCESS;
  if (result) return account_refund(owner, more), result;
  set_sizes(live, bytes, mapped);
  return CUDA_SUCCESS;
}

static CUresult shrink(block *live, size_t bytes) {
  account *const owner = live->segment->account;
  const size_t mapped = bytes ? mapping_round_up(live->start + bytes) - live->start : 0, less = live->bytes - mapped;
  CUresult result = less ? devices_drain() : CUDA_SUCCESS;
  if (result || (less && (result = mapping_remove(owner->device, live->start + mapped, less)))) return result;
  backing_epoch++;
  account_refund(owner, less);
  set_sizes(live, bytes, mapped);
  return CUDA_SUCCESS;
}

static bool held_by_others(const block *live) {
  ledger_lock();
  const bool held = live->resource.holds > live->segment->resizers;
  ledger_unlock();
  return held;
}

static cupr_status resize(block *live, size_t bytes) {
  const backing *const reserved = &live->segment->memory;
  CUPR_TRY(CHECK(device_barred(reserved->device), "cannot resize a block of GPU %d", reserved->device->ordinal));
  if (bytes > live->segment->most_bytes)
    return REFUSE("cannot grow a block to %zu bytes: it was allocated for at most %zu", bytes,
                  live->segment->most_bytes);
  if (bytes < live->requested && held_by_others(live))
    return REFUSE("cannot shrink a block that a graph, texture or tensor holds. Destroy that, and sync the device");
  return CHECK(bytes < live->requested ? shrink(live, bytes) : WITH_ROOM(reserved->device, grow(live, bytes)),
               "cannot resize a block of GPU %d from %zu to %zu bytes", reserved->device->ordinal, live->requested,
               bytes);
}

cupr_status cupr_memory_resize(void *memory, size_t bytes) {
  CUPR_TRY(CHECK(process_barred(), "cannot resize %p", memory));
  ledger_lock();
  block *const live = index_block_given_as(memory);
  const bool growable = live && live->segment->memory.source == BACKING_GROWABLE;
  if (growable) live->resource.holds++, live->segment->resizers++;
  ledger_unlock();
  if (!growable)
    return REFUSE("cannot resize %p: it is not the start of a live block from cupr_alloc_growable", memory);
  os_spin_lock(&live->segment->resizing);
  const cupr_status status = resize(live, bytes);
  os_spin_unlock(&live->segment->resizing);
  ledger_lock();
  live->resource.holds--, live->segment->resizers--;
  if (!live->resource.live) resource_let_go_unless_held(&live->resource);
  ledger_unlock();
  return status;
}

cupr_status cupr_alloc_growable(cupr_device *device, size_t bytes, size_t most_bytes, void **memory) {
  NEED_OUTPUT(memory);
  NEED(device);
  CUPR_TRY(device_check_feature(device, CUPR_FEATURE_GROWABLE));
  if (bytes > most_bytes || most_bytes > HEAP_MAX_BYTES)
    return REFUSE("cannot allocate %zu bytes that grow to %zu: the second must be from the first up to 64 TiB", bytes,
                  most_bytes);
  const size_t unit = driver_mapping_unit(device->handle);
  if (!unit)
    return FAIL(CUPR_ERR_UNSUPPORTED, "GPU %d has no virtual memory, which a growable block needs", device->ordinal);
  cache_request request;
  CUPR_TRY(cache_plan(device, 0, nullptr, &request));
  request.most_bytes = most_bytes;
  retired_keep_few(device);
  backing reserved;
  CUresult result = backing_reserve(device, round_up(max_size(most_bytes, 1), unit), &reserved);
  reserved.source = BACKING_GROWABLE;
  if (!result) result = dedicated_adopt(&request, &reserved, 0, (use){}, memory);
  CUPR_TRY(CHECK(result, "cannot set %zu bytes of addresses aside on GPU %d", most_bytes, device->ordinal));
  const cupr_status status = cupr_memory_resize(*memory, bytes);
  if (!status) return CUPR_OK;
  cache_free(nullptr, *memory, nullptr);
  *memory = nullptr;
  return status;
}
