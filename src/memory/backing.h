/* Getting memory of each kind from the driver, and giving it back. No lock may be held. */
#ifndef MEMORY_BACKING_H
#define MEMORY_BACKING_H

#include "memory/block.h"

CUresult backing_get(cupr_device *device, cupr_memory_kind kind, size_t bytes, backing *memory);

CUresult backing_get_write_combined(cupr_device *device, size_t bytes, backing *memory);

/* Zeroes device memory, and waits for that. */
CUresult backing_clear(const backing *memory);
/* Addresses with no memory behind them yet. */
CUresult backing_reserve(cupr_device *device, size_t bytes, backing *memory);

/* Grows whenever memory goes back. The same address may then be other memory, which an instantiated copy would miss. */
extern _Atomic uint64_t backing_epoch;

/* The driver waits for the whole GPU before it frees memory, though not before it frees addresses. */
CUresult backing_put(const backing *memory);

#endif
