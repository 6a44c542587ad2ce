/* The cache's free memory: one pool for each device, kind and class of size. Private to this folder.
 *
 * A free block is in one of three sorts of heap, by what still uses it:
 *   idle       nothing: anyone may have it;
 *   a stream's only work on that stream, which may have it again at once (device memory only);
 *   waiting    several streams, or the CPU could touch it. */
#ifndef MEMORY_POOL_H
#define MEMORY_POOL_H

#include "memory/account.h"
#include "memory/heap.h"

typedef struct pool {
  struct account *account;
  unsigned granule_shift; /* block sizes are multiples of the granule */
  size_t piece;           /* the unit of mapping, if the pool grows by mapping into reserved addresses; else 0 */
  heap idle, waiting;
  heap holes;        /* reserved addresses with nothing mapped */
  heap **of_streams; /* by timeline serial; made on need */
  size_t stream_slots;
} pool;

struct account {
  cupr_device *device;
  cupr_memory_kind kind;
  pool small, large; /* kept apart, so that a small block that lives long never pins a large range */
  cupr_memory_stats stats;
  size_t live_bytes; /* of whole blocks */
};

/* The ledger is held for these, unless a comment says otherwise. */

static inline heap *pool_heap_of(const pool *in, const timeline *line) {
  return line && line->serial < in->stream_slots ? in->of_streams[line->serial] : nullptr;
}

/* Puts a block that is not live into the heap that its uses allow. If `line` already follows them all, it gets it. */
void pool_settle(pool *into, block *free_block, timeline *line);

/* Takes from its heap a block of exactly `bytes` that the stream may use at once. NULL if there is none. */
block *pool_take(pool *from, timeline *line, size_t bytes, bool thorough);

/* Cuts `bytes` from the bottom of a block that is in no heap, and gives the rest to `rest`. False without memory. */
bool pool_carve(block *whole, size_t bytes, heap *rest);

/* Settles busy blocks anew, by what is known now, and joins the stream's blocks to idle neighbours to reach `bytes`.
 * `line` may be NULL. Unless `thorough`, it passes over heaps that are not worth scanning. */
void pool_sweep(pool *in, timeline *line, size_t bytes, bool thorough);

/* Adds the uses that keep busy blocks from the stream: those of one block that would fit, or of all if `bytes` is 0. */
void pool_blockers(pool *in, const timeline *line, size_t bytes, use_set *blockers);

/* Bytes in busy blocks that the stream can't have. */
size_t pool_busy_bytes(const pool *in, const timeline *line);

/* Ledger not held. A new block from the driver, in no heap, whose last_use is a number on the stream. */
CUresult pool_grow(pool *in, timeline *line, size_t bytes, bool thrifty, block **grown);

/* Ledger not held. Gives idle memory back to the driver. */
CUresult pool_shrink(pool *in);

#endif
