/* The allocator, as the rest of the library sees it. No lock may be held. */
#ifndef MEMORY_CACHE_H
#define MEMORY_CACHE_H

#include "memory/block.h"

typedef struct cache_request {
  cupr_device *device;
  struct account *account;
  size_t requested, alignment;
  size_t bytes;      /* of the block: rounded up, with room to align */
  struct pool *pool; /* NULL for a block that is never cached */
  cupr_memory_hint hint;
  bool write_combined, shareable;
  resource *owner;   /* what a dedicated block keeps */
  size_t most_bytes; /* of a growable one */
} cache_request;

/* Checks a user's request, which is not for zero bytes. */
cupr_status cache_plan(cupr_device *device, size_t bytes, const cupr_memory_options *options, cache_request *request);

/* Points a small request at the large blocks, which is wasteful but better than failing. False if it is large. */
bool cache_switch_pool(cache_request *request);

/* Words a failed request. */
cupr_status cache_fail(const cache_request *request, CUresult result);

/* From what is cached and known to be ready. No driver call. NULL if there is nothing. Here and below, a request with
 * no timeline gets only idle memory. */
void *cache_take(const cache_request *request, timeline *line);

/* The same after asking how far the streams have got. `thorough` spares no effort. */
void *cache_take_after_polling(const cache_request *request, timeline *line, bool thorough);

/* From new memory; or, if `thrifty`, as far as may be from free pieces that are too scattered to serve where they are.
 */
CUresult cache_grow(const cache_request *request, timeline *line, bool thrifty, void **memory);

/* Ledger held. Makes a block live. */
void *cache_hand_out(const cache_request *request, block *given, timeline *line);

/* Whether the cache holds so much that a stream should sooner wait for busy blocks than make it hold more. */
bool cache_outgrown(const cache_request *request, const timeline *line);
/* The uses that keep cached memory from the stream: those of one block that would do, or of `all` blocks. */
void cache_blockers(const cache_request *request, const timeline *line, bool all, use_set *blockers);

/* Ledger held. Hands a block out again that was freed while a capture holds it, if its size suits. Else NULL. */
void *cache_reuse(const cache_request *request, resource *held);

/* A driver pool's block that the stream could give back in order is left to the caller, in *pooled, unless that is
 * NULL. */
cupr_status cache_free(timeline *line, const void *memory, block **pooled);

/* Waits for the cached and retired memory of every kind, and gives it back. */
CUresult cache_trim(cupr_device *device);

static inline bool out_of_memory(CUresult result) {
  return result == CUDA_ERROR_OUT_OF_MEMORY || result == RESULT_NO_HOST_MEMORY || result == RESULT_PAST_LIMIT;
}

/* Only the memory whose work has finished. It sends no held work, so a submit lock may be held. */
CUresult cache_trim_idle(cupr_device *device);

/* WITH_ROOM(device, call) yields the call's CUresult. If that is out of memory, it trims and calls once more. */
#define WITH_ROOM(device, call) WITH_ROOM_BY(cache_trim, device, call)
#define WITH_IDLE_ROOM(device, call) WITH_ROOM_BY(cache_trim_idle, device, call)
#define WITH_ROOM_BY(trim, device, call)                                                                               \
  __extension__({                                                                                                      \
    CUresult attempted;                                                                                                \
    bool trimmed = false;                                                                                              \
    while (out_of_memory(attempted = (call)) && !trimmed) trimmed = (trim(device), true);                              \
    attempted;                                                                                                         \
  })

#endif
