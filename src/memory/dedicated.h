/* Blocks that are a whole driver allocation each, and are never cached. No lock may be held. */
#ifndef MEMORY_DEDICATED_H
#define MEMORY_DEDICATED_H

#include "memory/cache.h"

/* `home` is the stream that asked, or NULL. */
CUresult dedicated_alloc(const cache_request *request, timeline *home, void **memory);

/* Makes a block of memory that has been got by other means, and of which `held` bytes have been charged to the
 * request's account. It is ready after `ready`. On failure the memory goes back, and the charge too. */
CUresult dedicated_adopt(const cache_request *request, const backing *got, size_t held, use ready, void **memory);

/* The same for memory that is not ours, and is in no GPU's figures. The block is all of it from `offset` on. It keeps
 * `owner`, which may be NULL. */
CUresult dedicated_stand_in(const backing *memory, cupr_memory_kind kind, size_t offset, resource *owner);
/* Frees one that the user can't. */
void dedicated_end_stand_in(const void *memory);

/* Forgets a block that has been freed, and gives the caller its memory. */
backing dedicated_drop(block *freed);

#endif
