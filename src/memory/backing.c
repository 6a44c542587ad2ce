#include "memory/backing.h"

#include "base/workers.h"
#include "os/pages.h"

static const size_t PARALLEL_TOUCH_BYTES = 16 * MIB;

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
  memory->source = BACKING_PAGES;
  memory->base = (uintptr_t)pages;
  if (memory->bytes >= PARALLEL_TOUCH_BYTES)
    workers_run(round_up(memory->bytes, OS_HUGE_PAGE) / OS_HUGE_PAGE, touch_huge_page, memory);
  const CUresult result =
      cu.cuMemHostRegister_v2(pages, memory->bytes, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  if (result) os_pages_unmap(pages, memory->bytes);
  return result;
}

static CUresult get_pinned(backing *memory) {
  /* Touching more than the machine has would bring the kernel's out-of-memory killer, not an error. */
  if (memory->bytes >= PARALLEL_TOUCH_BYTES && memory->bytes > os_available_memory()) return RESULT_NO_HOST_MEMORY;
  /* Kernels must reach pinned memory by its host address, which registered memory does not always allow. */
  if (memory->bytes >= OS_HUGE_PAGE &&
      driver_attribute(memory->device->handle, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) &&
      get_registered_pages(memory) == CUDA_SUCCESS)
    return CUDA_SUCCESS;
  void *address = NULL;
  const CUresult result =
      cu.cuMemHostAlloc(&address, memory->bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  memory->source = BACKING_HOST_ALLOC;
  memory->base = (uintptr_t)address;
  return result;
}

CUresult backing_get(cupr_device *device, cupr_memory_kind kind, size_t bytes, backing *memory) {
  *memory = (backing){device, BACKING_DEVICE, 0, bytes};
  if (kind == CUPR_MEMORY_PINNED) return ON_DEVICE(device, get_pinned(memory));
  CUdeviceptr address = 0;
  const CUresult result = ON_DEVICE(device, cu.cuMemAlloc_v2(&address, bytes));
  memory->base = address;
  return result;
}

CUresult backing_reserve(cupr_device *device, size_t bytes, backing *memory) {
  CUdeviceptr address = 0;
  const CUresult result = ON_DEVICE(device, cu.cuMemAddressReserve(&address, bytes, 0, 0, 0));
  *memory = (backing){device, BACKING_RESERVED, address, bytes};
  return result;
}

static CUresult put(const backing *memory) {
  void *const host = (void *)memory->base;
  switch (memory->source) {
  case BACKING_DEVICE: return cu.cuMemFree_v2(memory->base);
  case BACKING_RESERVED: return cu.cuMemAddressFree(memory->base, memory->bytes);
  case BACKING_HOST_ALLOC: return cu.cuMemFreeHost(host);
  case BACKING_PAGES: break;
  }
  const CUresult result = cu.cuMemHostUnregister(host);
  if (!result) os_pages_unmap(host, memory->bytes);
  return result;
}

_Atomic uint64_t backing_epoch;

CUresult backing_put(const backing *memory) {
  backing_epoch++;
  return ON_DEVICE(memory->device, put(memory));
}
