/* Describing any address, and registering the user's own memory. */
#include "memory/cache.h"
#include "memory/index.h"
#include "memory/place.h"

#include <cuprum/pointer.h>

/* The user's memory is not a block: a copy may start in a registered part of it and run on. */
typedef struct registration {
  struct registration *next;
  backing memory;
} registration;

static registration *registrations; /* guarded by the ledger */

/* Ledger held. */
static registration **registration_at(uintptr_t address) {
  registration **link = &registrations;
  while (*link && address - (*link)->memory.base >= (*link)->memory.bytes) link = &(*link)->next;
  return link;
}

static void remember(registration *made) {
  ledger_lock();
  made->next = registrations;
  registrations = made;
  ledger_unlock();
}

/* Ledger held. */
static cupr_pointer_info describe_block(const block *live, uintptr_t address) {
  const segment *const in = live->segment;
  cupr_device *const device = in->memory.device;
  return (cupr_pointer_info){
      .kind = in->kind,
      .device = device,
      .context = device->context,
      .base = (void *)live->address,
      .bytes = live->requested,
      .on_host = in->kind == CUPR_MEMORY_DEVICE ? nullptr : (void *)address,
      .on_device = in->kind == CUPR_MEMORY_PAGEABLE && !device->reaches_pageable ? nullptr : (void *)address,
      .ours = true,
      .hint_skipped = in->hint_skipped,
      .hint = in->hint};
}

static cupr_status describe_foreign(uintptr_t address, cupr_pointer_info *info) {
  driver_pointer_facts facts;
  CUPR_TRY(CHECK(driver_locate_pointer(address, &facts), "cannot identify %p", (void *)address));
  *info = (cupr_pointer_info){.kind = kind_of_foreign(facts.pointer), .on_host = (void *)address};
  if (info->kind == CUPR_MEMORY_PAGEABLE) return CUPR_OK;
  CUPR_TRY(cupr_device_get(facts.ordinal, &info->device));
  info->base = (void *)facts.base;
  info->bytes = facts.bytes;
  info->on_host = info->kind == CUPR_MEMORY_DEVICE ? nullptr : facts.on_host ? facts.on_host : (void *)address;
  info->on_device = facts.on_device ? (void *)facts.on_device : (void *)address;
  ledger_lock();
  const registration *const registered = *registration_at(address);
  if (registered) {
    info->kind = CUPR_MEMORY_REGISTERED;
    info->base = (void *)registered->memory.base;
    info->bytes = registered->memory.bytes;
  }
  ledger_unlock();
  return (info->context = facts.context) ? CUPR_OK : cupr_device_context(info->device, &info->context);
}

cupr_status cupr_pointer_describe(const void *pointer, cupr_pointer_info *info) {
  NEED_OUTPUT(info);
  CUPR_TRY(process_start());
  const uintptr_t address = (uintptr_t)pointer;
  const segment *in;
  ledger_lock();
  const block *const live = index_block(address, &in);
  if (live && in) *info = describe_block(live, address);
  ledger_unlock();
  place gone = {.address = address};
  if (!in && !live) places_find(&gone, 1);
  if (in || gone.dead) return live ? CUPR_OK : REFUSE("%p has been freed, or is past the end of its block", pointer);
  return describe_foreign(address, info);
}

cupr_status cupr_device_of(const void *pointer, cupr_device **device) {
  NEED_OUTPUT(device);
  cupr_pointer_info info;
  CUPR_TRY(cupr_pointer_describe(pointer, &info));
  *device = info.device;
  return CUPR_OK;
}

cupr_status cupr_context_of(const void *pointer, struct CUctx_st **context) {
  NEED_OUTPUT(context);
  cupr_pointer_info info;
  CUPR_TRY(cupr_pointer_describe(pointer, &info));
  *context = info.context;
  return CUPR_OK;
}

cupr_status cupr_memory_list(cupr_device *device, cupr_pointer_info *blocks, size_t capacity, size_t *count) {
  NEED_OUTPUT(count);
  NEED(device);
  if (capacity) NEED(blocks);
  CUPR_TRY(CHECK(process_barred(), "cannot list the blocks"));
  ledger_lock();
  const segment *in;
  for (size_t i = 0; (in = index_nth_segment(i)); i++)
    for (const block *each = in->memory.device == device && in->memory.source != BACKING_VARIABLE ? in->first : nullptr;
         each; each = each->higher)
      if (each->resource.live && (*count)++ < capacity) blocks[*count - 1] = describe_block(each, each->address);
  ledger_unlock();
  return CUPR_OK;
}

cupr_status cupr_memory_register(cupr_device *device, void *memory, size_t bytes) {
  NEED(device);
  if (!bytes) return CUPR_OK;
  cupr_pointer_info info;
  CUPR_TRY(cupr_pointer_describe(memory, &info));
  if (info.ours || info.kind != CUPR_MEMORY_PAGEABLE)
    return REFUSE("cannot register %p: it is %s%s memory already", memory, info.ours ? "cuprum's " : "",
                  kind_name(info.kind));
  place range = {.address = (uintptr_t)memory, .kind = CUPR_MEMORY_PAGEABLE};
  CUPR_TRY(place_check_range(device, &range, bytes, "the memory to register"));
  CUPR_TRY(place_check_readable(&range, bytes, "the memory to register"));
  registration *const made = malloc(sizeof *made);
  const unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
  const CUresult result = made ? WITH_ROOM(device, ON_DEVICE(device, cu.cuMemHostRegister_v2(memory, bytes, flags)))
                               : RESULT_NO_HOST_MEMORY;
  if (result) return free(made), CHECK(result, "cannot register %zu bytes at %p", bytes, memory);
  made->memory = (backing){.device = device, .base = (uintptr_t)memory, .bytes = bytes};
  remember(made);
  return CUPR_OK;
}

cupr_status cupr_memory_unregister(void *memory) {
  if (!memory) return CUPR_OK;
  if (process_barred()) return process_barred_release();
  ledger_lock();
  registration **const link = registration_at((uintptr_t)memory), *const found =
                                                                      *link && (*link)->memory.base == (uintptr_t)memory
                                                                          ? *link
                                                                          : nullptr;
  if (found) *link = found->next;
  ledger_unlock();
  if (!found) return REFUSE("cannot unregister %p: it is not an address that cupr_memory_register was given", memory);
  /* Any GPU may have been given work on it. After a failure it is still registered, for another try. */
  CUresult result = devices_drain();
  if (!result && !(result = ON_DEVICE(found->memory.device, cu.cuMemHostUnregister(memory))))
    return free(found), CUPR_OK;
  remember(found);
  return CHECK(result, "cannot unregister %p", memory);
}
