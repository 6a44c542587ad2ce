/* Recording events and waiting for them in streams, inside captures and across their edges. */
#include "stream/capture.h"
#include "stream/event.h"

#include <string.h>

/* Where an event was last recorded in a capture, for as long as nothing there has waited for it. */
typedef struct captured_record {
  size_t count;
  CUgraphNode tips[];
} captured_record;

static CUresult note_record(capture *open, cupr_event *event, captured_record *record) {
  ledger_lock();
  hold *const held = keep_add(&open->kept, &event->life.resource);
  void *const old = held ? held->note : record;
  if (held) held->note = record;
  ledger_unlock();
  free(old);
  return held ? CUDA_SUCCESS : RESULT_NO_HOST_MEMORY;
}

static CUresult remember_tips(capture *open, cupr_event *event, CUstream stream) {
  CUstreamCaptureStatus status;
  const CUgraphNode *tips;
  size_t count;
  const CUresult result = cu.cuStreamGetCaptureInfo_v2(stream, &status, nullptr, nullptr, &tips, &count);
  captured_record *const record = result ? nullptr : malloc(sizeof *record + count * sizeof(CUgraphNode));
  if (!record) return result ? result : RESULT_NO_HOST_MEMORY;
  record->count = count;
  if (count) memcpy(record->tips, tips, count * sizeof(CUgraphNode));
  return note_record(open, event, record);
}

CUresult event_publish(const hold *held, uint64_t capture_id, CUgraph graph) {
  if (!held->note || !event_is(held->resource)) return CUDA_SUCCESS;
  cupr_event *const event = (cupr_event *)held->resource;
  const captured_record *const record = held->note;
  os_mutex_lock(&event->lock);
  const bool latest = event->captured && event->capture_id == capture_id;
  os_mutex_unlock(&event->lock);
  ledger_lock();
  const bool wanted = latest && held->resource->live;
  ledger_unlock();
  CUgraphNode node;
  if (!wanted) return CUDA_SUCCESS;
  event_give_to_graph(event);
  return cu.cuGraphAddEventRecordNode(&node, graph, record->tips, record->count, event->handle);
}

void event_leave_capture(const hold *held, uint64_t capture_id, bool gave_graph) {
  if (!event_is(held->resource)) return;
  cupr_event *const event = (cupr_event *)held->resource;
  os_mutex_lock(&event->lock);
  if (event->capture_id == capture_id) {
    event->capture_open = false;
    event->captured &= gave_graph && !event->in_graph; /* or else the handle's own record is the one that counts */
  }
  os_mutex_unlock(&event->lock);
  free(held->note);
}

/* The event's lock is held. */
static CUresult record_in_capture(cupr_event *event, const cupr_stream *stream, capture *open, bool external) {
  const bool plain = event->exposed && !external; /* other code may be forking or joining by it */
  CUresult result = note_record(open, event, nullptr);
  if (!result && !plain && !event->inner) result = cu.cuEventCreate(&event->inner, CU_EVENT_DISABLE_TIMING);
  if (!result && external) result = cu.cuEventRecordWithFlags(event->handle, stream->handle, CU_EVENT_RECORD_EXTERNAL);
  if (result || (result = cu.cuEventRecord(plain ? event->handle : event->inner, stream->handle))) return result;
  event->in_capture = plain ? event->handle : event->inner;
  event->captured = event->capture_open = true;
  event->capture_id = open->id;
  event->published = external;
  event->in_graph |= external;
  event->foreign_capture_on = open->origin ? nullptr : stream->line;
  event->point = (use){};
  const bool may_publish =
      !external && open->origin && driver_has(CUPR_FEATURE_CAPTURE_EDITS) && driver_has(CUPR_FEATURE_EVENT_NODES);
  return may_publish ? remember_tips(open, event, stream->handle) : CUDA_SUCCESS;
}

static CUresult record_now(cupr_event *event, cupr_stream *stream) {
  use point;
  const CUresult result = submit(stream, &(work){.kind = WORK_RECORD, .event.event = event->handle}, &point);
  if (result) return result;
  event->recorded = true;
  event->captured = event->capture_open = event->published = false;
  event->capture_id = 0;
  event->behind_host_call = timeline_behind_host_call(stream->line);
  event->point = event->exposed || event->in_graph ? (use){} : point;
  return CUDA_SUCCESS;
}

static cupr_status record(cupr_event *event, cupr_stream *stream, bool external) {
  if (event->device != stream->device)
    return REFUSE("cannot record an event of GPU %d on a stream of GPU %d", event->device->ordinal,
                  stream->device->ordinal);
  capture *open;
  CUresult result = capture_of(stream, &open);
  if (open && event->shared) return FAIL(CUPR_ERR_CAPTURE, SHARED_IN_GRAPH);
  if (open && external) NEED_FEATURE(CUPR_FEATURE_EVENT_NODES);
  os_mutex_lock(&event->lock);
  external |= event->timing && !event->exposed && driver_has(CUPR_FEATURE_EVENT_NODES);
  if (!result)
    result =
        open ? ON_DEVICE(stream->device, record_in_capture(event, stream, open, external)) : record_now(event, stream);
  os_mutex_unlock(&event->lock);
  return CHECK(result, "cannot record an event on GPU %d", event->device->ordinal);
}

cupr_status cupr_event_record(cupr_event *event, cupr_stream *stream) {
  NEED(event);
  NEED_STREAM(stream);
  return record(event, stream, false);
}

cupr_status cupr_event_record_external(cupr_event *event, cupr_stream *stream) {
  NEED(event);
  NEED_STREAM(stream);
  return record(event, stream, true);
}

/* Whether the capture that has the event's latest record is still open. We don't see other code's captures end. */
static bool record_is_in_open_capture(const cupr_event *event) {
  return event->capture_open &&
         (!event->foreign_capture_on || timeline_capture_id(event->foreign_capture_on) == event->capture_id);
}

static bool behind_host_call(const cupr_event *event) {
  return event->exposed || event->in_graph ? timelines_have_host_calls(nullptr)
                                           : event->behind_host_call && !use_finished(event->point);
}

/* For a record that is, or may be, in a capture that is open. If it is, the stream joins that capture. */
static CUresult join(cupr_stream *stream, capture *open, cupr_event *event, CUevent handle) {
  CUresult result = open ? CUDA_SUCCESS : stream_prepare_capture(stream);
  if (!result) result = IN_CONTEXT(stream->device, cu.cuStreamWaitEvent(stream->handle, handle, 0));
  if (result || (result = capture_of(stream, &open))) return result;
  if (open) return note_record(open, event, nullptr);
  const use waited = timeline_tick(stream->line);
  if (behind_host_call(event)) stream->line->host_call = waited.number;
  return CUDA_SUCCESS;
}

/* The event's lock is held. */
static cupr_status wait_for(cupr_stream *stream, cupr_event *event, bool external) {
  capture *open;
  CUPR_TRY(CHECK(capture_of(stream, &open), "cannot make a stream wait for an event"));
  if (open && event->shared) return FAIL(CUPR_ERR_CAPTURE, SHARED_IN_GRAPH);
  const bool same_capture = open && event->capture_id == open->id;
  const bool from_outside = open && !same_capture && (external || event->published);
  CUresult result;
  if (record_is_in_open_capture(event) && !from_outside) {
    result = join(stream, open, event, event->in_capture);
  } else if (event->exposed && !(open && (from_outside || event->recorded))) {
    result = join(stream, open, event, event->handle);
  } else if (event->captured && !event->published && !event->exposed) {
    return FAIL(CUPR_ERR_CAPTURE, HIDDEN_RECORD);
  } else {
    if (open) NEED_FEATURE(CUPR_FEATURE_EVENT_NODES);
    resource *const touched[] = {open ? &event->life.resource : nullptr};
    result = submit(
        stream, &(work){WORK_WAIT, 1, touched, .event = {event->handle, event->point, behind_host_call(event), open}},
        nullptr);
  }
  return CHECK(capture_blame(result, "cupr_stream_wait"), "cannot make a stream of GPU %d wait for an event",
               stream->device->ordinal);
}

static cupr_status wait(cupr_stream *stream, cupr_event *event, bool external) {
  os_mutex_lock(&event->lock);
  const cupr_status status = wait_for(stream, event, external);
  os_mutex_unlock(&event->lock);
  return status;
}

cupr_status cupr_stream_wait(cupr_stream *stream, cupr_event *event) {
  NEED_STREAM(stream);
  NEED(event);
  return wait(stream, event, false);
}

cupr_status cupr_stream_wait_external(cupr_stream *stream, cupr_event *event) {
  NEED_STREAM(stream);
  NEED(event);
  return wait(stream, event, true);
}
