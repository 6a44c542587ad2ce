/* Rings of pinned memory that pageable copies pass through. A ring serves one copy at a time, and holds unfinished
 * DMA of one stream only, so no copy ever waits for another stream. */
#ifndef TRANSFER_RING_H
#define TRANSFER_RING_H

#include "memory/block.h"

enum { RING_CELLS = 128, MAX_SLOTS = 16 };

typedef struct ring {
  atomic_bool leased;            /* the rest is the lessee's */
  backing memory;                /* no bytes until first needed */
  use last;                      /* the latest DMA */
  uint64_t cell_use[RING_CELLS]; /* for each equal part, its latest DMA, on the timeline of `last` */
  size_t next_cell;

  /* For this lease, the ring is a round of equal slots. */
  size_t slots, first_slot, slot_cells;
} ring;

/* A ring whose slots hold `slot_bytes`, for a copy of `bytes`. NULL if all are busy, or there is no pinned memory. */
ring *ring_lease(timeline *line, size_t bytes, size_t slot_bytes);
void ring_return(ring *leased);

/* Chunks count up from 0 in each lease, and go round the slots. */
char *ring_slot(const ring *leased, size_t chunk);

/* The DMA that must finish before the CPU touches the chunk's slot. */
use ring_slot_use(const ring *leased, size_t chunk);
void ring_note_use(ring *leased, size_t chunk, use dma);

#endif
