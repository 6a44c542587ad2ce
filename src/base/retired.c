#include "base/retired.h"

static _Atomic(retiree *) retirees[MAX_DEVICES]; /* written under the ledger */

void retire(retiree *item) {
  item->next = retirees[item->device->ordinal];
  retirees[item->device->ordinal] = item;
}

static void retire_resource(resource *self) { retire(&((retiring *)self)->retiree); }

void retiring_init(retiring *self, cupr_device *device, CUresult (*dispose)(void *owner), bool prompt) {
  *self =
      (retiring){{.let_go = retire_resource, .live = true}, {nullptr, device, &self->resource, dispose, self, prompt}};
}

bool resource_is(const resource *any, CUresult (*dispose)(void *owner)) {
  return any->let_go == retire_resource && ((const retiring *)any)->retiree.dispose == dispose;
}

void retiring_end(retiring *self) {
  ledger_lock();
  self->resource.live = false;
  uses_close(&self->resource.uses);
  resource_let_go_unless_held(&self->resource);
  ledger_unlock();
}

/* Moves the retirees that are ready to a list of their own, and gathers the uses that hold up the others. On a lost
 * device no work will ever run again. */
static retiree *take_ready(const cupr_device *device, bool only_prompt, use_set *pending) {
  retiree *ready = nullptr;
  ledger_lock();
  for (retiree *item = atomic_exchange(&retirees[device->ordinal], nullptr), *next; item; item = next) {
    next = item->next;
    uses_prune(&item->resource->uses);
    if (only_prompt && !item->prompt) {
      retire(item);
    } else if (item->resource->uses.count && !(item->prompt && device->fault)) {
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

/* Disposing of one thing can retire those that it held. */
static CUresult dispose_ready(const cupr_device *device, bool only_prompt, use_set *pending) {
  CUresult first = CUDA_SUCCESS;
  for (retiree *item; (item = take_ready(device, only_prompt, pending));)
    for (retiree *next; item; item = next) {
      next = item->next;
      uses_clear(&item->resource->uses);
      const CUresult result = item->dispose(item->owner);
      if (!first) first = result;
    }
  return first;
}

SLOW_PATH static CUresult collect(const cupr_device *device, bool only_prompt, bool wait) {
  use_set pending = {};
  CUresult result = dispose_ready(device, only_prompt, &pending);
  if (pending.count && !result) {
    if (wait)
      uses_await(&pending); /* what can't be waited for stays retired */
    else
      uses_poll(&pending);
    result = dispose_ready(device, only_prompt, &pending);
  }
  uses_clear(&pending);
  return result;
}

CUresult retired_collect(cupr_device *device, bool wait) { return collect(device, false, wait); }

void retired_collect_if_quiet(cupr_device *device) {
  if (retirees[device->ordinal]) collect(device, !timelines_quiet(device), false);
}

void retired_keep_few(cupr_device *device) {
  enum { FEW = 16 };
  size_t count = 0;
  ledger_lock();
  for (const retiree *item = retirees[device->ordinal]; item && count <= FEW; item = item->next) count += !item->prompt;
  ledger_unlock();
  if (count > FEW && !timelines_wait_for_values())
    collect(device, false, false);
  else
    retired_collect_if_quiet(device);
}

void retired_collect_prompt(cupr_device *device) {
  if (retirees[device->ordinal]) collect(device, true, false);
}
