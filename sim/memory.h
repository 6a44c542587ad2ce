/* Simulated memory. Device memory is host memory that the CPU faults on, except while queued work runs. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include "sim.h"

typedef enum region_type {
  REGION_DEVICE,
  REGION_MAPPED,
  REGION_PINNED,
  REGION_REGISTERED,
  REGION_MANAGED,
  REGION_RESERVED
} region_type;

typedef struct managed_state {
  bool read_mostly, accessed_by[SIM_MAX_DEVICES + 1]; /* the host first */
  CUdevice preferred, last_prefetch;
} managed_state;

typedef struct region {
  uintptr_t base;
  size_t bytes;
  region_type type;
  CUcontext context;
  bool accessible;           /* mapped memory is not, until it is given access */
  struct physical *physical; /* of mapped memory */
  managed_state *managed;
} region;

CUresult memory_start(void);

/* Nests. */
void memory_unprotect(void);
void memory_protect(void);

/* The allocation, mapping or registration that holds the address; valid until the lock is dropped. */
const region *region_at(uintptr_t address);

/* Whether the range lies in one region, or in mappings side by side. */
bool range_valid(uintptr_t address, size_t bytes);

/* Whether the address is among those given to device memory, live or not. */
bool in_device_space(uintptr_t address);

#endif
