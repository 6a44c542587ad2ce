/* What an address is: one of our blocks, other CUDA memory, or plain host memory. */
#ifndef MEMORY_PLACE_H
#define MEMORY_PLACE_H

#include "memory/block.h"

typedef struct place {
  uintptr_t address;
  cupr_memory_kind kind;
  resource *block;        /* NULL unless it is in a live block of ours, or just past the end of one */
  cupr_device *device;    /* of that block */
  uintptr_t base, end;    /* of that block */
  bool dead;              /* in our memory, but in no live block */
  bool partly_registered; /* a range that the driver would refuse; its kind is pageable */
} place;

const char *kind_name(cupr_memory_kind kind);
cupr_memory_kind kind_of_foreign(driver_pointer pointer);

/* Looks each place's address up among our blocks, for up to 32 places. What is not ours comes out as pageable. */
void places_find(place *places, size_t count);

/* Ledger held. Only the block, or NULL. *plain says that the device's kernels reach it with no more ado. */
resource *place_block(uintptr_t address, const cupr_device *device, bool *plain);

static inline bool on_host(const place *found) {
  return found->kind != CUPR_MEMORY_DEVICE && found->kind != CUPR_MEMORY_MANAGED;
}
/* Whether it is in a block of ours on another GPU. */
static inline bool place_is_remote(const place *found, const cupr_device *device) {
  return found->block && found->kind == CUPR_MEMORY_DEVICE && found->device != device;
}
/* Lets the device's kernels reach such a place. */
CUresult place_open_remote(const place *found, cupr_device *device);
/* Asks the driver for the kind of a place that is not ours. */
CUresult place_identify(cupr_device *device, place *foreign);

/* Completes a place that places_find has seen, and checks that `bytes` from it lie in one piece of live memory.
 * `role` starts the message, as in "the copy's source". */
cupr_status place_check_range(cupr_device *device, place *found, size_t bytes, const char *role);

/* For pageable memory, asks the system whether the range is there at all. That takes microseconds. */
cupr_status place_check_readable(const place *found, size_t bytes, const char *role);

/* Sets the message for an address that can't be freed. */
void place_explain_bad_free(const void *memory);

#endif
