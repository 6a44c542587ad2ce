/* Memory that is mapped into reserved addresses. No lock may be held. */
#ifndef MEMORY_MAPPING_H
#define MEMORY_MAPPING_H

#include "base/device.h"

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
/* Grants the reader all of the owner's pieces, present and future, and puts it in the owner's reached_by. */
CUresult mapping_admit(cupr_device *reader, cupr_device *owner);

#endif
