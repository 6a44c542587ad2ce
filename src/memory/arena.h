/* Arenas: long ranges of addresses, into which pieces of memory are mapped on need. Free neighbours then always merge,
 * and memory can be taken from between live blocks. Private to this folder. */
#ifndef MEMORY_ARENA_H
#define MEMORY_ARENA_H

#include "memory/pool.h"

/* Ledger not held. As pool_grow. */
CUresult arena_grow(pool *in, timeline *line, size_t bytes, bool thrifty, block **grown);
/* Ledger held. Cuts a block that is in no heap down to whole pieces, at most `most` bytes of them, and gives the rest
 * to `rest`. NULL if there are none. */
block *arena_cut_pieces(const pool *in, block *free_block, size_t most, heap *rest);
/* Ledger not held. Makes a hole of whole pieces whose work has finished. On failure `rest`, if given, gets them. */
CUresult arena_unmap(pool *in, block *part, heap *rest);

#endif
