/* An event's life, and waiting for one on the host. */
#include "stream/event.h"

#include "stream/capture.h"

static CUresult destroy_handles(const cupr_event *event) {
  if (event->inner) cu.cuEventDestroy_v2(event->inner);
  return event->borrowed ? CUDA_SUCCESS : cu.cuEventDestroy_v2(event->handle);
}

static CUresult dispose(void *owner) {
  cupr_event *const event = owner;
  ON_DEVICE(event->device, destroy_handles(event));
  free(event);
  return CUDA_SUCCESS;
}

bool event_is(const resource *any) { return resource_is(any, dispose); }

static CUresult wrap(const cupr_event *model, cupr_event **event) {
  if (!(*event = malloc(sizeof **event))) return RESULT_NO_HOST_MEMORY;
  **event = *model;
  retiring_init(&(*event)->life, model->device, dispose, true);
  os_mutex_init(&(*event)->lock);
  return CUDA_SUCCESS;
}

CUresult event_adopt(cupr_device *device, CUevent handle, bool timing, bool shared, cupr_event **event) {
  const CUresult result = wrap(
      &(cupr_event){.device = device, .handle = handle, .timing = timing, .shared = shared, .exposed = shared}, event);
  if (result) cu.cuEventDestroy_v2(handle);
  return result;
}

static CUresult create(cupr_device *device, const cupr_event_options *options, cupr_event **event) {
  CUevent handle;
  const CUresult result = cu.cuEventCreate(&handle, (options->timing ? 0U : CU_EVENT_DISABLE_TIMING) |
                                                        (options->shareable ? CU_EVENT_INTERPROCESS : 0U));
  return result ? result : event_adopt(device, handle, options->timing, options->shareable, event);
}

cupr_status cupr_event_create(cupr_device *device, const cupr_event_options *options, cupr_event **event) {
  NEED_OUTPUT(event);
  NEED(device);
  TAKE_OPTIONS(options);
  if (options->timing && options->shareable) return REFUSE("a shareable event can't have timing");
  return CHECK(ON_DEVICE(device, create(device, options, event)), "cannot create an event on GPU %d", device->ordinal);
}

cupr_status cupr_event_borrow(cupr_device *device, struct CUevent_st *handle, cupr_event **event) {
  NEED_OUTPUT(event);
  NEED(device);
  NEED(handle);
  const cupr_event model = {.device = device, .handle = handle, .borrowed = true, .timing = true, .exposed = true};
  return CHECK(IN_CONTEXT(device, wrap(&model, event)), "cannot borrow an event");
}

struct CUevent_st *cupr_event_handle(cupr_event *event) {
  if (!event) return nullptr;
  if (process_barred()) return event->handle;
  os_mutex_lock(&event->lock);
  event->exposed = true;
  event->point = (use){};
  os_mutex_unlock(&event->lock);
  return event->handle;
}

void event_give_to_graph(cupr_event *event) {
  os_mutex_lock(&event->lock);
  event->in_graph = event->published = true;
  event->point = (use){};
  os_mutex_unlock(&event->lock);
}

/* Also gives where it is, if we know. */
static cupr_status check_visible(cupr_event *event, use *point) {
  CUPR_TRY(CHECK(device_barred(event->device), "cannot use an event of GPU %d", event->device->ordinal));
  os_mutex_lock(&event->lock);
  *point = event->point;
  const bool hidden = event->captured && !event->exposed && !event->published;
  os_mutex_unlock(&event->lock);
  return hidden ? FAIL(CUPR_ERR_CAPTURE, HIDDEN_RECORD) : CUPR_OK;
}

/* `ask` is cuEventQuery or cuEventSynchronize. Its answer is about `point` only if no record came between. */
static CUresult settle(cupr_event *event, use point, CUresult (*ask)(CUevent)) {
  const CUresult result = ON_DEVICE(event->device, ask(event->handle));
  os_mutex_lock(&event->lock);
  if (!result && event->point.timeline == point.timeline && event->point.number == point.number) timeline_finish(point);
  os_mutex_unlock(&event->lock);
  return result;
}

cupr_status cupr_event_done(cupr_event *event, bool *done) {
  NEED_OUTPUT(done);
  NEED(event);
  use point;
  CUPR_TRY(check_visible(event, &point));
  const CUresult result = capture_blame(settle(event, point, cu.cuEventQuery), __func__);
  *done = !result;
  return result == CUDA_ERROR_NOT_READY ? CUPR_OK
                                        : CHECK(result, "cannot query an event of GPU %d", event->device->ordinal);
}

cupr_status cupr_event_sync(cupr_event *event) {
  NEED(event);
  use point;
  CUPR_TRY(check_visible(event, &point));
  CUPR_TRY(CHECK(capture_blame(settle(event, point, cu.cuEventSynchronize), __func__),
                 "cannot wait for an event of GPU %d", event->device->ordinal));
  retired_collect_prompt(event->device);
  return CUPR_OK;
}

static cupr_status await_timestamp(cupr_event *event, const char *which) {
  if (!event->timing) return REFUSE("the %s event has no time: create it with the option .timing = true", which);
  CUPR_TRY(cupr_event_sync(event));
  os_mutex_lock(&event->lock);
  const bool recorded = event->recorded || event->exposed || event->in_graph;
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
  cupr_device *const device = event->device;
  retiring_end(&event->life);
  retired_collect_prompt(device);
}
