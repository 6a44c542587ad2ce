#include "regions.h"

#include <string.h>

static size_t count_up_to(const region_list *list, uintptr_t address) {
  size_t low = 0, high = list->count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (list->items[middle].base <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

region *overlapping(const region_list *list, uintptr_t address, size_t bytes) {
  const size_t count = count_up_to(list, address + bytes - 1);
  region *const last = count ? &list->items[count - 1] : nullptr;
  return last && last->base + last->bytes > address ? last : nullptr;
}

CUresult insert(region_list *list, region added) {
  region *const grown = realloc(list->items, (list->count + 1) * sizeof *grown);
  REQUIRE(grown, CUDA_ERROR_OUT_OF_MEMORY);
  list->items = grown;
  const size_t at = count_up_to(list, added.base);
  memmove(grown + at + 1, grown + at, (list->count++ - at) * sizeof *grown);
  grown[at] = added;
  return CUDA_SUCCESS;
}

region erase(region_list *list, region *gone) {
  const region copy = *gone;
  memmove(gone, gone + 1, (size_t)(list->items + --list->count - gone) * sizeof *gone);
  return copy;
}

region *starting_at(const region_list *list, uintptr_t address, region_type type) {
  region *const found = overlapping(list, address, 1);
  return found && found->base == address && found->type == type ? found : nullptr;
}
