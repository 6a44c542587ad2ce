/* Streams, events and host functions. Handles are reused, the last one freed first. */
#include "queue.h"

#include <string.h>
#include <time.h>

struct CUstream_st {
  CUstream next;
  queue *queue; /* NULL once destroyed */
  int priority;
};

struct CUevent_st {
  CUevent next;
  CUcontext context; /* NULL once destroyed */
  bool timing;
  point place;
  double milliseconds;
};

static CUstream spare_streams;
static CUevent spare_events;

/* Kept on a list for good, as a driver would: a leak checker must not blame us for handles that a fault stranded. */
static void *new_handle(size_t bytes) {
  static void *volatile newest;
  void **const made = calloc(1, sizeof *made + bytes);
  if (!made) return NULL;
  *made = newest;
  newest = made;
  return made + 1;
}

queue *stream_queue(CUstream stream) {
  static _Thread_local queue *per_thread[SIM_MAX_DEVICES];
  if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) return stream->queue;
  CUcontext context = current_context();
  if (!context) return NULL;
  if (stream != CU_STREAM_PER_THREAD) return context->legacy;
  if (!per_thread[context->ordinal]) per_thread[context->ordinal] = queue_open(context, true);
  return per_thread[context->ordinal];
}

static CUresult own_queue(CUstream stream, queue **line) {
  *line = stream_queue(stream);
  return *line && (*line)->context == current_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static const action_type nothing = {0};

static CUresult push_copy(queue *line, const action *work, size_t bytes) {
  action *const copy = malloc(bytes);
  REQUIRE(copy, CUDA_ERROR_OUT_OF_MEMORY);
  queue_push(line, memcpy(copy, work, bytes));
  return CUDA_SUCCESS;
}

/* The legacy stream and the blocking streams wait for each other. */
static CUresult join_implicitly(queue *line) {
  const queue *const legacy = line->context->legacy;
  for (queue *other = queue_first(); other; other = other->next)
    if (other->first && other->context == line->context &&
        (line == legacy ? other->blocking : line->blocking && other == legacy))
      PASS(push_copy(line, &(action){&nothing, .after = {other, other->queued}}, sizeof(action)));
  return CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, const action *work, size_t bytes) {
  queue *line;
  PASS(own_queue(stream, &line));
  PASS(join_implicitly(line));
  return push_copy(line, work, bytes);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  ENTER(cuStreamCreateWithPriority, NEEDS_CONTEXT);
  REQUIRE(flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
  if (!spare_streams) spare_streams = new_handle(sizeof *spare_streams);
  REQUIRE(spare_streams && (spare_streams->queue = queue_open(current_context(), !flags)), CUDA_ERROR_OUT_OF_MEMORY);
  *stream = spare_streams;
  spare_streams = (*stream)->next;
  (*stream)->priority = priority > 0 ? 0 : priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
  sim.census.streams++;
  return CUDA_SUCCESS;
}

static bool is_created(CUstream stream) { return (uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD; }

CUresult cuStreamDestroy_v2(CUstream stream) {
  ENTER(cuStreamDestroy_v2, NEEDS_CONTEXT);
  REQUIRE(is_created(stream) && stream->queue, CUDA_ERROR_INVALID_HANDLE);
  stream->queue->open = false;
  stream->queue = NULL;
  stream->next = spare_streams;
  spare_streams = stream;
  sim.census.streams--;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream stream, int *priority) {
  ENTER(cuStreamGetPriority, NEEDS_CONTEXT);
  REQUIRE(stream_queue(stream), CUDA_ERROR_INVALID_HANDLE);
  *priority = is_created(stream) ? stream->priority : 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
  ENTER(cuStreamGetCtx, NEEDS_INIT);
  REQUIRE(stream_queue(stream), CUDA_ERROR_INVALID_HANDLE);
  *context = stream_queue(stream)->context;
  return CUDA_SUCCESS;
}

static CUresult settle(point place, bool wait) {
  if (wait)
    point_await(place);
  else if (!point_poll(place))
    return CUDA_ERROR_NOT_READY;
  return place.queue ? place.queue->context->fault : CUDA_SUCCESS;
}

static CUresult settle_stream(CUstream stream, bool wait) {
  queue *line;
  PASS(own_queue(stream, &line));
  if (wait && line == line->context->legacy) PASS(join_implicitly(line));
  return settle((point){line, line->queued}, wait);
}

CUresult cuStreamQuery(CUstream stream) {
  ENTER(cuStreamQuery, NEEDS_CONTEXT);
  return settle_stream(stream, false);
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER(cuStreamSynchronize, NEEDS_CONTEXT);
  return settle_stream(stream, true);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  ENTER(cuStreamIsCapturing, NEEDS_CONTEXT);
  REQUIRE(stream_queue(stream), CUDA_ERROR_INVALID_HANDLE);
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  static _Thread_local CUstreamCaptureMode own;
  ENTER(cuThreadExchangeStreamCaptureMode, NEEDS_INIT);
  const CUstreamCaptureMode before = own;
  own = *mode;
  *mode = before;
  return CUDA_SUCCESS;
}

typedef struct host_action {
  action base;
  CUhostFn function;
  CUstreamCallback callback;
  CUstream stream;
  CUcontext context;
  void *data;
} host_action;

static CUresult run_host_action(const action *self) {
  const host_action *const call = (const host_action *)self;
  if (call->function) {
    call->function(call->data);
  } else {
    pthread_mutex_lock(&sim.lock);
    const CUresult fault = call->context->fault;
    pthread_mutex_unlock(&sim.lock);
    call->callback(call->stream, fault, call->data);
  }
  return CUDA_SUCCESS;
}

static const action_type host_type = {.run = run_host_action};

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
  ENTER(cuLaunchHostFunc, NEEDS_CONTEXT);
  const host_action call = {{.type = &host_type}, .function = function, .data = data};
  return stream_submit(stream, &call.base, sizeof call);
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback function, void *data, unsigned flags) {
  ENTER(cuStreamAddCallback, NEEDS_CONTEXT);
  REQUIRE(!flags, CUDA_ERROR_INVALID_VALUE);
  const host_action call = {
      {.type = &host_type, .survives_fault = true}, NULL, function, stream, current_context(), data};
  return stream_submit(stream, &call.base, sizeof call);
}

#define NEED_EVENT(event) REQUIRE((event) && (event)->context, CUDA_ERROR_INVALID_HANDLE)

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  ENTER(cuEventCreate, NEEDS_CONTEXT);
  if (!spare_events) spare_events = new_handle(sizeof *spare_events);
  REQUIRE(spare_events, CUDA_ERROR_OUT_OF_MEMORY);
  *event = spare_events;
  spare_events = (*event)->next;
  **event = (struct CUevent_st){.context = current_context(), .timing = !(flags & CU_EVENT_DISABLE_TIMING)};
  sim.census.events++;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
  ENTER(cuEventDestroy_v2, NEEDS_CONTEXT);
  NEED_EVENT(event);
  *event = (struct CUevent_st){.next = spare_events};
  spare_events = event;
  sim.census.events--;
  return CUDA_SUCCESS;
}

typedef struct stamp_action {
  action base;
  CUevent event;
  queue *queue;
} stamp_action;

static void stamp(const action *self, CUresult fault) {
  const stamp_action *const record = (const stamp_action *)self;
  const point latest = record->event->place;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (!fault && latest.queue == record->queue && latest.number == record->queue->done + 1)
    record->event->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  static const action_type stamp_type = {.finish = stamp};
  ENTER(cuEventRecord, NEEDS_CONTEXT);
  NEED_EVENT(event);
  queue *line;
  PASS(own_queue(stream, &line));
  REQUIRE(event->context == line->context, CUDA_ERROR_INVALID_HANDLE);
  PASS(join_implicitly(line));
  event->place = (point){line, line->queued + event->timing};
  const stamp_action record = {{.type = &stamp_type}, event, line};
  return event->timing ? push_copy(line, &record.base, sizeof record) : CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER(cuStreamWaitEvent, NEEDS_CONTEXT);
  NEED_EVENT(event);
  REQUIRE(!flags, CUDA_ERROR_INVALID_VALUE);
  return stream_submit(stream, &(action){&nothing, .after = event->place}, sizeof(action));
}

CUresult cuEventQuery(CUevent event) {
  ENTER(cuEventQuery, NEEDS_CONTEXT);
  NEED_EVENT(event);
  return settle(event->place, false);
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER(cuEventSynchronize, NEEDS_CONTEXT);
  NEED_EVENT(event);
  return settle(event->place, true);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  ENTER(cuEventElapsedTime, NEEDS_CONTEXT);
  NEED_EVENT(start);
  NEED_EVENT(end);
  REQUIRE(start->timing && end->timing && start->place.queue && end->place.queue, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(reached(start->place) && reached(end->place), CUDA_ERROR_NOT_READY);
  *milliseconds = (float)(end->milliseconds - start->milliseconds);
  return CUDA_SUCCESS;
}
