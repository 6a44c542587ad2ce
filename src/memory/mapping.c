/* Turning on peer access covers only cuMemAlloc's memory. Each mapped piece needs a grant of its own, so they are all
 * kept in a list. */
#include "memory/mapping.h"

/* Mapping costs 40 us a piece whatever its size: 2.6 ms for 1 GiB in pieces of 16 MiB, and 21 ms in pieces of 2.
 * Larger ones leave too much of a mix of sizes in gaps that hold no whole piece. */
constexpr size_t LARGEST_PIECE = 16 * MIB;
constexpr size_t PIECES_IN_A_GPU = 2048;

typedef struct piece {
  struct piece *next;
  const cupr_device *device;
  uintptr_t address;
  size_t bytes;
  CUmemGenericAllocationHandle memory;
  bool moved; /* the handle is a newer piece's to release */
} piece;

static os_mutex lock = OS_MUTEX_INIT; /* guards the pieces, and the writing of each device's reached_by */
static piece *pieces;

size_t mapping_piece(const cupr_device *device) {
  size_t bytes = driver_mapping_unit(device->handle);
  while (bytes && 2 * bytes <= min_size(LARGEST_PIECE, device->info.total_bytes / PIECES_IN_A_GPU)) bytes *= 2;
  return bytes;
}

static CUresult grant(uintptr_t address, size_t bytes, uint64_t readers) {
  CUmemAccessDesc access[MAX_DEVICES];
  size_t count = 0;
  for (; readers; readers &= readers - 1)
    access[count++] = (CUmemAccessDesc){{CU_MEM_LOCATION_TYPE_DEVICE, device_at(__builtin_ctzll(readers))->handle},
                                        CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  return cu.cuMemSetAccess(address, bytes, access, count);
}

static CUresult unmap(uintptr_t address, size_t bytes) {
  for (piece **link = &pieces, *each; (each = *link);) {
    if (each->address - address >= bytes) {
      link = &each->next;
      continue;
    }
    const CUresult result = cu.cuMemUnmap(each->address, each->bytes);
    if (result) return result;
    if (!each->moved) cu.cuMemRelease(each->memory);
    *link = each->next;
    free(each);
  }
  return CUDA_SUCCESS;
}

static CUresult map_memory(piece model) {
  piece *const made = malloc(sizeof *made);
  const CUresult result = made ? cu.cuMemMap(model.address, model.bytes, 0, model.memory, 0) : RESULT_NO_HOST_MEMORY;
  if (result) return free(made), result;
  *made = model;
  made->next = pieces;
  pieces = made;
  return CUDA_SUCCESS;
}

static CUresult map_piece(const cupr_device *device, uintptr_t address, size_t bytes) {
  piece model = {.device = device, .address = address, .bytes = bytes};
  CUresult result = driver_create_memory(device->handle, bytes, &model.memory);
  if (!result && (result = map_memory(model))) cu.cuMemRelease(model.memory);
  return result;
}

static piece *piece_holding(uintptr_t address) {
  piece *each = pieces;
  while (each && address - each->address >= each->bytes) each = each->next;
  return each;
}

static CUresult move(const cupr_device *device, uintptr_t to, piece *from) {
  CUresult result = map_memory((piece){nullptr, device, to, from->bytes, from->memory, true});
  if (result) return result;
  if ((result = grant(to, from->bytes, device_bit(device) | device->reached_by))) return unmap(to, from->bytes), result;
  pieces->moved = false;
  from->moved = true;
  return CUDA_SUCCESS;
}

static CUresult map(const cupr_device *device, uintptr_t address, size_t bytes, size_t piece_bytes) {
  CUresult result = CUDA_SUCCESS;
  for (size_t at = 0; at < bytes && !result; at += piece_bytes)
    result = map_piece(device, address + at, min_size(piece_bytes, bytes - at));
  if (!result) result = grant(address, bytes, device_bit(device) | device->reached_by);
  if (result) unmap(address, bytes);
  return result;
}

#define LOCKED_ON(device, call)                                                                                        \
  __extension__({                                                                                                      \
    os_mutex_lock(&lock);                                                                                              \
    const CUresult locked = ON_DEVICE(device, call);                                                                   \
    os_mutex_unlock(&lock);                                                                                            \
    locked;                                                                                                            \
  })

CUresult mapping_add(cupr_device *device, uintptr_t address, size_t bytes, size_t piece_bytes) {
  return LOCKED_ON(device, map(device, address, bytes, piece_bytes));
}

CUresult mapping_move(cupr_device *device, uintptr_t to, uintptr_t from) {
  return LOCKED_ON(device, move(device, to, piece_holding(from)));
}

CUresult mapping_remove(cupr_device *device, uintptr_t address, size_t bytes) {
  return LOCKED_ON(device, unmap(address, bytes));
}

uintptr_t mapping_round_up(uintptr_t address) {
  os_mutex_lock(&lock);
  const piece *const each = piece_holding(address - 1);
  if (each) address = each->address + each->bytes;
  os_mutex_unlock(&lock);
  return address;
}

static CUresult admit(const cupr_device *reader, cupr_device *owner) {
  CUresult result = CUDA_SUCCESS;
  for (const piece *each = pieces; each && !result; each = each->next)
    if (each->device == owner) result = grant(each->address, each->bytes, device_bit(reader));
  if (!result) owner->reached_by |= device_bit(reader);
  return result;
}

CUresult mapping_admit(cupr_device *reader, cupr_device *owner) { return LOCKED_ON(reader, admit(reader, owner)); }
