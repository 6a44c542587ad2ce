#include "stream/stream.h"

#include <cuprum/event.h>

struct cupr_event {
  cupr_device *device;
  CUevent handle;
  bool borrowed, timing;
  os_mutex lock; /* guards the rest, and keeps it in step with the driver's event; taken before a stream's locks */
  bool exposed;  /* other code may record it, so `point` is unknown */
  bool recorded, behind_host_call;
  use point;
};

static CUresult wrap(const cupr_event *model, cupr_event **event) {
  if (!(*event = malloc(sizeof **event))) return RESULT_NO_HOST_MEMORY;
  **event = *model;
  os_mutex_init(&(*event)->lock);
  return CUDA_SUCCESS;
}

static CUresult create(cupr_device *device, bool timing, cupr_event **event) {
  cupr_event model = {.device = device, .timing = timing};
  CUresult result = cu.cuEventCreate(&model.handle, timing ? 0 : CU_EVENT_DISABLE_TIMING);
  if (!result && (result = wrap(&model, event))) cu.cuEventDestroy_v2(model.handle);
  return result;
}

cupr_status cupr_event_create(cupr_device *device, const cupr_event_options *options, cupr_event **event) {
  NEED_OUTPUT(event);
  NEED(device);
  TAKE_OPTIONS(options);
  return CHECK(ON_DEVICE(device, create(device, options->timing, event)), "cannot create an event on GPU %d",
               device->ordinal);
}

cupr_status cupr_event_borrow(cupr_device *device, struct CUevent_st *handle, cupr_event **event) {
  NEED_OUTPUT(event);
  NEED(device);
  NEED(handle);
  const cupr_event model = {.device = device, .handle = handle, .borrowed = true, .timing = true, .exposed = true};
  return CHECK(IN_CONTEXT(device, wrap(&model, event)), "cannot borrow an event");
}

struct CUevent_st *cupr_event_handle(cupr_event *event) {
  if (!event) return NULL;
  if (process_barred()) return event->handle;
  os_mutex_lock(&event->lock);
  event->exposed = true;
  event->point = (use){0};
  os_mutex_unlock(&event->lock);
  return event->handle;
}

cupr_status cupr_event_record(cupr_event *event, cupr_stream *stream) {
  NEED(event);
  NEED_STREAM(stream);
  if (event->device != stream->device)
    return REFUSE("cannot record an event of GPU %d on a stream of GPU %d", event->device->ordinal,
                  stream->device->ordinal);
  use point;
  os_mutex_lock(&event->lock);
  const CUresult result = submit(stream, &(work){.kind = WORK_RECORD, .event.event = event->handle}, &point);
  if (!result) {
    event->recorded = true;
    event->behind_host_call = timeline_behind_host_call(stream->line);
    if (!event->exposed) event->point = point;
  }
  os_mutex_unlock(&event->lock);
  return CHECK(result, "cannot record an event on GPU %d", event->device->ordinal);
}

cupr_status cupr_stream_wait(cupr_stream *stream, cupr_event *event) {
  NEED_STREAM(stream);
  NEED(event);
  os_mutex_lock(&event->lock);
  const bool behind = event->behind_host_call && (event->exposed || !use_finished(event->point));
  const CUresult result =
      submit(stream, &(work){.kind = WORK_WAIT, .event = {event->handle, event->point, behind}}, NULL);
  os_mutex_unlock(&event->lock);
  return CHECK(result, "cannot make a stream of GPU %d wait for an event", stream->device->ordinal);
}

static use point_of(cupr_event *event) {
  os_mutex_lock(&event->lock);
  const use point = event->point;
  os_mutex_unlock(&event->lock);
  return point;
}

/* `ask` is cuEventQuery or cuEventSynchronize. Its answer is about `point` only if no record came between. */
static CUresult settle(cupr_event *event, CUresult (*ask)(CUevent)) {
  CUresult result = device_barred(event->device);
  if (result) return result;
  const use point = point_of(event);
  if ((result = ON_DEVICE(event->device, ask(event->handle)))) return result;
  const use now = point_of(event);
  if (now.timeline == point.timeline && now.number == point.number) timeline_finish(point);
  return CUDA_SUCCESS;
}

cupr_status cupr_event_done(cupr_event *event, bool *done) {
  NEED_OUTPUT(done);
  NEED(event);
  const CUresult result = settle(event, cu.cuEventQuery);
  *done = !result;
  return result == CUDA_ERROR_NOT_READY ? CUPR_OK
                                        : CHECK(result, "cannot query an event of GPU %d", event->device->ordinal);
}

cupr_status cupr_event_sync(cupr_event *event) {
  NEED(event);
  return CHECK(settle(event, cu.cuEventSynchronize), "cannot wait for an event of GPU %d", event->device->ordinal);
}

static cupr_status await_timestamp(cupr_event *event, const char *which) {
  if (!event->timing) return REFUSE("the %s event has no time: create it with the option .timing = true", which);
  CUPR_TRY(cupr_event_sync(event));
  os_mutex_lock(&event->lock);
  const bool recorded = event->recorded || event->exposed;
  os_mutex_unlock(&event->lock);
  return recorded ? CUPR_OK : REFUSE("the %s event has no time: it was never recorded", which);
}

cupr_status cupr_event_elapsed(cupr_event *start, cupr_event *end, double *seconds) {
  NEED_OUTPUT(seconds);
  NEED(start);
  NEED(end);
  if (start->device != end->device) return REFUSE("events of different GPUs have no common clock");
  CUPR_TRY(await_timestamp(start, "start"));
  CUPR_TRY(await_timestamp(end, "end"));
  float milliseconds = 0;
  const CUresult result = ON_DEVICE(end->device, cu.cuEventElapsedTime(&milliseconds, start->handle, end->handle));
  *seconds = (double)milliseconds / 1000;
  return CHECK(result, "cannot get the time between two events");
}

void cupr_event_destroy(cupr_event *event) {
  if (!event || process_barred()) return;
  if (!event->borrowed) ON_DEVICE(event->device, cu.cuEventDestroy_v2(event->handle));
  free(event);
}
