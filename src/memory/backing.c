#include "memory/backing.h"

#include "base/workers.h"
#include "memory/mapping.h"
#include "os/pages.h"

constexpr size_t PARALLEL_TOUCH_BYTES = 16 * MIB;

static void touch_huge_page(void *memory, size_t piece) {
  const backing *const pages = memory;
  const size_t end = min_size(pages->bytes, (piece + 1) * OS_HUGE_PAGE);
  for (size_t at = piece * OS_HUGE_PAGE; at < end; at += OS_SMALL_PAGE) *(volatile char *)(pages->base + at) = 0;
}

/* cuMemHostAlloc clears and pins 4 KiB at a time on one thread. Huge pages, touched in parallel, are several times
 * faster to get. */
static CUresult get_registered_pages(backing *memory) {
  void *const pages = os_pages_map(memory->bytes);
  if (!pages) return RESULT_NO_HOST_MEMORY;
  os_pages_dedicate(pages, memory->bytes, memory->device->info.pci_address);
  memory->source = BACKING_PAGES;
  memory->base = (uintptr_t)pages;
  if (memory->bytes >= PARALLEL_TOUCH_BYTES)
    workers_run(round_up(memory->bytes, OS_HUGE_PAGE) / OS_HUGE_PAGE, touch_huge_page, memory);
  const CUresult result =
      cu.cuMemHostRegister_v2(pages, memory->bytes, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  if (result) os_pages_unmap(pages, memory->bytes);
  return result;
}

static CUresult get_host_alloc(backing *memory, unsigned flags) {
  void *address = nullptr;
  const CUresult result =
      cu.cuMemHostAlloc(&address, memory->bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | flags);
  memory->source = BACKING_HOST_ALLOC;
  memory->base = (uintptr_t)address;
  return result;
}

/* Touching more than the machine has would bring the kernel's out-of-memory killer, not an error. */
static bool host_has_room(size_t bytes) { return bytes < PARALLEL_TOUCH_BYTES || bytes <= os_available_memory(); }

static CUresult get_locked(backing *memory, cupr_memory_kind kind) {
  if (!host_has_room(memory->bytes)) return RESULT_NO_HOST_MEMORY;
  /* Kernels must reach it by its host address, which registered memory does not always allow. */
  const bool same_address =
      driver_attribute(memory->device->handle, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
  if (kind == CUPR_MEMORY_REGISTERED) return same_address ? get_registered_pages(memory) : CUDA_ERROR_NOT_SUPPORTED;
  return memory->bytes >= OS_HUGE_PAGE && same_address && !get_registered_pages(memory) ? CUDA_SUCCESS
                                                                                        : get_host_alloc(memory, 0);
}

CUresult backing_get(cupr_device *device, cupr_memory_kind kind, size_t bytes, backing *memory) {
  *memory = (backing){device, BACKING_DEVICE, 0, bytes};
  if (kind == CUPR_MEMORY_PINNED || kind == CUPR_MEMORY_REGISTERED) return ON_DEVICE(device, get_locked(memory, kind));
  if (kind == CUPR_MEMORY_PAGEABLE) {
    memory->source = BACKING_PLAIN;
    return (memory->base = (uintptr_t)os_pages_map(bytes)) ? CUDA_SUCCESS : RESULT_NO_HOST_MEMORY;
  }
  CUdeviceptr address = 0;
  const CUresult result =
      ON_DEVICE(device, kind == CUPR_MEMORY_MANAGED ? cu.cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL)
                                                    : cu.cuMemAlloc_v2(&address, bytes));
  memory->base = address;
  return result;
}

CUresult backing_get_write_combined(cupr_device *device, size_t bytes, backing *memory) {
  *memory = (backing){device, BACKING_HOST_ALLOC, 0, bytes};
  return host_has_room(bytes) ? ON_DEVICE(device, get_host_alloc(memory, CU_MEMHOSTALLOC_WRITECOMBINED))
                              : RESULT_NO_HOST_MEMORY;
}

static CUresult clear(const void *whole, CUstream own) {
  const backing *const memory = whole;
  return cu.cuMemsetD8Async(memory->base, 0, memory->bytes, own);
}

CUresult backing_clear(const backing *memory) { return ON_DEVICE(memory->device, driver_run_and_wait(clear, memory)); }

CUresult backing_reserve(cupr_device *device, size_t bytes, backing *memory) {
  CUdeviceptr address = 0;
  const CUresult result = ON_DEVICE(device, cu.cuMemAddressReserve(&address, bytes, 0, 0, 0));
  *memory = (backing){device, BACKING_RESERVED, address, bytes};
  return result;
}

static CUresult free_in_order(const void *memory, CUstream own) {
  return cu.cuMemFreeAsync(((const backing *)memory)->base, own);
}

/* For memory that the driver would take back without waiting. */
static CUresult put_after_drain(const backing *memory) {
  CUresult result = driver_drain();
  if (result) return result;
  if (memory->source == BACKING_POOL) return driver_run_and_wait(free_in_order, memory);
  if (memory->source == BACKING_IMPORTED) return cu.cuIpcCloseMemHandle(memory->base);
  result = mapping_remove(memory->device, memory->base, memory->bytes);
  return result ? result : cu.cuMemAddressFree(memory->base, memory->bytes);
}

static CUresult put(const backing *memory) {
  void *const host = (void *)memory->base;
  switch (memory->source) {
  case BACKING_DEVICE: return cu.cuMemFree_v2(memory->base);
  case BACKING_RESERVED: return cu.cuMemAddressFree(memory->base, memory->bytes);
  case BACKING_GROWABLE:
  case BACKING_POOL:
  case BACKING_IMPORTED: return put_after_drain(memory);
  case BACKING_VARIABLE: return CUDA_SUCCESS;
  case BACKING_HOST_ALLOC: return cu.cuMemFreeHost(host);
  case BACKING_PAGES:
  case BACKING_PLAIN: break;
  }
  /* Where kernels reach plain pages, other libraries' may be using these. */
  const CUresult result = memory->source == BACKING_PAGES    ? cu.cuMemHostUnregister(host)
                          : memory->device->reaches_pageable ? driver_drain()
                                                             : CUDA_SUCCESS;
  if (!result) os_pages_unmap(host, memory->bytes);
  return result;
}

_Atomic uint64_t backing_epoch;

CUresult backing_put(const backing *memory) {
  backing_epoch++;
  return ON_DEVICE(memory->device, put(memory));
}
