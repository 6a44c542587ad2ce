#include "base/keep.h"

static hold *find(const keep *kept, const resource *wanted) {
  if (wanted->held_at < kept->count && kept->holds[wanted->held_at].resource == wanted)
    return &kept->holds[wanted->held_at];
  for (size_t i = 0; wanted->holds && i < kept->count; i++)
    if (kept->holds[i].resource == wanted) return &kept->holds[i];
  return nullptr;
}

static hold *append(keep *kept, resource *wanted) {
  if (kept->count == kept->capacity) {
    const size_t capacity = max_size(4, 2 * kept->capacity);
    hold *const grown = realloc(kept->holds, capacity * sizeof *grown);
    if (!grown) return nullptr;
    kept->holds = grown;
    kept->capacity = capacity;
  }
  if (!use_finished(wanted->inherited) && !uses_add(&kept->inherited, wanted->inherited)) return nullptr;
  wanted->holds++;
  kept->holds[kept->count] = (hold){wanted, nullptr};
  return &kept->holds[kept->count++];
}

hold *keep_add(keep *kept, resource *wanted) {
  hold *found = find(kept, wanted);
  if (found || (found = append(kept, wanted))) wanted->held_at = (uint32_t)(found - kept->holds);
  return found;
}

void keep_drop(keep *kept, use_set *uses) {
  ledger_lock();
  if (uses) uses_prune(uses);
  for (size_t i = 0; i < kept->count; i++) {
    resource *const held = kept->holds[i].resource;
    /* With no memory to note a use in, wait until it is over. */
    while (uses && !uses_add_all(&held->uses, uses)) {
      const use first = uses_of(uses)[0];
      ledger_unlock();
      const bool over = timeline_await(first) == CUDA_SUCCESS;
      ledger_lock();
      uses_prune(uses);
      if (!over) break;
    }
    held->holds--;
    if (!held->live) resource_let_go_unless_held(held);
  }
  uses_clear(&kept->inherited);
  ledger_unlock();
  free(kept->holds);
  *kept = (keep){};
}
