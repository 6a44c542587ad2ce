#include "stream/stream.h"

#include "stream/capture.h"

SLOW_PATH cupr_status stream_refuse(const cupr_stream *stream, const char *caller) {
  if (!stream) return REFUSE("%s: `stream` is NULL. For the legacy default stream, use cupr_stream_borrow", caller);
  CUPR_TRY(CHECK(device_barred(stream->device), "%s on GPU %d", caller, stream->device->ordinal));
  return REFUSE("%s: this wraps another thread's per-thread stream. Borrow CU_STREAM_PER_THREAD in each thread",
                caller);
}

static CUresult wrap(const cupr_stream *model, bool blocking, cupr_stream **stream) {
  cupr_stream *const made = malloc(sizeof *made);
  if (!made) return RESULT_NO_HOST_MEMORY;
  static _Atomic uint64_t last_serial;
  *made = *model;
  made->serial = ++last_serial;
  if (!(made->line = timeline_open(made->device, made->handle, made->borrowed, blocking))) {
    free(made);
    return RESULT_NO_HOST_MEMORY;
  }
  *stream = made;
  return CUDA_SUCCESS;
}

static CUresult create(cupr_device *device, const cupr_stream_options *options, cupr_stream **stream) {
  cupr_stream model = {.device = device, .priority = options->priority};
  int number;
  CUresult result = driver_priority(&model.priority, &number);
  if (!result)
    result = cu.cuStreamCreateWithPriority(&model.handle, options->blocking ? 0 : CU_STREAM_NON_BLOCKING, number);
  if (!result && (result = wrap(&model, options->blocking, stream))) cu.cuStreamDestroy_v2(model.handle);
  return result;
}

cupr_status cupr_stream_create(cupr_device *device, const cupr_stream_options *options, cupr_stream **stream) {
  NEED_OUTPUT(stream);
  NEED(device);
  TAKE_OPTIONS(options);
  return CHECK(WITH_ROOM(device, ON_DEVICE(device, create(device, options, stream))),
               "cannot create a stream on GPU %d", device->ordinal);
}

/* Some drivers refuse these questions about a stream that is capturing; it is then taken on trust. */
static CUresult borrow(cupr_device *device, CUstream handle, cupr_stream **stream) {
  cupr_stream model = {.device = device, .handle = handle, .borrowed = true};
  if (handle == CU_STREAM_PER_THREAD) model.thread = os_thread_id();
  unsigned flags = 0;
  if (!driver_capturing(handle)) {
    CUcontext context = device->context;
    int least = 0, greatest = 0, priority = 0;
    CUresult result = cu.cuStreamGetCtx ? cu.cuStreamGetCtx(handle, &context) : CUDA_SUCCESS;
    if (!result && context != device->context) result = CUDA_ERROR_INVALID_HANDLE;
    if (!result) result = cu.cuStreamGetFlags(handle, &flags);
    if (!result) result = cu.cuCtxGetStreamPriorityRange(&least, &greatest);
    if (result || (result = cu.cuStreamGetPriority(handle, &priority))) return result;
    model.priority = least - priority;
  }
  return wrap(&model, !(flags & CU_STREAM_NON_BLOCKING), stream);
}

cupr_status cupr_stream_borrow(cupr_device *device, struct CUstream_st *handle, cupr_stream **stream) {
  NEED_OUTPUT(stream);
  NEED(device);
  return CHECK(ON_DEVICE(device, borrow(device, handle ? handle : CU_STREAM_LEGACY, stream)),
               "cannot borrow the stream %p for the primary context of GPU %d", (void *)handle, device->ordinal);
}

struct CUstream_st *cupr_stream_handle(cupr_stream *stream) {
  if (!stream) return nullptr;
  timeline *const line = stream->line;
  if (!line->exposed && !process_barred()) {
    timeline_send((use){line, line->issued}); /* a failure here is reported at the region's end */
    os_mutex_lock(&line->fence_lock);         /* lets a poll that may still ask the stream itself finish first */
    line->exposed = true;
    os_mutex_unlock(&line->fence_lock);
  }
  return stream->handle;
}

cupr_device *cupr_stream_device(const cupr_stream *stream) { return stream ? stream->device : nullptr; }

int cupr_stream_priority(const cupr_stream *stream) { return stream ? stream->priority : 0; }

/* `ask` is cuStreamQuery or cuStreamSynchronize. */
static CUresult settle(cupr_stream *stream, CUresult (*ask)(CUstream)) {
  timeline *const line = stream->line;
  const use all = {line, line->issued};
  if (!timeline_may_capture(line) && use_finished(all)) return CUDA_SUCCESS;
  CUresult result = timeline_send(all);
  if (!result && stream->device->sink_captures) result = timelines_send_twins(line, stream->handle);
  const use sent = {line, timeline_sent(line)};
  if (!result && !(result = ON_DEVICE(stream->device, ask(stream->handle)))) timeline_finish(sent);
  return result;
}

CUresult stream_query(cupr_stream *stream) { return settle(stream, cu.cuStreamQuery); }

/* A blocking stream's next work waits for the legacy stream's, but a sync does not. A fence is such work. */
CUresult stream_drain(cupr_stream *stream) {
  if (stream->line->blocking && !timeline_await(timeline_tick(stream->line))) return CUDA_SUCCESS;
  return settle(stream, cu.cuStreamSynchronize);
}

cupr_status cupr_stream_done(cupr_stream *stream, bool *done) {
  NEED_OUTPUT(done);
  NEED_STREAM(stream);
  const CUresult result = capture_blame(stream_query(stream), __func__);
  *done = !result;
  return result == CUDA_ERROR_NOT_READY ? CUPR_OK
                                        : CHECK(result, "cannot query a stream of GPU %d", stream->device->ordinal);
}

HOT_PATH cupr_status cupr_stream_sync(cupr_stream *stream) {
  NEED_STREAM(stream);
  CUPR_TRY(CHECK(capture_blame(settle(stream, cu.cuStreamSynchronize), __func__), "cannot sync a stream of GPU %d",
                 stream->device->ordinal));
  retired_collect_if_quiet(stream->device);
  return CUPR_OK;
}

cupr_status cupr_device_sync(cupr_device *device) {
  NEED(device);
  CUPR_TRY(CHECK(capture_blame(timelines_sync(device), __func__), "cannot sync GPU %d", device->ordinal));
  retired_collect(device, false);
  return CUPR_OK;
}

void cupr_stream_destroy(cupr_stream *stream) {
  if (!stream || process_barred()) return;
  timeline *const line = stream->line;
  capture_abort(stream);
  os_spin_lock(&line->submit_lock);
  if (line->sink) line->sink->orphan(line->sink);
  os_spin_unlock(&line->submit_lock);
  timeline_close(line);
  if (!stream->borrowed) ON_DEVICE(stream->device, cu.cuStreamDestroy_v2(stream->handle));
  free(stream);
}
