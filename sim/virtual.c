/* Virtual memory: reserved addresses, and what is mapped into them. */
#include "regions.h"

#include <sys/mman.h>

typedef struct physical {
  CUcontext context;
  size_t bytes;
  unsigned references;
} physical;

static bool in_large_pages(uintptr_t address, size_t bytes) { return bytes && (address | bytes) % LARGE_PAGE == 0; }

static bool names_a_device(CUmemLocation location) {
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE && is_a_device(location.id);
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
  memory_refund(memory->context, memory->bytes);
  free(memory);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties,
                     unsigned long long flags) {
  ENTER(cuMemCreate, NEEDS_INIT);
  REQUIRE(in_large_pages(0, bytes) && !flags && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
              names_a_device(properties->location),
          CUDA_ERROR_INVALID_VALUE);
  CUcontext context = &sim.contexts[properties->location.id];
  PASS(memory_charge(context, bytes));
  physical *const made = malloc(sizeof *made);
  if (!made) return memory_refund(context, bytes), CUDA_ERROR_OUT_OF_MEMORY;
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
  PASS(insert(&regions, (region){address, bytes, REGION_MAPPED, memory->context, .physical = memory}));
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
  REQUIRE(whole_mappings(address, bytes) && count, CUDA_ERROR_INVALID_VALUE);
  for (const CUmemAccessDesc *each = access; each < access + count; each++)
    for (uintptr_t at = address; at < address + bytes; at += region_at(at)->bytes) {
      region *const part = region_at(at);
      const int reader = each->location.id, owner = part->context->ordinal;
      REQUIRE(names_a_device(each->location) && each->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
              CUDA_ERROR_INVALID_VALUE);
      REQUIRE(reader == owner || can_be_peers(reader, owner), CUDA_ERROR_INVALID_DEVICE);
      part->readers |= 1U << reader;
      part->accessible = true;
    }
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
