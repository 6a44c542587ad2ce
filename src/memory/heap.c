#include "memory/heap.h"

enum {
  LOWEST_LEVEL = 8,
  QUICK_LOOKS = 4,
  CREDIT_FOR_A_MISS = 2048, /* blocks: scanning them takes about as long as the driver allocation that it may save */
};

static unsigned bin_of(size_t bytes) {
  const unsigned top = 63 - (unsigned)__builtin_clzll(bytes);
  return (top - LOWEST_LEVEL) * HEAP_STEPS + (unsigned)(bytes >> (top - HEAP_STEP_BITS)) % HEAP_STEPS;
}

/* The head of the first bin from `bin` up that has one. */
static block *first_from(const heap *in, unsigned bin) {
  unsigned level = bin / HEAP_STEPS;
  if (level >= HEAP_LEVELS) return nullptr;
  unsigned steps = in->step_bits[level] & (~0U << bin % HEAP_STEPS);
  if (!steps) {
    const uint64_t levels = in->level_bits & (~1ULL << level);
    if (!levels) return nullptr;
    level = (unsigned)__builtin_ctzll(levels);
    steps = in->step_bits[level];
  }
  return in->bins[level * HEAP_STEPS + (unsigned)__builtin_ctz(steps)];
}

void heap_remove(block *free_block) {
  heap *const from = free_block->heap;
  if (free_block->next) free_block->next->previous = free_block->previous;
  if (free_block->previous) {
    free_block->previous->next = free_block->next;
  } else {
    const unsigned bin = bin_of(free_block->bytes), level = bin / HEAP_STEPS;
    if (!(from->bins[bin] = free_block->next) && !(from->step_bits[level] &= (uint16_t)~(1U << bin % HEAP_STEPS)))
      from->level_bits &= ~(1ULL << level);
  }
  from->bytes -= free_block->bytes;
  from->count--;
  free_block->heap = nullptr;
}

block *heap_insert(heap *into, block *free_block) {
  if (!into->keeps_apart && free_block->higher && free_block->higher->heap == into) {
    heap_remove(free_block->higher);
    block_absorb_higher(free_block);
  }
  if (!into->keeps_apart && free_block->lower && free_block->lower->heap == into) {
    free_block = free_block->lower;
    heap_remove(free_block);
    block_absorb_higher(free_block);
  }
  const unsigned bin = bin_of(free_block->bytes);
  free_block->heap = into;
  free_block->previous = nullptr;
  if ((free_block->next = into->bins[bin])) free_block->next->previous = free_block;
  into->bins[bin] = free_block;
  into->step_bits[bin / HEAP_STEPS] |= (uint16_t)(1U << bin % HEAP_STEPS);
  into->level_bits |= 1ULL << bin / HEAP_STEPS;
  into->bytes += free_block->bytes;
  into->count++;
  into->credit++;
  return free_block;
}

block *heap_find(const heap *from, size_t bytes, bool thorough) {
  const unsigned bin = bin_of(bytes);
  size_t looks = thorough ? CREDIT_FOR_A_MISS : QUICK_LOOKS;
  for (block *each = from->bins[bin]; each && looks--; each = each->next)
    if (each->bytes >= bytes) return each;
  return first_from(from, bin + 1);
}

block *heap_next(const heap *in, const block *after) {
  if (after && after->next) return after->next;
  return first_from(in, after ? bin_of(after->bytes) + 1 : 0);
}

block *heap_take_all(heap *from) {
  block *list = nullptr;
  for (block *each; (each = first_from(from, 0)); list = each) {
    heap_remove(each);
    each->next = list;
  }
  return list;
}

bool heap_worth_scanning(heap *in) {
  in->credit += CREDIT_FOR_A_MISS;
  if (in->credit < 2 * in->count) return false; /* a pass puts the blocks back, which earns half of this again */
  in->credit = 0;
  return true;
}
