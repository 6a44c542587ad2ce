/* Things that the user has let go of, waiting to go back to the driver.
 *
 * Freeing memory and unloading a module make the driver wait for the whole GPU, which a destroy must not do. So they
 * happen later, in a call that waits anyway, and only once the thing's own uses have finished. */
#ifndef BASE_RETIRED_H
#define BASE_RETIRED_H

#include "base/uses.h"

typedef struct retiree {
  struct retiree *next;
  cupr_device *device;
  resource *resource;
  CUresult (*dispose)(void *owner); /* runs with no lock held, and frees this struct too */
  void *owner;
} retiree;

/* Ledger held. */
void retire(retiree *item);

/* Disposes of the device's retirees whose uses have finished; with `wait`, waits for those uses first. Either way
 * the driver may then wait for the GPU. Returns the first failure. */
CUresult retired_collect(cupr_device *device, bool wait);

/* The same, but only if none of our work is left on the GPU for the driver to wait for. */
void retired_collect_if_quiet(cupr_device *device);

#endif
