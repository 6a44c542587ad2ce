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
  bool prompt; /* disposing of it never waits, so any collection may */
} retiree;

/* Ledger held. */
void retire(retiree *item);

/* A resource that is retired when it is let go of. It must be the first member of its owner. */
typedef struct retiring {
  resource resource;
  retiree retiree;
} retiring;

void retiring_init(retiring *self, cupr_device *device, CUresult (*dispose)(void *owner), bool prompt);

/* Whether a resource is a retiring one of the sort that this function disposes of. */
bool resource_is(const resource *any, CUresult (*dispose)(void *owner));

/* The user is done with it. */
void retiring_end(retiring *self);

/* Disposes of the device's retirees whose uses have finished; with `wait`, waits for those uses first. Either way
 * the driver may then wait for the GPU. Returns the first failure. */
CUresult retired_collect(cupr_device *device, bool wait);

/* The same without any waiting: only the prompt ones, unless none of our work is left on the GPU. */
void retired_collect_if_quiet(cupr_device *device);

/* Before a new driver allocation: the same, but all of them if many are waiting and no stream waits for a value. */
void retired_keep_few(cupr_device *device);

/* Only the prompt ones. */
void retired_collect_prompt(cupr_device *device);

#endif
