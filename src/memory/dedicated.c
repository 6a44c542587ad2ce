#include "memory/dedicated.h"

#include "memory/advice.h"
#include "memory/backing.h"
#include "memory/index.h"
#include "memory/pool.h"

/* Advice covers whole pages, and the driver packs small managed allocations into one. */
constexpr size_t ADVICE_UNIT = 64 * KIB;
/* It packs small device allocations into pages of this size too, and another process is given the whole page. */
constexpr size_t SHARING_UNIT = 2 * MIB;
enum { ONE_GRANULE = 63 };

backing dedicated_drop(block *freed) {
  ledger_lock();
  uses_clear(&freed->resource.uses);
  freed->segment->account->stats.held_bytes -= freed->bytes;
  keep owner = freed->segment->owner;
  const backing memory = index_drop_segment(freed->segment);
  ledger_unlock();
  keep_drop(&owner, nullptr);
  return memory;
}

static CUresult dispose(void *freed) {
  const backing memory = dedicated_drop(freed);
  return backing_put(&memory);
}

static CUresult adopt(const cache_request *request, const backing *got, size_t held, use ready, bool hint_skipped,
                      void **memory) {
  account *const owner = request->account;
  keep kept = {};
  ledger_lock();
  segment *const made = !request->owner || keep_add(&kept, request->owner)
                            ? index_add_segment(got, owner, nullptr, ONE_GRANULE)
                            : nullptr;
  if (made) {
    block *const whole = made->first;
    made->retiree = (retiree){.device = got->device, .resource = &whole->resource, .dispose = dispose, .owner = whole};
    made->hint = request->hint;
    made->hint_skipped = hint_skipped;
    made->shareable = request->shareable;
    made->owner = kept;
    made->most_bytes = request->most_bytes;
    whole->bytes = held;
    whole->last_use = ready.number;
    owner->stats.driver_allocations++;
    *memory = cache_hand_out(request, whole, ready.timeline);
  }
  ledger_unlock();
  if (made) return CUDA_SUCCESS;
  keep_drop(&kept, nullptr);
  backing_put(got);
  account_refund(owner, held);
  return RESULT_NO_HOST_MEMORY;
}

CUresult dedicated_adopt(const cache_request *request, const backing *got, size_t held, use ready, void **memory) {
  return adopt(request, got, held, ready, false, memory);
}

CUresult dedicated_stand_in(const backing *memory, cupr_memory_kind kind, size_t offset, resource *owner) {
  static account nobodys[] = {{.kind = CUPR_MEMORY_DEVICE}, {.kind = CUPR_MEMORY_MANAGED}};
  const cache_request request = {memory->device, &nobodys[kind], memory->bytes - offset, .alignment = 1,
                                 .owner = owner};
  const CUresult result = dedicated_adopt(&request, memory, 0, (use){}, &(void *){});
  ledger_lock();
  if (!result) index_segment(memory->base)->first->address += offset;
  ledger_unlock();
  return result;
}

void dedicated_end_stand_in(const void *memory) {
  ledger_lock();
  block *const variable = index_segment((uintptr_t)memory)->first;
  uses_close(&variable->resource.uses);
  variable->resource.live = false;
  index_remove_block(variable);
  resource_let_go_unless_held(&variable->resource);
  ledger_unlock();
}

/* The driver clears memory only when it passes between processes, so a shared page could hold an earlier block's bytes.
 */
static CUresult get(const cache_request *request, size_t bytes, backing *got, bool *hint_skipped) {
  const account *const owner = request->account;
  CUresult result = request->write_combined ? backing_get_write_combined(owner->device, bytes, got)
                                            : backing_get(owner->device, owner->kind, bytes, got);
  if (result) return result;
  result = request->shareable ? backing_clear(got) : advice_apply_hint(got, owner->kind, request->hint, hint_skipped);
  if (result) backing_put(got);
  return result;
}

static CUresult alloc(const cache_request *request, timeline *home, void **memory) {
  const size_t unit = request->shareable ? SHARING_UNIT : request->hint ? ADVICE_UNIT : 1;
  const size_t bytes = round_up(request->requested + request->alignment - MIN_ALIGNMENT, unit);
  if (!account_charge(request->account, bytes)) return RESULT_PAST_LIMIT;
  backing got;
  bool hint_skipped = false;
  const CUresult result = get(request, bytes, &got, &hint_skipped);
  if (result) return account_refund(request->account, bytes), result;
  return adopt(request, &got, bytes, (use){home, 0}, hint_skipped, memory);
}

SLOW_PATH CUresult dedicated_alloc(const cache_request *request, timeline *home, void **memory) {
  retired_keep_few(request->device);
  return WITH_ROOM(request->device, alloc(request, home, memory));
}

cupr_status cupr_alloc_dedicated(cupr_device *device, size_t bytes, const cupr_memory_options *options, void **memory) {
  NEED_OUTPUT(memory);
  NEED(device);
  CUPR_TRY(CHECK(device_barred(device), "cannot allocate on GPU %d", device->ordinal));
  cache_request request;
  CUPR_TRY(cache_plan(device, bytes, options, &request));
  if (!bytes) return CUPR_OK;
  const CUresult result = dedicated_alloc(&request, nullptr, memory);
  return result ? cache_fail(&request, result) : CUPR_OK;
}
