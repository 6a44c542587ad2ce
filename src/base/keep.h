/* What a graph or a capture keeps alive.
 *
 * A launch of a graph is a use of the graph alone, which costs the same for any size. When the graph lets go, its uses
 * pass to all that it kept. */
#ifndef BASE_KEEP_H
#define BASE_KEEP_H

#include "base/uses.h"

typedef struct hold {
  resource *resource;
  void *note; /* the keeper's own */
} hold;

/* The zero keep is empty. */
typedef struct keep {
  hold *holds;
  size_t count, capacity;
  use_set inherited; /* what its blocks inherited, which a launch must wait for */
  bool host_calls, outside_waits;
  label kernels;
} keep;

/* Ledger held. The one hold on a resource, added if need be; valid until the next is added. NULL without memory. */
hold *keep_add(keep *kept, resource *wanted);

/* Ledger not held. `uses`, which may be NULL, is guarded by the ledger. Leaves the keep empty. */
void keep_drop(keep *kept, use_set *uses);

#endif
