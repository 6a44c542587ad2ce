#include "base/retired.h"

static _Atomic(retiree *) retirees[MAX_DEVICES]; /* written under the ledger */

void retire(retiree *item) {
  item->next = retirees[item->device->ordinal];
  retirees[item->device->ordinal] = item;
}

/* Moves the retirees that are ready to a list of their own, and gathers the uses that hold up the others. */
static retiree *take_ready(const cupr_device *device, use_set *pending) {
  retiree *ready = NULL;
  ledger_lock();
  for (retiree *item = atomic_exchange(&retirees[device->ordinal], NULL), *next; item; item = next) {
    next = item->next;
    uses_prune(&item->resource->uses);
    if (item->resource->uses.count) {
      uses_add_all(pending, &item->resource->uses);
      retire(item);
    } else {
      item->next = ready;
      ready = item;
    }
  }
  ledger_unlock();
  return ready;
}

static CUresult dispose_ready(const cupr_device *device, use_set *pending) {
  CUresult first = CUDA_SUCCESS;
  for (retiree *item = take_ready(device, pending), *next; item; item = next) {
    next = item->next;
    uses_clear(&item->resource->uses);
    const CUresult result = item->dispose(item->owner);
    if (!first) first = result;
  }
  return first;
}

SLOW_PATH CUresult retired_collect(cupr_device *device, bool wait) {
  use_set pending = {0};
  CUresult result = dispose_ready(device, &pending);
  if (pending.count && !result) {
    if (wait)
      uses_await(&pending); /* what can't be waited for stays retired */
    else
      for (uint32_t i = 0; i < pending.count; i++) timeline_poll(uses_of(&pending)[i].timeline, false);
    result = dispose_ready(device, &pending);
  }
  uses_clear(&pending);
  return result;
}

void retired_collect_if_quiet(cupr_device *device) {
  if (retirees[device->ordinal] && timelines_quiet(device)) retired_collect(device, false);
}

cupr_status cupr_device_sync(cupr_device *device) {
  NEED(device);
  CUPR_TRY(CHECK(timelines_sync(device), "cannot sync GPU %d", device->ordinal));
  retired_collect(device, false);
  return CUPR_OK;
}
