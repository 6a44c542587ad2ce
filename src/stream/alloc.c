/* Allocating and freeing in stream order: what a stream tries, in turn, when the cache has nothing ready. */
#include "stream/alloc.h"

#include "memory/dedicated.h"
#include "memory/place.h"
#include "memory/texture.h"

#include <stdckdint.h>
#include <string.h>

/* Takes memory that other work still uses, by waiting for that work: in the stream, or on the host if the CPU can
 * touch the memory. A wait that fails leaves its blocks out of reach, no more. */
static void *take_busy(cupr_stream *stream, const cache_request *request, bool on_host, bool all) {
  use_set blockers = {};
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
  return waited ? cache_take_after_polling(request, stream->line, true) : nullptr;
}

/* The last resorts. `line` is NULL for a request that can take only idle memory. */
static CUresult grow_after_trim(cache_request *request, timeline *line, void **memory) {
  cache_trim(request->device);
  if ((*memory = cache_take(request, line))) return CUDA_SUCCESS;
  const CUresult result = cache_grow(request, line, false, memory);
  return out_of_memory(result) && cache_switch_pool(request) && (*memory = cache_take(request, line)) ? CUDA_SUCCESS
                                                                                                      : result;
}

/* Growing comes before waiting, since a wait would tie streams together that the program meant to run side by side. */
SLOW_PATH static CUresult alloc_on_miss(cupr_stream *stream, cache_request *request, bool on_host, void **memory) {
  timeline *const line = stream->line;
  if ((*memory = cache_take_after_polling(request, line, false))) return CUDA_SUCCESS;
  const bool thrifty = !on_host && cache_outgrown(request, line);
  if (thrifty &&
      ((*memory = take_busy(stream, request, false, false)) || (*memory = take_busy(stream, request, false, true))))
    return CUDA_SUCCESS;
  if (thrifty) retired_collect_prompt(request->device);
  const CUresult result = cache_grow(request, line, thrifty, memory);
  if (!out_of_memory(result)) return result;
  if ((*memory = cache_take_after_polling(request, line, true)) ||
      (*memory = take_busy(stream, request, on_host, false)) || (*memory = take_busy(stream, request, on_host, true)))
    return CUDA_SUCCESS;
  return grow_after_trim(request, line, memory);
}

CUresult alloc_join_capture(capture *open, const cupr_stream *stream, void **memory) {
  place born = {.address = (uintptr_t)*memory};
  places_find(&born, 1);
  const CUresult result = capture_adopt(open, stream, born.block);
  if (!result) return CUDA_SUCCESS;
  cache_free(nullptr, *memory, nullptr);
  *memory = nullptr;
  return result;
}

/* A capture can't wait for work outside it, so it gets idle blocks, or its own. */
SLOW_PATH static CUresult alloc_in_capture(capture *open, const cupr_stream *stream, cache_request *request,
                                           bool on_host, void **memory) {
  if (request->pool && !on_host && (*memory = capture_reuse(open, stream, request))) return CUDA_SUCCESS;
  CUresult result = request->pool ? CUDA_SUCCESS : dedicated_alloc(request, nullptr, memory);
  if (request->pool && !(*memory = cache_take(request, nullptr)) &&
      !(*memory = cache_take_after_polling(request, nullptr, false)) &&
      out_of_memory(result = cache_grow(request, nullptr, false, memory)))
    result = grow_after_trim(request, nullptr, memory);
  return result ? result : alloc_join_capture(open, stream, memory);
}

HOT_PATH cupr_status cupr_alloc(cupr_stream *stream, size_t bytes, const cupr_memory_options *options, void **memory) {
  NEED_OUTPUT(memory);
  NEED_STREAM(stream);
  cache_request request;
  CUPR_TRY(cache_plan(stream->device, bytes, options, &request));
  if (!bytes) return CUPR_OK;
  const bool on_host = options && options->kind != CUPR_MEMORY_DEVICE;
  capture *open;
  CUresult result = capture_of(stream, &open);
  if (open)
    result = alloc_in_capture(open, stream, &request, on_host, memory);
  else if (!result && !request.pool)
    result = dedicated_alloc(&request, stream->line, memory);
  else if (!result && !(*memory = cache_take(&request, stream->line)))
    result = alloc_on_miss(stream, &request, on_host, memory);
  return result ? cache_fail(&request, result) : CUPR_OK;
}

cupr_status cupr_alloc_array(cupr_stream *stream, size_t count, size_t element_bytes,
                             const cupr_memory_options *options, void *pointer) {
  NEED(pointer);
  void *memory = nullptr;
  size_t bytes;
  const cupr_status status =
      ckd_mul(&bytes, count, element_bytes)
          ? REFUSE("cannot allocate %zu elements of %zu bytes: the size overflows", count, element_bytes)
          : cupr_alloc(stream, bytes, options, &memory);
  memcpy(pointer, &memory, sizeof memory);
  return status;
}

/* The free is a captured use, so the graph keeps the block. */
SLOW_PATH static cupr_status free_in_capture(capture *open, const cupr_stream *stream, const void *memory) {
  place found = {.address = (uintptr_t)memory};
  places_find(&found, 1);
  if (found.block && found.address == found.base)
    CUPR_TRY(CHECK(capture_touch(open, stream, found.block), "cannot free %p", memory));
  return cache_free(found.block && capture_allocated(open, found.block) ? nullptr : stream->line, memory, nullptr);
}

/* Works on a lost device too, so that clean-up code stays quiet. */
HOT_PATH cupr_status cupr_free(cupr_stream *stream, const void *memory) {
  if (!memory) return CUPR_OK;
  if (process_barred()) return process_barred_release();
  if (!stream || (stream->thread && stream->thread != os_thread_id())) return stream_refuse(stream, __func__);
  capture *open;
  capture_of(stream, &open);
  if (open) return free_in_capture(open, stream, memory);
  block *pooled = nullptr;
  CUPR_TRY(cache_free(stream->line, memory, &pooled));
  if (pooled) driver_pool_free(stream, pooled);
  return CUPR_OK;
}

/* Declares that all of the stream's work may use the resource, until that is freed. */
static CUresult stream_use(cupr_stream *stream, resource *used) {
  capture *open;
  const CUresult result = capture_of(stream, &open);
  if (result || open) return result ? result : capture_touch(open, stream, used);
  ledger_lock();
  const use inherited = used->inherited;
  const bool noted = !used->live || uses_add(&used->uses, (use){stream->line, USE_OPEN_ENDED});
  ledger_unlock();
  return noted ? stream_follow(stream, inherited) : RESULT_NO_HOST_MEMORY;
}

cupr_status cupr_memory_use(cupr_stream *stream, const void *memory) {
  NEED_STREAM(stream);
  place found = {.address = (uintptr_t)memory};
  places_find(&found, 1);
  if (found.dead) return REFUSE("cannot declare a use of %p: it has been freed", memory);
  if (!found.block) return CUPR_OK;
  if (place_is_remote(&found, stream->device)) place_open_remote(&found, stream->device);
  return CHECK(stream_use(stream, found.block), "cannot declare a use of %p", memory);
}

cupr_status cupr_texture_use(cupr_stream *stream, cupr_texture *texture) {
  NEED_STREAM(stream);
  bool live;
  if (!texture_at(texture, &live) || !live)
    return REFUSE("cannot declare a use of %p: it is not a live texture", (void *)texture);
  return CHECK(stream_use(stream, &texture->life.resource), "cannot declare a use of a texture");
}
