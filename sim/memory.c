#include "memory.h"

#include "capture.h"
#include "os/pages.h"
#include "regions.h"
#include "sanitizers.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr size_t SMALL_OFFSET = 512;
constexpr size_t FEWEST_SPARE_ADDRESSES = 8 * GIB; /* for reservations; under qemu each page of them takes time */

enum { RED_ZONE = 256 };

region_list regions, taken;
static uintptr_t space, space_used, space_end;
static unsigned unprotected;

bool reaches(CUcontext context, uintptr_t address) {
  const region *const found = region_at(address);
  if (found->type == REGION_MAPPED) return found->readers >> context->ordinal & 1;
  if (found->context == context || !in_device_space(address)) return true;
  return found->pool ? pool_lets_in(found->pool, context) : context->peers >> found->context->ordinal & 1;
}

region *region_at(uintptr_t address) { return overlapping(&regions, address, 1); }

bool range_valid(uintptr_t address, size_t bytes) {
  for (const region *part = region_at(address); part && part->accessible;) {
    const uintptr_t end = part->base + part->bytes;
    if (bytes <= end - address) return true;
    const region *const next = region_at(end);
    part = next && part->type == REGION_MAPPED && next->type == REGION_MAPPED ? next : nullptr;
  }
  return false;
}

bool in_device_space(uintptr_t address) { return address >= space && address < space_end; }

CUresult memory_start(void) {
  const size_t bytes =
      4 * (size_t)sim.device_count * sim.memory_bytes + max_size(8 * sim.memory_bytes, FEWEST_SPARE_ADDRESSES);
  void *const mapped = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(mapped != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  madvise(mapped, bytes, MADV_HUGEPAGE);
  madvise(mapped, bytes, MADV_DONTFORK);
  space = space_used = round_up((uintptr_t)mapped, LARGE_PAGE);
  space_end = (uintptr_t)mapped + bytes;
  return CUDA_SUCCESS;
}

static void apply_protection(void) {
  mprotect((void *)space, space_used - space, unprotected ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void memory_unprotect(void) {
  if (!unprotected++) apply_protection();
}

void memory_protect(void) {
  if (!--unprotected) apply_protection();
}

/* The lowest addresses that fit, so that freed ones come back soon. */
CUresult take_addresses(size_t bytes, size_t alignment, region_type type, uintptr_t *address) {
  *address = round_up(space, alignment);
  for (const region *other = taken.items; other < taken.items + taken.count && other->base < *address + bytes; other++)
    *address = max_size(*address, round_up(other->base + other->bytes, alignment));
  REQUIRE(*address < space_end && bytes <= space_end - *address, CUDA_ERROR_OUT_OF_MEMORY);
  if (*address + bytes > space_used) {
    space_used = round_up(*address + bytes, LARGE_PAGE);
    apply_protection();
  }
  return insert(&taken, (region){.base = *address, .bytes = bytes, .type = type});
}

CUresult memory_charge(CUcontext context, size_t bytes) {
  REQUIRE(bytes <= sim.memory_bytes - context->used_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  context->used_bytes += bytes;
  sim.census.device_bytes += bytes;
  return CUDA_SUCCESS;
}

void memory_refund(CUcontext context, size_t bytes) {
  context->used_bytes -= bytes;
  sim.census.device_bytes -= bytes;
}

void fill_with_garbage(uintptr_t address, size_t bytes) {
  memory_unprotect();
  memset((void *)address, GARBAGE, bytes);
  memory_protect();
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
  ENTER(cuMemGetInfo_v2, NEEDS_CONTEXT);
  *total_bytes = sim.memory_bytes;
  *free_bytes = sim.memory_bytes - current_context()->used_bytes;
  return CUDA_SUCCESS;
}

/* As on a GPU, a large allocation is aligned to a large page and a small one only to 512 bytes. */
CUresult device_alloc(size_t bytes, region_type type, region **made) {
  REQUIRE(bytes, CUDA_ERROR_INVALID_VALUE);
  const size_t charged = type == REGION_IMPORTED ? 0 : bytes;
  PASS(memory_charge(current_context(), charged));
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), offset = bytes < LARGE_PAGE ? SMALL_OFFSET : 0;
  uintptr_t base;
  CUresult result = take_addresses(round_up(offset + bytes + RED_ZONE, page), offset ? page : LARGE_PAGE, type, &base);
  if (!result &&
      (result = insert(&regions, (region){base + offset, bytes, type, current_context(), .accessible = true})))
    erase(&taken, overlapping(&taken, base, 1));
  if (result) return memory_refund(current_context(), charged), result;
  *made = region_at(base + offset);
  fill_with_garbage(base + offset, charged);
  if (__asan_poison_memory_region) __asan_poison_memory_region((void *)(base + offset + bytes), RED_ZONE);
  return CUDA_SUCCESS;
}

bool memory_remap(uintptr_t address, size_t bytes, int file) {
  const int flags = MAP_FIXED | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED);
  return mmap((void *)address, bytes, unprotected ? PROT_READ | PROT_WRITE : PROT_NONE, flags, file, 0) != MAP_FAILED;
}

void device_free(uintptr_t address) {
  const region gone = erase(&regions, region_at(address));
  const region pages = erase(&taken, overlapping(&taken, address, 1));
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region((void *)(gone.base + gone.bytes), RED_ZONE);
  if (gone.type != REGION_IMPORTED) memory_refund(gone.context, gone.bytes);
  if (gone.file) memory_remap(pages.base, pages.bytes, -1), close(gone.file);
  madvise((void *)pages.base, pages.bytes, MADV_DONTNEED);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
  ENTER(cuMemAlloc_v2, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  region *made;
  PASS(device_alloc(bytes, REGION_DEVICE, &made));
  *address = made->base;
  return CUDA_SUCCESS;
}

/* The driver waits for the whole context before it frees. */
static CUresult await_context_of(uintptr_t address, region_type type) {
  REQUIRE(starting_at(&regions, address, type), CUDA_ERROR_INVALID_VALUE);
  PASS(capture_check_unsafe());
  PASS(context_await(region_at(address)->context));
  return starting_at(&regions, address, type) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult await_and_erase(uintptr_t address, region_type type, region *gone) {
  PASS(await_context_of(address, type));
  *gone = erase(&regions, region_at(address));
  return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  ENTER(cuMemFree_v2, NEEDS_CONTEXT);
  region gone;
  if (starting_at(&regions, address, REGION_MANAGED)) {
    PASS(await_and_erase(address, REGION_MANAGED, &gone));
    free(gone.managed);
    munmap((void *)gone.base, round_up(gone.bytes, LARGE_PAGE));
    return CUDA_SUCCESS;
  }
  if (starting_at(&regions, address, REGION_POOLED)) return pool_free(address), CUDA_SUCCESS; /* with no wait */
  PASS(await_context_of(address, REGION_DEVICE));
  device_free(address);
  return CUDA_SUCCESS;
}

/* As on a GPU, no other memory shares its large pages. */
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
  ENTER(cuMemAllocManaged, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  REQUIRE(bytes && flags == CU_MEM_ATTACH_GLOBAL, CUDA_ERROR_INVALID_VALUE);
  void *const pages = os_pages_map(round_up(bytes, LARGE_PAGE));
  managed_state *const state = malloc(sizeof *state);
  *address = (uintptr_t)pages;
  if (pages && state &&
      !insert(&regions, (region){*address, bytes, REGION_MANAGED, current_context(), true, .managed = state})) {
    *state = (managed_state){.preferred = CU_DEVICE_INVALID, .last_prefetch = CU_DEVICE_INVALID};
    memset(pages, GARBAGE, bytes);
    return CUDA_SUCCESS;
  }
  if (pages) munmap(pages, round_up(bytes, LARGE_PAGE));
  free(state);
  return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address) {
  ENTER(cuMemGetAddressRange_v2, NEEDS_CONTEXT);
  const region *const found = region_at(address);
  REQUIRE(found && found->type != REGION_MAPPED, CUDA_ERROR_NOT_FOUND);
  *base = found->base;
  *bytes = found->bytes;
  return CUDA_SUCCESS;
}

static CUresult pin(void *address, size_t bytes, region_type type) {
  PASS(insert(&regions, (region){(uintptr_t)address, bytes, type, current_context(), .accessible = true}));
  sim.census.pinned_bytes += bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
  ENTER(cuMemHostAlloc, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  REQUIRE(flags < 8, CUDA_ERROR_INVALID_VALUE);
  *address = nullptr;
  if (!bytes) return CUDA_SUCCESS;
  REQUIRE(posix_memalign(address, (size_t)sysconf(_SC_PAGESIZE), bytes) == 0, CUDA_ERROR_OUT_OF_MEMORY);
  const CUresult result = pin(memset(*address, GARBAGE, bytes), bytes, REGION_PINNED);
  if (result) free(*address);
  return result;
}

CUresult cuMemFreeHost(void *address) {
  ENTER(cuMemFreeHost, NEEDS_CONTEXT);
  region gone;
  PASS(await_and_erase((uintptr_t)address, REGION_PINNED, &gone));
  sim.census.pinned_bytes -= gone.bytes;
  free(address);
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags) {
  ENTER(cuMemHostRegister_v2, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  REQUIRE(address && bytes && flags < 16 && !in_device_space((uintptr_t)address), CUDA_ERROR_INVALID_VALUE);
  REQUIRE(!overlapping(&regions, (uintptr_t)address, bytes), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  return pin(address, bytes, REGION_REGISTERED);
}

CUresult cuMemHostUnregister(void *address) {
  ENTER(cuMemHostUnregister, NEEDS_CONTEXT);
  REQUIRE(region_at((uintptr_t)address), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  region gone;
  PASS(await_and_erase((uintptr_t)address, REGION_REGISTERED, &gone));
  sim.census.pinned_bytes -= gone.bytes;
  return CUDA_SUCCESS;
}

static CUresult pointer_attribute(const region *found, uintptr_t address, CUpointer_attribute attribute, void *value) {
  const bool on_host = found && (found->type == REGION_PINNED || found->type == REGION_REGISTERED);
  const region *const range = found && found->type == REGION_MAPPED ? overlapping(&taken, address, 1) : found;
  REQUIRE(sim.version >= (attribute > CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? 10020
                          : attribute > CU_POINTER_ATTRIBUTE_IS_MANAGED   ? 9020
                                                                          : 0),
          CUDA_ERROR_INVALID_VALUE);
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_CONTEXT:
    *(CUcontext *)value = found && found->type != REGION_MAPPED && !found->pool ? found->context : nullptr;
    break;
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    *(unsigned *)value = !found ? 0 : on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    break;
  case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: *(CUdeviceptr *)value = found ? address : 0; break;
  case CU_POINTER_ATTRIBUTE_HOST_POINTER: *(uintptr_t *)value = on_host ? address : 0; break;
  case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)value = found && found->managed; break;
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)value = found ? found->context->ordinal : CU_DEVICE_INVALID; break;
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)value = range ? range->base : 0; break;
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)value = range ? range->bytes : 0; break;
  default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address) {
  ENTER(cuPointerGetAttributes, NEEDS_INIT);
  for (unsigned i = 0; i < count; i++) PASS(pointer_attribute(region_at(address), address, attributes[i], values[i]));
  return CUDA_SUCCESS;
}
