/* Memory that is mapped into reserved addresses, and which GPUs can reach it. No lock may be held. */
#ifndef MEMORY_MAPPING_H
#define MEMORY_MAPPING_H

#include "base/retired.h"

/* The size of piece that is worth mapping at once, or 0 if this driver or GPU has no virtual memory. */
size_t mapping_piece(const cupr_device *device);
/* Backs addresses with new memory, in pieces that can be unmapped one by one; the last may be shorter. All or nothing.
 */
CUresult mapping_add(cupr_device *device, uintptr_t address, size_t bytes, size_t piece);
/* Maps the memory of the piece at `from` at `to` as well. The old addresses stay mapped until they are removed. */
CUresult mapping_move(cupr_device *device, uintptr_t to, uintptr_t from);
/* The end of the piece that holds the byte before the address, or the address if there is none. */
uintptr_t mapping_round_up(uintptr_t address);
/* Unmaps the pieces that start in the range. The driver does not wait for their work. */
CUresult mapping_remove(cupr_device *device, uintptr_t address, size_t bytes);

/* Lets the reader's kernels and copies reach all of the owner's memory, present and future, but for driver pools'. */
CUresult peer_open(cupr_device *reader, cupr_device *owner);
/* Its blocks keep it. */
struct cupr_pool {
  retiring life;
  cupr_device *device;
  CUmemoryPool handle;
  bool borrowed;
  size_t most_bytes;
  _Atomic uint64_t reached_by;
};

CUresult peer_open_pool(const cupr_device *reader, cupr_pool *from);
/* Both ways, where that can be had. A copy is right either way. */
void peers_connect(cupr_device *one, cupr_device *other);

#endif
