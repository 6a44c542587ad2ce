#include "memory/advice.h"

#include <cuprum/advice.h>
#include <cuprum/pointer.h>

SAME_NUMBER(CUPR_ADVICE_READ_MOSTLY, CU_MEM_ADVISE_SET_READ_MOSTLY);
SAME_NUMBER(CUPR_ADVICE_NOT_READ_MOSTLY, CU_MEM_ADVISE_UNSET_READ_MOSTLY);
SAME_NUMBER(CUPR_ADVICE_PREFER, CU_MEM_ADVISE_SET_PREFERRED_LOCATION);
SAME_NUMBER(CUPR_ADVICE_NO_PREFERENCE, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION);
SAME_NUMBER(CUPR_ADVICE_ACCESSED_BY, CU_MEM_ADVISE_SET_ACCESSED_BY);
SAME_NUMBER(CUPR_ADVICE_NOT_ACCESSED_BY, CU_MEM_ADVISE_UNSET_ACCESSED_BY);
SAME_NUMBER(CUPR_HOST, CU_DEVICE_CPU);
SAME_NUMBER(CUPR_NOWHERE, CU_DEVICE_INVALID);

static bool takes_advice(const cupr_device *device, cupr_memory_kind kind) {
  return gpu_has(device->handle, CUPR_FEATURE_MANAGED_ADVICE) &&
         (kind == CUPR_MEMORY_MANAGED || device->reaches_pageable);
}

typedef struct removal {
  const backing *memory;
  CUdevice to;
} removal;

static CUresult move(const void *data, CUstream own) {
  const removal *const job = data;
  return cu.cuMemPrefetchAsync(job->memory->base, job->memory->bytes, job->to, own);
}

/* These are perftest's, so that figures compare. */
static CUresult apply(const backing *memory, cupr_memory_hint hint) {
  const CUdevice gpu = memory->device->handle, home = hint == CUPR_HINT_HOST ? CU_DEVICE_CPU : gpu;
  const bool shared = hint == CUPR_HINT_READ_MOSTLY;
  CUresult result = cu.cuMemAdvise(memory->base, memory->bytes,
                                   shared ? CU_MEM_ADVISE_SET_READ_MOSTLY : CU_MEM_ADVISE_SET_ACCESSED_BY, gpu);
  if (!result && !shared)
    result = cu.cuMemAdvise(memory->base, memory->bytes, CU_MEM_ADVISE_SET_ACCESSED_BY, CU_DEVICE_CPU);
  if (!result && !shared)
    result = cu.cuMemAdvise(memory->base, memory->bytes, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, home);
  return result ? result : driver_run_and_wait(move, &(removal){memory, home});
}

CUresult advice_apply_hint(const backing *memory, cupr_memory_kind kind, cupr_memory_hint hint, bool *skipped) {
  *skipped = hint && !takes_advice(memory->device, kind);
  return hint && !*skipped ? ON_DEVICE(memory->device, apply(memory, hint)) : CUDA_SUCCESS;
}

cupr_status advice_check(const void *memory, size_t bytes, int where, advice_target *target) {
  cupr_pointer_info info;
  cupr_device *named = nullptr;
  CUPR_TRY(cupr_pointer_describe(memory, &info));
  if (where != CUPR_HOST) CUPR_TRY(cupr_device_get(where, &named));
  if (info.kind != CUPR_MEMORY_MANAGED && info.kind != CUPR_MEMORY_PAGEABLE)
    return REFUSE("%s memory takes no advice, and can't be prefetched: it never moves", kind_name(info.kind));
  *target = (advice_target){.device = named         ? named
                                      : info.device ? info.device
                                                    : device_in_use(),
                            .place = named ? named->handle : CU_DEVICE_CPU};
  target->takes_advice = takes_advice(target->device, info.kind);
  place range = {.address = (uintptr_t)memory};
  places_find(&range, 1);
  target->block = range.block;
  return place_check_range(target->device, &range, bytes, "the memory to advise on");
}

cupr_status cupr_memory_advise(const void *memory, size_t bytes, cupr_advice advice, int where, bool *taken) {
  if (taken) *taken = false;
  if (advice < CUPR_ADVICE_READ_MOSTLY || advice > CUPR_ADVICE_NOT_ACCESSED_BY)
    return REFUSE("%d is not a cupr_advice", (int)advice);
  if (!bytes) return CUPR_OK;
  const bool placeless = advice <= CUPR_ADVICE_NOT_READ_MOSTLY || advice == CUPR_ADVICE_NO_PREFERENCE;
  advice_target target;
  CUPR_TRY(advice_check(memory, bytes, placeless ? CUPR_HOST : where, &target));
  if (!target.takes_advice) return CUPR_OK;
  CUPR_TRY(CHECK(ON_DEVICE(target.device, cu.cuMemAdvise((uintptr_t)memory, bytes, (CUmem_advise)advice, target.place)),
                 "cannot advise on %p", memory));
  if (taken) *taken = true;
  return CUPR_OK;
}

static CUresult read_advice(uintptr_t address, size_t bytes, cupr_advice_info *info) {
  int read_mostly = 0, accessors[MAX_DEVICES + 1];
  const struct {
    CUmem_range_attribute attribute;
    int *values;
    size_t bytes;
  } wanted[] = {{CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, &read_mostly, sizeof(int)},
                {CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, &info->preferred, sizeof(int)},
                {CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, &info->last_prefetch, sizeof(int)},
                {CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, accessors, sizeof accessors}};
  for (size_t i = 0; i < COUNT_OF(wanted); i++) {
    const CUresult result =
        cu.cuMemRangeGetAttribute(wanted[i].values, wanted[i].bytes, wanted[i].attribute, address, bytes);
    if (result) return result;
  }
  info->read_mostly = read_mostly;
  for (size_t i = 0; i < COUNT_OF(accessors); i++) {
    info->accessed_by_host |= accessors[i] == CU_DEVICE_CPU;
    if (accessors[i] >= 0 && accessors[i] < MAX_DEVICES) info->accessed_by_gpus |= 1ULL << accessors[i];
  }
  return CUDA_SUCCESS;
}

cupr_status cupr_memory_advice(const void *memory, size_t bytes, cupr_advice_info *info) {
  NEED_OUTPUT(info);
  info->preferred = info->last_prefetch = CUPR_NOWHERE;
  if (!bytes) return CUPR_OK;
  advice_target target;
  CUPR_TRY(advice_check(memory, bytes, CUPR_HOST, &target));
  if (!target.takes_advice) return CUPR_OK;
  return CHECK(ON_DEVICE(target.device, read_advice((uintptr_t)memory, bytes, info)),
               "cannot read the advice on %p, which must be managed memory", memory);
}
