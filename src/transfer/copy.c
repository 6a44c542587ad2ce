/* Choosing a copy's road by the kinds of memory at its two ends. */
#include "memory/peers.h"
#include "stream/capture.h"
#include "transfer/staging.h"
#include "transfer/transfer.h"

#include <cuprum/transfer.h>

#include <string.h>

constexpr size_t SMALLEST_DETOUR = 48 * KIB;
constexpr size_t LARGEST_DETOUR = 64 * MIB;

cupr_status refuse_pageable_in_graph(cupr_status status) {
  return FAIL(status, "pageable memory can't be copied or filled by a graph, which would come back to it at every "
                      "launch. Use pinned memory");
}

cupr_status copy_check(cupr_device *device, place *to, place *from, size_t bytes) {
  CUPR_TRY(place_check_range(device, to, bytes, "the copy's destination"));
  CUPR_TRY(place_check_range(device, from, bytes, "the copy's source"));
  if (to->address != from->address && ranges_meet(to->address, from->address, bytes))
    return REFUSE("cannot copy %zu bytes from %p to %p: the ranges overlap", bytes, (void *)from->address,
                  (void *)to->address);
  if (!copy_worth_probing(to, from, bytes)) return CUPR_OK;
  CUPR_TRY(place_check_readable(to, bytes, "the copy's destination"));
  return place_check_readable(from, bytes, "the copy's source");
}

CUresult copy_build(const place *to, const place *from, size_t bytes, work_taker *take, void *taker) {
  resource *const touched[2] = {to->block, from->block};
  work item = {WORK_COPY, 2, touched, .copy = {.to = to->address, .from = from->address, .bytes = bytes}};
  if (copy_crosses_gpus(to, from)) {
    peers_connect(to->device, from->device);
    item.copy.route = ROUTE_PEER;
    item.copy.to_context = to->device->context;
    item.copy.from_context = from->device->context;
  }
  return take(taker, &item);
}

HOT_PATH static CUresult submit_copy(void *stream, const work *item) { return submit(stream, item, nullptr); }

static CUresult queue_copy(cupr_stream *stream, const place *to, const place *from, size_t bytes) {
  return copy_build(to, from, bytes, submit_copy, stream);
}

/* Between two pinned ranges the driver would wait for the stream and copy on the CPU. Going by way of the GPU is
 * asynchronous, as promised, and faster than one core; but for a few bytes with nothing to wait for. */
SLOW_PATH static cupr_status copy_by_detour(cupr_stream *stream, place to, place from, size_t bytes) {
  if (bytes < SMALLEST_DETOUR && to.block && from.block && !stream->line->unsent && stream_idle(stream))
    return memcpy((void *)to.address, (const void *)from.address, bytes), CUPR_OK;
  void *scratch;
  if (QUIETLY(cupr_alloc(stream, min_size(bytes, LARGEST_DETOUR), nullptr, &scratch)))
    return CHECK(queue_copy(stream, &to, &from, bytes), "cannot copy between pinned blocks");
  place middle = {.address = (uintptr_t)scratch};
  places_find(&middle, 1);
  CUresult result = CUDA_SUCCESS;
  for (size_t part; bytes && !result; bytes -= part, to.address += part, from.address += part) {
    part = min_size(bytes, LARGEST_DETOUR);
    if (!(result = queue_copy(stream, &middle, &from, part))) result = queue_copy(stream, &to, &middle, part);
  }
  cupr_free(stream, scratch);
  return CHECK(result, "cannot copy between pinned blocks");
}

SLOW_PATH static cupr_status copy_on_host(cupr_stream *stream, const place *to, const place *from, size_t bytes) {
  CUPR_TRY(CHECK(stream_drain(stream), "cannot copy %zu bytes", bytes));
  host_copy((void *)to->address, (const void *)from->address, bytes);
  return CUPR_OK;
}

static CUresult copy_pageable(cupr_stream *stream, const place *to, const place *from, size_t bytes, bool stage) {
  const bool upload = on_host(from);
  const work whole = {WORK_COPY, 1, upload ? &to->block : &from->block,
                      .copy = {to->address, from->address, bytes, .route = upload ? ROUTE_UPLOAD : ROUTE_DOWNLOAD}};
  CUresult result = upload ? stream_await_host_calls(stream) : CUDA_SUCCESS; /* the driver does not */
  if (result || (stage && staged_copy(stream, &whole, nullptr, &result))) return result;
  if (to->partly_registered || from->partly_registered) return bounced_copy(stream, &whole, nullptr);
  result = submit(stream, &whole, nullptr);
  /* On return the driver has finished with a source, but only may have with a destination. */
  return result || upload ? result : stream_drain(stream);
}

static bool is_our_gpu_memory(const place *end, size_t bytes) {
  return end->block && !on_host(end) && bytes <= end->end - end->address;
}

static bool is_unknown(const place *end) { return end->address && !end->block && !end->dead; }

/* A copy that staging would not speed up goes to the driver whatever its other end is, so asking what that is would
 * only add a tenth to its time. False if the driver refuses it: the long way then finds out why. */
static bool copy_unseen(cupr_stream *stream, place *to, const place *from, size_t bytes, CUresult *result) {
  const bool upload = to->block;
  if ((upload && timeline_behind_host_call(stream->line)) || queue_copy(stream, to, from, bytes)) return false;
  *result = upload ? CUDA_SUCCESS : stream_query(stream);
  if (*result == CUDA_ERROR_NOT_READY && !(*result = place_identify(stream->device, to)) &&
      to->kind == CUPR_MEMORY_PAGEABLE)
    *result = stream_drain(stream);
  return true;
}

HOT_PATH cupr_status cupr_copy(cupr_stream *stream, void *to, const void *from, size_t bytes) {
  NEED_STREAM(stream);
  if (!bytes) return CUPR_OK;
  place ends[2] = {{.address = (uintptr_t)to}, {.address = (uintptr_t)from}};
  place *const target = &ends[0], *const source = &ends[1];
  places_find(ends, COUNT_OF(ends));
  const bool upload = is_our_gpu_memory(target, bytes) && is_unknown(source),
             download = is_our_gpu_memory(source, bytes) && is_unknown(target);
  const bool driver_first = (upload || download) && !staging_pays(bytes, upload);
  CUresult result;
  const bool capturing = stream_capturing(stream);
  if (driver_first && !capturing && copy_unseen(stream, target, source, bytes, &result))
    return CHECK(result, "cannot copy %zu bytes", bytes);

  CUPR_TRY(copy_check(stream->device, target, source, bytes));
  if (to == from) return CUPR_OK;
  const bool pageable = target->kind == CUPR_MEMORY_PAGEABLE || source->kind == CUPR_MEMORY_PAGEABLE;
  if (pageable && capturing) return refuse_pageable_in_graph(CUPR_ERR_CAPTURE);
  if (on_host(target) && on_host(source) && !capturing)
    return pageable ? copy_on_host(stream, target, source, bytes) : copy_by_detour(stream, *target, *source, bytes);
  const bool stage = pageable && (((upload || download) && !driver_first) || target->partly_registered ||
                                  source->partly_registered || staging_pays(bytes, on_host(source)));
  result = pageable ? copy_pageable(stream, target, source, bytes, stage) : queue_copy(stream, target, source, bytes);
  return CHECK(result, "cannot copy %zu bytes from %s to %s memory", bytes, kind_name(source->kind),
               kind_name(target->kind));
}
