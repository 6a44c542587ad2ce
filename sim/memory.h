/* Simulated memory. Device memory is host memory that the CPU faults on, except while queued work runs. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include "sim.h"

#define LARGE_PAGE (2 * MIB)

typedef enum region_type {
  REGION_DEVICE,
  REGION_MAPPED,
  REGION_POOLED,
  REGION_IMPORTED,
  REGION_VARIABLE,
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
  unsigned readers;  /* of mapped memory: a bit for each device that has been given access */
  CUmemoryPool pool; /* of pooled memory */
  CUmodule module;   /* of a variable */
  int file;          /* behind device memory that has been shared; else 0 */
} region;

CUresult memory_start(void);

/* Nests. */
void memory_unprotect(void);
void memory_protect(void);

/* The allocation, mapping or registration that holds the address; valid until the lock is dropped. */
region *region_at(uintptr_t address);

/* Whether the range lies in one region, or in mappings side by side. */
bool range_valid(uintptr_t address, size_t bytes);

/* Whether kernels of the context can use the address, which is in a region. */
bool reaches(CUcontext context, uintptr_t address);

/* Device memory of the current context, of a type that is one allocation. Imported memory is not charged. */
CUresult device_alloc(size_t bytes, region_type type, region **made);
/* Does not wait. */
void device_free(uintptr_t address);
/* Finds free device addresses, and adds them to `taken`. */
CUresult take_addresses(size_t bytes, size_t alignment, region_type type, uintptr_t *address);
void fill_with_garbage(uintptr_t address, size_t bytes);
CUresult memory_charge(CUcontext context, size_t bytes);
void memory_refund(CUcontext context, size_t bytes);
/* Puts a file, or with -1 fresh pages, behind device addresses. */
bool memory_remap(uintptr_t address, size_t bytes, int file);

/* From pools.c. */
bool pool_lets_in(CUmemoryPool pool, CUcontext context);
void pool_free(uintptr_t address);

/* Whether the address is among those given to device memory, live or not. */
bool in_device_space(uintptr_t address);

static inline bool is_pageable(uintptr_t address) { return !region_at(address) && !in_device_space(address); }
static inline bool on_host(uintptr_t address) {
  return !in_device_space(address) &&
         !(region_at(address) && (region_at(address)->managed || region_at(address)->module));
}

#endif
