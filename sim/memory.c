#include "memory.h"

#include "graph.h"
#include "os/pages.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t LARGE_PAGE = 2 * MIB, SMALL_OFFSET = 512, SPARE_ADDRESSES = 32 * GIB;

enum { GARBAGE = 0xd7, RED_ZONE = 256 };

/* AddressSanitizer's, if the program has it. */
void __asan_poison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));   // NOLINT
void __asan_unpoison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak)); // NOLINT

typedef struct region_list {
  region *items; /* by rising address, and disjoint */
  size_t count;
} region_list;

typedef struct physical {
  CUcontext context;
  size_t bytes;
  unsigned references;
} physical;

static region_list regions;
static region_list taken; /* the device addresses in use: allocations with their margins, and reservations */
static uintptr_t space, space_used, space_end;
static unsigned unprotected;

static size_t count_up_to(const region_list *list, uintptr_t address) {
  size_t low = 0, high = list->count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (list->items[middle].base <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static region *overlapping(const region_list *list, uintptr_t address, size_t bytes) {
  const size_t count = count_up_to(list, address + bytes - 1);
  region *const last = count ? &list->items[count - 1] : NULL;
  return last && last->base + last->bytes > address ? last : NULL;
}

static CUresult insert(region_list *list, region added) {
  region *const grown = realloc(list->items, (list->count + 1) * sizeof *grown);
  REQUIRE(grown, CUDA_ERROR_OUT_OF_MEMORY);
  list->items = grown;
  const size_t at = count_up_to(list, added.base);
  memmove(grown + at + 1, grown + at, (list->count++ - at) * sizeof *grown);
  grown[at] = added;
  return CUDA_SUCCESS;
}

static region erase(region_list *list, region *gone) {
  const region copy = *gone;
  memmove(gone, gone + 1, (size_t)(list->items + --list->count - gone) * sizeof *gone);
  return copy;
}

static region *starting_at(const region_list *list, uintptr_t address, region_type type) {
  region *const found = overlapping(list, address, 1);
  return found && found->base == address && found->type == type ? found : NULL;
}

const region *region_at(uintptr_t address) { return overlapping(&regions, address, 1); }

bool range_valid(uintptr_t address, size_t bytes) {
  for (const region *part = region_at(address); part && part->accessible;) {
    const uintptr_t end = part->base + part->bytes;
    if (bytes <= end - address) return true;
    const region *const next = region_at(end);
    part = next && part->type == REGION_MAPPED && next->type == REGION_MAPPED ? next : NULL;
  }
  return false;
}

bool in_device_space(uintptr_t address) { return address >= space && address < space_end; }

CUresult memory_start(void) {
  const size_t bytes = 4 * (size_t)sim.device_count * sim.memory_bytes + SPARE_ADDRESSES;
  void *const mapped = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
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
static CUresult take_addresses(size_t bytes, size_t alignment, region_type type, uintptr_t *address) {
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

static CUresult charge(CUcontext context, size_t bytes) {
  REQUIRE(bytes <= sim.memory_bytes - context->used_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  context->used_bytes += bytes;
  sim.census.device_bytes += bytes;
  return CUDA_SUCCESS;
}

static void refund(CUcontext context, size_t bytes) {
  context->used_bytes -= bytes;
  sim.census.device_bytes -= bytes;
}

static void fill_with_garbage(uintptr_t address, size_t bytes) {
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
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
  ENTER(cuMemAlloc_v2, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  REQUIRE(bytes, CUDA_ERROR_INVALID_VALUE);
  PASS(charge(current_context(), bytes));
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), offset = bytes < LARGE_PAGE ? SMALL_OFFSET : 0;
  uintptr_t base;
  CUresult result =
      take_addresses(round_up(offset + bytes + RED_ZONE, page), offset ? page : LARGE_PAGE, REGION_DEVICE, &base);
  if (!result &&
      (result = insert(&regions, (region){base + offset, bytes, REGION_DEVICE, current_context(), true, NULL, NULL})))
    erase(&taken, overlapping(&taken, base, 1));
  if (result) return refund(current_context(), bytes), result;
  *address = base + offset;
  fill_with_garbage(*address, bytes);
  if (__asan_poison_memory_region) __asan_poison_memory_region((void *)(*address + bytes), RED_ZONE);
  return CUDA_SUCCESS;
}

/* The driver waits for the whole context before it frees. */
static CUresult await_and_erase(uintptr_t address, region_type type, region *gone) {
  REQUIRE(starting_at(&regions, address, type), CUDA_ERROR_INVALID_VALUE);
  PASS(capture_check_unsafe());
  PASS(context_await(region_at(address)->context));
  region *const found = starting_at(&regions, address, type);
  REQUIRE(found, CUDA_ERROR_INVALID_VALUE);
  *gone = erase(&regions, found);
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
  PASS(await_and_erase(address, REGION_DEVICE, &gone));
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region((void *)(gone.base + gone.bytes), RED_ZONE);
  refund(gone.context, gone.bytes);
  const region pages = erase(&taken, overlapping(&taken, address, 1));
  madvise((void *)pages.base, pages.bytes, MADV_DONTNEED);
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
      !insert(&regions, (region){*address, bytes, REGION_MANAGED, current_context(), true, NULL, state})) {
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
  PASS(insert(&regions, (region){(uintptr_t)address, bytes, type, current_context(), true, NULL, NULL}));
  sim.census.pinned_bytes += bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
  ENTER(cuMemHostAlloc, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  REQUIRE(flags < 8, CUDA_ERROR_INVALID_VALUE);
  *address = NULL;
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
    *(CUcontext *)value = found && found->type != REGION_MAPPED ? found->context : NULL;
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

static bool in_large_pages(uintptr_t address, size_t bytes) { return bytes && (address | bytes) % LARGE_PAGE == 0; }

static bool names_a_device(CUmemLocation location) {
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id >= 0 && location.id < sim.device_count;
}

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags which) {
  ENTER(cuMemGetAllocationGranularity, NEEDS_INIT);
  REQUIRE(names_a_device(properties->location) && (unsigned)which <= 1, CUDA_ERROR_INVALID_VALUE);
  *bytes = LARGE_PAGE;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr wanted,
                             unsigned long long flags) {
  ENTER(cuMemAddressReserve, NEEDS_INIT);
  REQUIRE(in_large_pages(wanted, bytes) && !flags, CUDA_ERROR_INVALID_VALUE);
  uintptr_t base;
  PASS(take_addresses(bytes, max_size(alignment, LARGE_PAGE), REGION_RESERVED, &base));
  *address = base;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  ENTER(cuMemAddressFree, NEEDS_INIT);
  region *const found = starting_at(&taken, address, REGION_RESERVED);
  REQUIRE(found && found->bytes == bytes && !overlapping(&regions, address, bytes), CUDA_ERROR_INVALID_VALUE);
  erase(&taken, found);
  return CUDA_SUCCESS;
}

static void let_go(physical *memory) {
  if (--memory->references) return;
  refund(memory->context, memory->bytes);
  free(memory);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties,
                     unsigned long long flags) {
  ENTER(cuMemCreate, NEEDS_INIT);
  REQUIRE(in_large_pages(0, bytes) && !flags && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
              names_a_device(properties->location),
          CUDA_ERROR_INVALID_VALUE);
  CUcontext context = &sim.contexts[properties->location.id];
  PASS(charge(context, bytes));
  physical *const made = malloc(sizeof *made);
  if (!made) return refund(context, bytes), CUDA_ERROR_OUT_OF_MEMORY;
  *made = (physical){context, bytes, 1};
  *handle = (uintptr_t)made;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  ENTER(cuMemRelease, NEEDS_INIT);
  let_go((physical *)handle);
  return CUDA_SUCCESS;
}

/* The contents live at the address, so they do not follow the memory to another mapping. */
CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  ENTER(cuMemMap, NEEDS_INIT);
  physical *const memory = (physical *)handle;
  const region *const reserved = overlapping(&taken, address, 1);
  REQUIRE(in_large_pages(address, bytes) && !offset && !flags && bytes == memory->bytes && reserved &&
              reserved->type == REGION_RESERVED && address + bytes <= reserved->base + reserved->bytes &&
              !overlapping(&regions, address, bytes),
          CUDA_ERROR_INVALID_VALUE);
  PASS(insert(&regions, (region){address, bytes, REGION_MAPPED, memory->context, false, memory, NULL}));
  memory->references++;
  fill_with_garbage(address, bytes);
  return CUDA_SUCCESS;
}

static bool whole_mappings(uintptr_t address, size_t bytes) {
  const uintptr_t end = address + bytes;
  for (const region *part; address < end && (part = starting_at(&regions, address, REGION_MAPPED));)
    address += part->bytes;
  return bytes && address == end;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count) {
  ENTER(cuMemSetAccess, NEEDS_INIT);
  REQUIRE(whole_mappings(address, bytes) && count && names_a_device(access->location), CUDA_ERROR_INVALID_VALUE);
  for (uintptr_t at = address; at < address + bytes; at += region_at(at)->bytes)
    overlapping(&regions, at, 1)->accessible = access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  return CUDA_SUCCESS;
}

/* Unlike cuMemFree, this does not wait: queued work that uses the range will fault. */
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  ENTER(cuMemUnmap, NEEDS_INIT);
  REQUIRE(whole_mappings(address, bytes), CUDA_ERROR_INVALID_VALUE);
  for (region *part; (part = overlapping(&regions, address, bytes));) let_go(erase(&regions, part).physical);
  madvise((void *)address, bytes, MADV_DONTNEED);
  return CUDA_SUCCESS;
}
