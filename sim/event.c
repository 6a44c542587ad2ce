/* Events. Handles are reused, the last one freed first. */
#include "capture.h"
#include "sharing.h"

#include <sys/mman.h>
#include <unistd.h>

struct CUevent_st {
  CUevent next;
  CUcontext context; /* NULL once destroyed */
  bool timing;
  point place;
  captured_point mark; /* instead, if its latest record was captured */
  double milliseconds;
  struct shared_event *shared; /* instead, if other processes can have it */
  int file;
};

/* Counts records: those made, and the latest that has happened. It stays mapped, for the sake of queued work. */
typedef struct shared_event {
  _Atomic uint64_t recorded, reached;
} shared_event;

static CUevent spare_events;

#define NEED_EVENT(event) REQUIRE((event) && (event)->context, CUDA_ERROR_INVALID_HANDLE)

/* Takes over the file, which is -1 for an event that is not shared. */
static CUresult create(CUevent *event, bool timing, int file) {
  shared_event *const shared =
      file < 0 ? nullptr : mmap(nullptr, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (!spare_events) spare_events = new_handle(sizeof *spare_events);
  if (!spare_events || shared == MAP_FAILED) return close(file), CUDA_ERROR_OUT_OF_MEMORY;
  *event = spare_events;
  spare_events = (*event)->next;
  **event = (struct CUevent_st){.context = current_context(), .timing = timing, .shared = shared, .file = file};
  sim.census.events++;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  ENTER(cuEventCreate, NEEDS_CONTEXT);
  int file = -1;
  REQUIRE(flags != CU_EVENT_INTERPROCESS, CUDA_ERROR_INVALID_VALUE);
  if (flags & CU_EVENT_INTERPROCESS) PASS(shared_file_create(sizeof(shared_event), &file));
  return create(event, !(flags & CU_EVENT_DISABLE_TIMING), file);
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event) {
  ENTER(cuIpcGetEventHandle, NEEDS_CONTEXT);
  REQUIRE(event && event->shared, CUDA_ERROR_INVALID_HANDLE);
  *handle = shared_file_handle(event->file);
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
  ENTER(cuIpcOpenEventHandle, NEEDS_CONTEXT);
  int file;
  PASS(shared_file_open(handle, &file));
  return create(event, false, file);
}

CUresult cuEventDestroy_v2(CUevent event) {
  ENTER(cuEventDestroy_v2, NEEDS_CONTEXT);
  NEED_EVENT(event);
  free(event->mark.tips.items);
  if (event->shared) close(event->file);
  *event = (struct CUevent_st){.next = spare_events};
  spare_events = event;
  sim.census.events--;
  return CUDA_SUCCESS;
}

typedef struct stamp_action {
  action base;
  CUevent event;
  point place;
} stamp_action;

static void stamp(const action *self, CUresult fault) {
  const stamp_action *const record = (const stamp_action *)self;
  const point latest = record->event->place;
  if (!fault && latest.queue == record->place.queue && latest.number == record->place.number)
    record->event->milliseconds = (double)sim_nanoseconds() / 1e6;
}

CUresult event_record_on(CUevent event, queue *line) {
  static const action_type stamp_type = {.finish = stamp};
  NEED_EVENT(event);
  if (event->shared)
    return queue_push(line, action_on_value((uintptr_t)&event->shared->reached, ++event->shared->recorded, true, -1));
  event->mark.capture = 0;
  event->place = (point){line, line->queued + event->timing};
  if (!event->timing) return CUDA_SUCCESS;
  const stamp_action record = {{.type = &stamp_type, .bytes = sizeof record}, event, event->place};
  const CUresult result = queue_push(line, action_copy(&record.base));
  if (result) event->place.number--;
  return result;
}

CUresult event_wait_on(CUevent event, queue *line) {
  NEED_EVENT(event);
  return queue_push(line, event->shared ? action_on_value((uintptr_t)&event->shared->reached, event->shared->recorded,
                                                          true, CU_STREAM_WAIT_VALUE_GEQ)
                                        : action_waiting_for(event->place));
}

static CUresult record(CUevent event, CUstream stream, unsigned flags) {
  NEED_EVENT(event);
  queue *line;
  PASS(own_queue(stream, &line));
  REQUIRE(event->context == line->context, CUDA_ERROR_INVALID_HANDLE);
  if (line->membership)
    return flags ? capture_add(line, (node_work){.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD, .event = event})
                 : capture_mark(line, &event->mark);
  REQUIRE(!flags, CUDA_ERROR_ILLEGAL_STATE);
  PASS(join_implicitly(line));
  return event_record_on(event, line);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER(cuEventRecord, NEEDS_CONTEXT);
  return record(event, stream, 0);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  ENTER(cuEventRecordWithFlags, NEEDS_CONTEXT);
  return record(event, stream, flags);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER(cuStreamWaitEvent, NEEDS_CONTEXT);
  NEED_EVENT(event);
  REQUIRE(flags <= (sim.version >= 11010 ? CU_EVENT_WAIT_EXTERNAL : 0), CUDA_ERROR_INVALID_VALUE);
  queue *line;
  PASS(own_queue(stream, &line));
  if (flags)
    return line->membership ? capture_add(line, (node_work){.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .event = event})
                            : CUDA_ERROR_ILLEGAL_STATE;
  if (event->mark.capture) return capture_wait(line, &event->mark);
  if (line->membership)
    return event->place.queue ? capture_refuse(line, CUDA_ERROR_STREAM_CAPTURE_ISOLATION) : CUDA_SUCCESS;
  PASS(join_implicitly(line));
  return event_wait_on(event, line);
}

static CUresult settle_event(CUevent event, bool wait) {
  NEED_EVENT(event);
  if (event->mark.capture) return capture_refuse_marked(&event->mark);
  PASS(capture_check_unsafe());
  const shared_event *const shared = event->shared;
  for (const uint64_t wanted = shared ? shared->recorded : 0; shared && shared->reached < wanted;) {
    REQUIRE(wait, CUDA_ERROR_NOT_READY);
    pthread_mutex_unlock(&sim.lock);
    usleep(POLL_US);
    pthread_mutex_lock(&sim.lock);
  }
  return point_settle(event->place, wait);
}

CUresult cuEventQuery(CUevent event) {
  ENTER(cuEventQuery, NEEDS_CONTEXT);
  return settle_event(event, false);
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER(cuEventSynchronize, NEEDS_CONTEXT);
  return settle_event(event, true);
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
