/* Allocating and freeing in stream order: what a stream tries, in turn, when the cache has nothing ready. */
#include "memory/cache.h"
#include "memory/place.h"
#include "stream/stream.h"

#include <string.h>

/* Takes memory that other work still uses, by waiting for that work: in the stream, or on the host if the CPU can
 * touch the memory. A wait that fails leaves its blocks out of reach, no more. */
static void *take_busy(cupr_stream *stream, const cache_request *request, bool on_host, bool all) {
  use_set blockers = {0};
  cache_blockers(request, stream->line, all, &blockers);
  for (uint32_t i = 0; i < blockers.count; i++) {
    const use blocker = uses_of(&blockers)[i];
    if (on_host)
      timeline_await(blocker);
    else
      stream_follow(stream, blocker);
  }
  const bool waited = blockers.count;
  uses_clear(&blockers);
  return waited ? cache_take_after_polling(request, stream->line, true) : NULL;
}

/* Growing comes before waiting, since a wait would tie streams together that the program meant to run side by side. */
SLOW_PATH static CUresult alloc_on_miss(cupr_stream *stream, const cache_request *request, bool on_host,
                                        void **memory) {
  timeline *const line = stream->line;
  if ((*memory = cache_take_after_polling(request, line, false))) return CUDA_SUCCESS;
  if (cache_backed_up(request, line) && (*memory = take_busy(stream, request, on_host, false))) return CUDA_SUCCESS;
  const CUresult result = cache_grow(request, line, memory);
  if (!out_of_memory(result)) return result;
  if ((*memory = cache_take_after_polling(request, line, true)) ||
      (*memory = take_busy(stream, request, on_host, false)) || (*memory = take_busy(stream, request, on_host, true)))
    return CUDA_SUCCESS;
  cache_trim(stream->device);
  return (*memory = cache_take(request, line)) ? CUDA_SUCCESS : cache_grow(request, line, memory);
}

HOT_PATH cupr_status cupr_alloc(cupr_stream *stream, size_t bytes, const cupr_memory_options *options, void **memory) {
  NEED_OUTPUT(memory);
  NEED_STREAM(stream);
  cache_request request;
  CUPR_TRY(cache_plan(stream->device, bytes, options, &request));
  if (!bytes || (*memory = cache_take(&request, stream->line))) return CUPR_OK;
  const CUresult result = alloc_on_miss(stream, &request, options && options->kind != CUPR_MEMORY_DEVICE, memory);
  return result ? cache_fail(&request, result) : CUPR_OK;
}

cupr_status cupr_alloc_array(cupr_stream *stream, size_t count, size_t element_bytes,
                             const cupr_memory_options *options, void *pointer) {
  NEED(pointer);
  void *memory = NULL;
  size_t bytes;
  const cupr_status status =
      __builtin_mul_overflow(count, element_bytes, &bytes)
          ? REFUSE("cannot allocate %zu elements of %zu bytes: the size overflows", count, element_bytes)
          : cupr_alloc(stream, bytes, options, &memory);
  memcpy(pointer, &memory, sizeof memory);
  return status;
}

/* Works on a lost device too, so that clean-up code stays quiet. */
HOT_PATH cupr_status cupr_free(cupr_stream *stream, const void *memory) {
  if (!memory) return CUPR_OK;
  if (process_barred()) return process_barred_release();
  if (!stream || (stream->thread && stream->thread != os_thread_id())) return stream_refuse(stream, __func__);
  return cache_free(stream->line, memory);
}

cupr_status cupr_memory_use(cupr_stream *stream, const void *memory) {
  NEED_STREAM(stream);
  place found = {.address = (uintptr_t)memory};
  places_find(&found, 1);
  if (found.dead) return REFUSE("cannot declare a use of %p: it has been freed", memory);
  if (!found.block) return CUPR_OK;
  ledger_lock();
  const use inherited = found.block->inherited;
  const bool noted = !found.block->live || uses_add(&found.block->uses, (use){stream->line, USE_OPEN_ENDED});
  ledger_unlock();
  return CHECK(noted ? stream_follow(stream, inherited) : RESULT_NO_HOST_MEMORY, "cannot declare a use of %p", memory);
}
