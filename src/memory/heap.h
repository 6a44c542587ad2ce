/* A set of free blocks, binned by size so that every operation takes constant time. It makes no driver call. */
#ifndef MEMORY_HEAP_H
#define MEMORY_HEAP_H

#include "memory/block.h"

/* Each power of two from 2^8 bytes to 2^47 is a level of 16 bins. */
enum { HEAP_LEVELS = 40, HEAP_STEP_BITS = 4, HEAP_STEPS = 1 << HEAP_STEP_BITS };
#define HEAP_MAX_BYTES ((size_t)1 << 46)

typedef struct heap {
  timeline *timeline; /* if set, each block's last_use is a number on it */
  bool keeps_apart;   /* neighbours do not merge, because each has uses of its own */
  size_t bytes, count;
  size_t credit; /* see heap_worth_scanning */
  uint64_t level_bits;
  uint16_t step_bits[HEAP_LEVELS];
  block *bins[HEAP_LEVELS * HEAP_STEPS];
} heap;

/* Merges the block with neighbours of the same heap, and returns the result. */
block *heap_insert(heap *into, block *free_block);
void heap_remove(block *free_block);

/* A small block among those of at least `bytes`, or NULL. It can overlook a few that are less than a step too large,
 * unless `thorough`. */
block *heap_find(const heap *from, size_t bytes, bool thorough);

/* Empties the heap into a list, linked by `next`. */
block *heap_take_all(heap *from);

/* Walks the blocks, by rising bin. Start with NULL. */
block *heap_next(const heap *in, const block *after);

/* Whether a cache miss can pay for a pass over all the blocks. Inserts and misses earn the credit that a pass
 * spends, so an allocation's average time does not grow with the heap. */
bool heap_worth_scanning(heap *in);

#endif
