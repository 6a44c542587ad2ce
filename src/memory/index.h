/* From any address to its segment and its live block, in time that does not grow with the number of blocks.
 * The ledger is held for all of it. */
#ifndef MEMORY_INDEX_H
#define MEMORY_INDEX_H

#include "memory/block.h"

/* A segment with one free block, whose pieces may start every 2^granule_shift bytes. NULL without memory. */
segment *index_add_segment(const backing *memory, struct account *owner, struct pool *in, unsigned granule_shift);

/* Forgets and frees a segment that is one block again, which is in no heap. Returns its memory. */
backing index_drop_segment(segment *spent);

void index_add_block(block *live);
void index_remove_block(const block *live);

segment *index_segment(uintptr_t address);

/* By rising address; NULL past the last. */
segment *index_nth_segment(size_t nth);

/* Whether the address was in one of the last segments that were dropped, and not since forgotten. */
bool index_was_ours(uintptr_t address);
void index_forget(uintptr_t address);

/* The live block whose requested bytes hold the address, or end at it. *in gets index_segment. */
block *index_block(uintptr_t address, const segment **in);
/* The live block that the user was given as this pointer, or NULL. */
block *index_block_given_as(const void *memory);

#endif
