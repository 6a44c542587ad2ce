/* Segments, which come from the driver, and the blocks that they are cut into. The ledger guards both. */
#ifndef MEMORY_BLOCK_H
#define MEMORY_BLOCK_H

#include "base/keep.h"
#include "base/retired.h"

#include <cuprum/memory.h>

enum { MEMORY_KINDS = CUPR_MEMORY_PAGEABLE + 1, MIN_ALIGNMENT = 256 };

typedef struct block block;

/* How a range of memory was got, and so how it goes back. */
typedef enum backing_source {
  BACKING_DEVICE,     /* cuMemAlloc or cuMemAllocManaged */
  BACKING_RESERVED,   /* addresses only; pieces are mapped into them on need */
  BACKING_GROWABLE,   /* the same for one block, mapped from the bottom up */
  BACKING_POOL,       /* cuMemAllocFromPoolAsync */
  BACKING_IMPORTED,   /* another process's */
  BACKING_VARIABLE,   /* a module's */
  BACKING_HOST_ALLOC, /* cuMemHostAlloc */
  BACKING_PAGES,      /* our own pages, registered */
  BACKING_PLAIN       /* our own pages */
} backing_source;

typedef struct backing {
  cupr_device *device;
  backing_source source;
  uintptr_t base;
  size_t bytes;
} backing;

typedef struct segment {
  backing memory;
  cupr_memory_kind kind;
  cupr_memory_hint hint;
  bool hint_skipped, shareable;
  struct account *account;
  struct pool *pool; /* NULL for a dedicated block */
  block *first;
  retiree retiree;
  keep owner;           /* the module of a variable, or the pool of a pool's block */
  size_t most_bytes;    /* of a growable block */
  os_spinlock resizing; /* such a block's sizes stay put while it is held */
  uint16_t resizers;    /* how many of its holds are those of threads that are resizing it */

  /* Live blocks by the granule that they start in, and two levels of bits to find the nearest one below. */
  unsigned granule_shift;
  block **starting;
  uint64_t *start_bits, *word_bits;
} segment;

struct block {
  resource resource;
  segment *segment;
  uintptr_t start;
  size_t bytes;
  block *lower, *higher; /* neighbours in the segment */

  /* While live. */
  uintptr_t address; /* the user's: above `start` only for alignment */
  size_t requested;
  uint32_t loans; /* how many of its holds are exported tensors' */
  timeline *home; /* the stream that it was allocated on */

  /* While in a heap. */
  struct heap *heap;
  block *previous, *next;
  uint64_t last_use; /* on the heap's timeline */
};

/* Blocks are recycled and never freed, so a stale pointer to one still reads as a block that is not live. */
block *block_new(segment *owner, uintptr_t start, size_t bytes);
void block_recycle(block *spent);

/* Cuts the block after `bytes`, and returns the upper part; NULL without memory. Neither is in a heap. */
block *block_split(block *whole, size_t bytes);

/* Adds the next higher block to this one. Neither is in a heap. */
void block_absorb_higher(block *lower);

#endif
