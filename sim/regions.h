/* Sorted lists of disjoint ranges of addresses. A change to a list moves its items. */
#ifndef SIM_REGIONS_H
#define SIM_REGIONS_H

#include "memory.h"

typedef struct region_list {
  region *items;
  size_t count;
} region_list;

extern region_list regions; /* the allocations, mappings and registrations */
extern region_list taken;   /* the device addresses in use: allocations with their margins, and reservations */

/* These two give NULL if there is none. */
region *overlapping(const region_list *list, uintptr_t address, size_t bytes);
region *starting_at(const region_list *list, uintptr_t address, region_type type);
CUresult insert(region_list *list, region added);
region erase(region_list *list, region *gone);

#endif
