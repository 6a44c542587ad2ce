#include "base/uses.h"

#include <string.h>

SLOW_PATH static bool make_room(use_set *full) {
  const uint32_t capacity = full->count;
  uses_prune(full);
  if (full->count < capacity) return true;
  use *const grown = malloc(sizeof *grown * 2 * capacity);
  if (!grown) return false;
  memcpy(grown, uses_of(full), capacity * sizeof *grown);
  if (full->capacity) free(full->many);
  full->many = grown;
  full->capacity = 2 * capacity;
  return true;
}

bool uses_append(use_set *set, use point) {
  if (set->count == (set->capacity ? set->capacity : INLINE_USES) && !make_room(set)) return false;
  uses_of(set)[set->count++] = point;
  return true;
}

bool uses_add_all(use_set *set, use_set *more) {
  for (uint32_t i = 0; i < more->count; i++)
    if (!uses_add(set, uses_of(more)[i])) return false;
  return true;
}

void uses_close(use_set *set) {
  use *const uses = uses_of(set);
  for (uint32_t i = 0; i < set->count; i++)
    if (uses[i].number == USE_OPEN_ENDED) uses[i] = timeline_now(uses[i].timeline);
}

void uses_prune(use_set *set) {
  use *const uses = uses_of(set);
  for (uint32_t i = set->count; i-- > 0;)
    if (use_finished(uses[i])) uses[i] = uses[--set->count];
}

CUresult uses_await(use_set *set) {
  CUresult first = CUDA_SUCCESS;
  for (uint32_t i = 0; i < set->count; i++) {
    const CUresult result = timeline_await(uses_of(set)[i]);
    if (!first) first = result;
  }
  return first;
}

void uses_poll(use_set *set) {
  for (uint32_t i = 0; i < set->count; i++) timeline_poll(uses_of(set)[i].timeline, false);
}
