/* Sets of uses, and the resources that carry them. The ledger guards all of it. */
#ifndef BASE_USES_H
#define BASE_USES_H

#include "base/timeline.h"

enum { INLINE_USES = 2 };

/* The number of a use that lasts until its resource is freed, because we can't see the work that it stands for. */
#define USE_OPEN_ENDED UINT64_MAX

/* The latest use on each timeline. The zero set is empty. */
typedef struct use_set {
  uint32_t count, capacity; /* a capacity of 0 means the inline array */
  union {
    use few[INLINE_USES];
    use *many;
  };
} use_set;

static inline use *uses_of(use_set *set) { return set->capacity ? set->many : set->few; }

bool uses_append(use_set *set, use point);

/* False without memory. */
static inline bool uses_add(use_set *set, use point) {
  use *const uses = uses_of(set);
  for (uint32_t i = 0; i < set->count; i++)
    if (uses[i].timeline == point.timeline) {
      if (uses[i].number < point.number) uses[i].number = point.number;
      return true;
    }
  return uses_append(set, point);
}

bool uses_add_all(use_set *set, use_set *more);

/* Ends the open-ended uses here and now. */
void uses_close(use_set *set);

/* Drops the uses that have finished. */
void uses_prune(use_set *set);

static inline void uses_clear(use_set *set) {
  if (set->capacity) free(set->many);
  set->count = set->capacity = 0;
}

/* Ledger not held: the set is the caller's own. Waits on the host for each use, and returns the first failure. */
CUresult uses_await(use_set *set);
/* The same, but only finds out what it can without waiting. */
void uses_poll(use_set *set);

/* Something that queued work keeps alive: a block, a module, an event, a graph, or a host call's data. */
typedef struct resource {
  use_set uses;
  use inherited;  /* what a reused block's last owner left unfinished; other streams wait for it before their first use
                   */
  uint32_t holds; /* by graphs and captures */
  uint32_t held_at;                      /* a hint: its index in the keep that saw it last */
  void (*let_go)(struct resource *self); /* called once it is neither live nor held; the ledger is held */
  bool live;                             /* the user has not freed it */
} resource;

/* For a resource that is no longer live, after that or its holds have changed. */
static inline void resource_let_go_unless_held(resource *freed) {
  if (!freed->holds) freed->let_go(freed);
}

#endif
