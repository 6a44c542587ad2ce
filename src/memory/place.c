#include "memory/place.h"

#include "memory/index.h"
#include "memory/peers.h"
#include "os/pages.h"

const char *kind_name(cupr_memory_kind kind) {
  static const char *const names[MEMORY_KINDS] = {"device", "managed", "pinned", "registered", "pageable"};
  return names[kind];
}

/* For addresses that we have given back: whether nobody has them now. A stale device pointer would otherwise pass for
 * pageable memory, and crash the CPU. */
SLOW_PATH static bool is_gone(uintptr_t address) {
  driver_pointer pointer;
  if (driver_describe_pointer(address, &pointer) || pointer.type) return false;
  if (!os_readable((const void *)address)) return true;
  /* The system has handed the range out again, as to malloc, whose copies should not each pay for this question. */
  ledger_lock();
  index_forget(address);
  ledger_unlock();
  return false;
}

void places_find(place *places, size_t count) {
  uint64_t suspects = 0;
  ledger_lock();
  for (place *each = places; each < places + count; each++) {
    const uintptr_t address = each->address;
    const segment *in;
    block *const found = index_block(address, &in);
    if (found)
      *each = (place){.address = address,
                      .kind = found->segment->kind,
                      .block = &found->resource,
                      .device = found->segment->memory.device,
                      .base = found->address,
                      .end = found->address + found->requested};
    else
      *each = (place){.address = address, .kind = CUPR_MEMORY_PAGEABLE, .dead = in != nullptr};
    suspects |= (uint64_t)(!found && !in && index_was_ours(address)) << (each - places);
  }
  ledger_unlock();
  for (size_t i = 0; suspects >> i; i++)
    if (suspects >> i & 1) places[i].dead = is_gone(places[i].address);
}

resource *place_block(uintptr_t address, const cupr_device *device, bool *plain) {
  const segment *in;
  block *const found = index_block(address, &in);
  *plain = false;
  if (!found) return nullptr;
  in = found->segment;
  *plain = in->kind == CUPR_MEMORY_DEVICE
               ? in->memory.device == device ||
                     (in->memory.device->reached_by >> device->ordinal & 1 && in->memory.source != BACKING_POOL)
               : in->kind != CUPR_MEMORY_PAGEABLE || device->reaches_pageable;
  return &found->resource;
}

CUresult place_open_remote(const place *found, cupr_device *device) {
  const segment *const in = ((const block *)found->block)->segment;
  return in->memory.source == BACKING_POOL ? peer_open_pool(device, (cupr_pool *)in->owner.holds->resource)
                                           : peer_open(device, found->device);
}

/* The type alone would call managed memory "device". */
cupr_memory_kind kind_of_foreign(driver_pointer pointer) {
  return pointer.managed                      ? CUPR_MEMORY_MANAGED
         : pointer.type == CU_MEMORYTYPE_HOST ? CUPR_MEMORY_PINNED
         : pointer.type                       ? CUPR_MEMORY_DEVICE
                                              : CUPR_MEMORY_PAGEABLE;
}

CUresult place_identify(cupr_device *device, place *foreign) {
  driver_pointer pointer = {};
  const CUresult result = IN_CONTEXT(device, driver_describe_pointer(foreign->address, &pointer));
  foreign->kind = kind_of_foreign(pointer);
  return result;
}

/* Another library's blocks are unknown to us, and its range queries fail on mapped memory, so ask about the last byte.
 */
static cupr_status check_foreign_range(cupr_device *device, place *found, size_t bytes, const char *role) {
  place last = {.address = found->address + bytes - 1};
  CUresult result = place_identify(device, found);
  if (!result && found->kind != CUPR_MEMORY_PAGEABLE) result = place_identify(device, &last);
  CUPR_TRY(CHECK(result, "cannot identify %s", role));
  /* Pinned at both ends, it may yet be two registrations, or have a gap. */
  driver_pointer_facts first = {};
  if (found->kind == CUPR_MEMORY_PINNED && last.kind == found->kind && bytes > 1)
    driver_locate_pointer(found->address, &first);
  const uintptr_t in_first = (first.on_device ? first.on_device : found->address) - first.base;
  const bool in_one = !first.base || in_first >= first.bytes || bytes <= first.bytes - in_first;
  if (found->kind == CUPR_MEMORY_PAGEABLE || (last.kind == found->kind && in_one)) return CUPR_OK;
  if (found->kind != CUPR_MEMORY_PINNED || !os_readable((const void *)last.address))
    return REFUSE("%s, %zu bytes at %p, runs past the end of its %s memory", role, bytes, (void *)found->address,
                  kind_name(found->kind));
  found->kind = CUPR_MEMORY_PAGEABLE;
  found->partly_registered = true;
  return CUPR_OK;
}

cupr_status place_check_range(cupr_device *device, place *found, size_t bytes, const char *role) {
  const void *const address = (const void *)found->address;
  if (!address) return REFUSE("%s is NULL", role);
  if (bytes > PTRDIFF_MAX || found->address + bytes < found->address)
    return REFUSE("%s has a size of %zu bytes, which has overflowed or is negative", role, bytes);
  if (found->dead) return REFUSE("%s, %p, has been freed or is past the end of its block", role, address);
  /* The end of one of our segments can be the start of someone else's memory. */
  if (found->block && found->address == found->end) {
    ledger_lock();
    if (!index_segment(found->address)) found->block = nullptr;
    ledger_unlock();
    if (!found->block && !place_identify(device, found) && found->kind == CUPR_MEMORY_PAGEABLE && !os_readable(address))
      return REFUSE("%s, %p, is past the end of its block", role, address);
  }
  if (!found->block) return check_foreign_range(device, found, bytes, role);
  if (bytes <= found->end - found->address) return CUPR_OK;
  return REFUSE("%s runs past the end of its block: %zu bytes from offset %zu, in a block of %zu", role, bytes,
                (size_t)(found->address - found->base), (size_t)(found->end - found->base));
}

SLOW_PATH cupr_status place_check_readable(const place *found, size_t bytes, const char *role) {
  if (found->kind != CUPR_MEMORY_PAGEABLE || found->block ||
      (os_readable((void *)found->address) && os_readable((void *)(found->address + bytes - 1))))
    return CUPR_OK;
  return REFUSE("%s, %zu bytes at %p, is not memory that the CPU or CUDA knows. It may have been freed", role, bytes,
                (void *)found->address);
}

SLOW_PATH void place_explain_bad_free(const void *memory) {
  place found = {.address = (uintptr_t)memory};
  places_find(&found, 1);
  if (found.block && ((const block *)found.block)->segment->memory.source == BACKING_VARIABLE)
    error_set(CUDA_SUCCESS, "cannot free %p: it is a module's variable", memory);
  else if (found.block && found.address < found.end)
    error_set(CUDA_SUCCESS,
              "cannot free %p: it is %zu bytes into the block at %p. Free the pointer that the allocation gave", memory,
              (size_t)(found.address - found.base), (void *)found.base);
  else
    error_set(CUDA_SUCCESS, "cannot free %p: %s", memory,
              found.dead || found.block ? "it has been freed already, or was never the start of a block"
                                        : "cuprum did not allocate it, or has freed it already");
}
