#include "base/timeline.h"

#include <string.h>

os_spinlock ledger;

static _Atomic(timeline *) timelines; /* written under the ledger */

timeline *timeline_first(void) { return timelines; }

static bool drained(const timeline *line) { return line->finished >= line->issued; }

static timeline *take_over_finished(const cupr_device *device) {
  for (timeline *line = timelines; line; line = line->next) {
    if (line->device != device || line->open) continue;
    if (!drained(line)) timeline_poll(line, false);
    ledger_lock();
    const bool taken = !line->open && drained(line);
    if (taken) {
      line->open = true;
      memset(line->after, 0, sizeof line->after);
    }
    ledger_unlock();
    if (taken) return line;
  }
  return nullptr;
}

static timeline *add_timeline(cupr_device *device) {
  timeline *const line = calloc(1, sizeof *line);
  if (!line) return nullptr;
  line->device = device;
  line->open = true;
  os_mutex_init(&line->fence_lock);
  ledger_lock();
  line->next = timelines;
  line->serial = line->next ? line->next->serial + 1 : 0;
  timelines = line;
  ledger_unlock();
  return line;
}

timeline *timeline_open(cupr_device *device, CUstream handle, bool exposed, bool blocking) {
  timeline *line = take_over_finished(device);
  if (!line && !(line = add_timeline(device))) return nullptr;
  os_mutex_lock(&line->fence_lock);
  line->handle = handle;
  line->thread = handle == CU_STREAM_PER_THREAD ? os_thread_id() : 0;
  line->exposed = exposed;
  line->blocking = blocking;
  line->in_capture = false;
  os_mutex_unlock(&line->fence_lock);
  return line;
}

/* `unsent` is set before `issued` moves, and they are read here in the other order. */
uint64_t timeline_sent(const timeline *line) {
  const uint64_t issued = line->issued, unsent = line->unsent;
  return unsent && unsent <= issued ? unsent - 1 : issued;
}

SLOW_PATH CUresult timeline_flush(timeline *line) {
  const CUresult result = line->sink ? line->sink->flush(line->sink) : CUDA_SUCCESS;
  if (!line->sink || !line->sink->holding) line->unsent = 0;
  return result;
}

/* With no sink, another thread is handing the work over, and taking the lock waits for that. */
CUresult timeline_send(use point) {
  if (use_finished(point) || point.number <= timeline_sent(point.timeline)) return CUDA_SUCCESS;
  os_spin_lock(&point.timeline->submit_lock);
  const CUresult result = timeline_flush(point.timeline);
  os_spin_unlock(&point.timeline->submit_lock);
  return result;
}

CUresult timelines_send(const cupr_device *device) {
  CUresult first = CUDA_SUCCESS;
  for (timeline *line = timelines; line; line = line->next) {
    const CUresult result = line->device == device ? timeline_send((use){line, line->issued}) : CUDA_SUCCESS;
    if (!first || first == RESULT_UNORDERED) first = result ? result : first;
  }
  return first;
}

SLOW_PATH CUresult timelines_send_twins(const timeline *line, CUstream handle) {
  CUresult result = CUDA_SUCCESS;
  for (timeline *other = timelines; other && !result; other = other->next) {
    if (other == line || !other->sink_captures) continue;
    os_mutex_lock(&other->fence_lock);
    const bool twin = other->handle == handle;
    os_mutex_unlock(&other->fence_lock);
    if (twin) result = timeline_send((use){other, other->issued});
  }
  return result;
}

bool timeline_follows(const timeline *line, use point) {
  if (point.timeline == line || use_finished(point)) return true;
  for (size_t i = 0; i < TIMELINE_PREDECESSORS; i++)
    if (line->after[i].timeline == point.timeline) return line->after[i].number >= point.number;
  return false;
}

void timeline_learn(timeline *line, use point) {
  if (timeline_follows(line, point)) return;
  size_t at = 0;
  while (at < TIMELINE_PREDECESSORS && line->after[at].timeline != point.timeline) at++;
  if (at == TIMELINE_PREDECESSORS) at = line->next_forgotten++ % TIMELINE_PREDECESSORS;
  line->after[at] = point;
}

void timeline_finish(use point) {
  if (!point.timeline) return;
  uint64_t seen = point.timeline->finished;
  while (seen < point.number && !atomic_compare_exchange_weak(&point.timeline->finished, &seen, point.number)) continue;
}

/* The functions from here to timeline_fence run under fence_lock, in the device's context. */

static fence *fence_at(timeline *line, unsigned index) {
  return &line->fences[(line->first_fence + index) % TIMELINE_FENCES];
}

static void drop_finished_fences(timeline *line) {
  while (line->fence_count && fence_at(line, 0)->number <= line->finished) {
    line->first_fence = (line->first_fence + 1) % TIMELINE_FENCES;
    line->fence_count--;
  }
}

static CUresult query_fences(timeline *line, uint64_t up_to) {
  for (drop_finished_fences(line); line->finished < up_to; drop_finished_fences(line)) {
    const fence *const oldest = fence_at(line, 0);
    const CUresult result = line->fence_count ? cu.cuEventQuery(oldest->event) : CUDA_ERROR_NOT_READY;
    if (result) return result;
    timeline_finish((use){line, oldest->number});
  }
  return CUDA_SUCCESS;
}

/* With no room left, the newest fence that may moves forward, which only makes its waiters wait longer. */
static void bring_one_forward(timeline *line) {
  unsigned index = TIMELINE_FENCES - 1;
  while (index && fence_at(line, index)->firm) index--;
  const fence spare = *fence_at(line, index);
  for (; index + 1 < TIMELINE_FENCES; index++) *fence_at(line, index) = *fence_at(line, index + 1);
  *fence_at(line, index) = spare;
  line->fence_count--;
}

static CUresult record_fence(timeline *line) {
  /* Another thread's per-thread stream has no handle here, but the legacy stream waits for it. */
  CUstream stream = line->thread && line->thread != os_thread_id() ? CU_STREAM_LEGACY : line->handle;
  if (!stream || (timeline_may_capture(line) && driver_capturing(stream))) return RESULT_UNORDERED;
  if (line->fence_count == TIMELINE_FENCES) query_fences(line, UINT64_MAX);
  if (line->fence_count == TIMELINE_FENCES) bring_one_forward(line);
  const unsigned index = line->fence_count;
  fence *const newest = fence_at(line, index);
  const uint64_t number = timeline_sent(line);
  CUresult result = newest->event ? CUDA_SUCCESS : cu.cuEventCreate(&newest->event, CU_EVENT_DISABLE_TIMING);
  if (result || (result = cu.cuEventRecord(newest->event, stream))) return result;
  /* Other code may have begun a capture since we asked. The record then went into it, and orders nothing. */
  const bool captured = line->exposed && driver_capturing(stream);
  newest->number = number;
  newest->firm = false;
  line->fence_count = captured ? index : index + 1;
  return captured ? RESULT_UNORDERED : CUDA_SUCCESS;
}

static CUresult find_fence(use point, fence *found) {
  timeline *const line = point.timeline;
  drop_finished_fences(line);
  if (use_finished(point)) return CUDA_SUCCESS;
  for (unsigned i = 0; i < line->fence_count; i++)
    if (fence_at(line, i)->number >= point.number) {
      *found = *fence_at(line, i);
      return CUDA_SUCCESS;
    }
  const CUresult result = record_fence(line);
  if (!result) *found = *fence_at(line, line->fence_count - 1);
  return result;
}

/* Asking the stream itself is exact, but would ruin a capture that began unseen. */
static CUresult poll(timeline *line, bool callers) {
  const use sent = {line, timeline_sent(line)};
  const bool may_ask = line->handle && (!timeline_may_capture(line) || (callers && !driver_capturing(line->handle)));
  if (may_ask && cu.cuStreamQuery(line->handle) == CUDA_SUCCESS) timeline_finish(sent);
  fence newest;
  find_fence(sent, &newest);
  return query_fences(line, sent.number);
}

#define WITH_FENCES(line, call)                                                                                        \
  __extension__({                                                                                                      \
    os_mutex_lock(&(line)->fence_lock);                                                                                \
    const CUresult fenced = ON_DEVICE((line)->device, call);                                                           \
    os_mutex_unlock(&(line)->fence_lock);                                                                              \
    fenced;                                                                                                            \
  })

CUresult timeline_fence(use point, fence *found) {
  *found = (fence){};
  return use_finished(point) ? CUDA_SUCCESS : WITH_FENCES(point.timeline, find_fence(point, found));
}

CUresult timeline_query(use point) {
  return use_finished(point) ? CUDA_SUCCESS : WITH_FENCES(point.timeline, query_fences(point.timeline, point.number));
}

void timeline_poll(timeline *line, bool callers) {
  if (line->finished < timeline_sent(line)) WITH_FENCES(line, poll(line, callers));
}

CUresult timeline_await(use point) {
  fence found;
  CUresult result = timeline_send(point);
  if (result || (result = timeline_fence(point, &found)) || !found.event) return result;
  if (!(result = ON_DEVICE(point.timeline->device, cu.cuEventSynchronize(found.event))))
    timeline_finish((use){point.timeline, found.number});
  return result;
}

static CUresult fence_firmly(timeline *line) {
  fence found;
  const CUresult result = find_fence((use){line, timeline_sent(line)}, &found);
  if (line->fence_count) fence_at(line, line->fence_count - 1)->firm = true;
  return result;
}

CUresult timeline_fence_firmly(timeline *line) { return WITH_FENCES(line, fence_firmly(line)); }

atomic_bool graphs_wait_for_values;

bool timelines_wait_for_values(void) {
  for (timeline *line = timelines; line; line = line->next) {
    if (line->value_wait > line->finished) timeline_poll(line, false);
    if (line->value_wait > line->finished) return true;
  }
  return graphs_wait_for_values;
}

static CUresult enter_capture(timeline *line) {
  fence found;
  const CUresult result = find_fence((use){line, timeline_sent(line)}, &found);
  if (!result) line->in_capture = true;
  return result;
}

CUresult timeline_enter_capture(timeline *line) { return WITH_FENCES(line, enter_capture(line)); }

/* If the last fence fails, only a sync of the device finishes this timeline, and its memory waits until then. */
void timeline_close(timeline *line) {
  timeline_send((use){line, line->issued});
  os_mutex_lock(&line->fence_lock);
  ledger_lock();
  const use last = timeline_now(line);
  if (line->exposed) line->closed_exposed = last.number;
  line->exposed = false; /* so that its numbers stop here */
  ledger_unlock();
  fence found;
  ON_DEVICE(line->device, driver_capturing(line->handle) ? CUDA_SUCCESS : find_fence(last, &found));
  line->handle = nullptr;
  line->open = false;
  os_mutex_unlock(&line->fence_lock);
}

uint64_t timeline_capture_id(timeline *line) {
  CUstreamCaptureStatus status;
  uint64_t id = 0;
  WITH_FENCES(line, line->handle ? driver_capture_info(line->handle, &status, &id) : CUDA_SUCCESS);
  return id;
}

use timeline_tick(timeline *line) {
  ledger_lock();
  const use next = {line, timeline_advance(line)};
  ledger_unlock();
  return next;
}

/* Two wrappers of one stream are ordered with each other, and so are the legacy stream and the blocking ones. */
static bool ordered_unseen(const timeline *line) { return line->blocking || line->exposed; }

bool timelines_have_host_calls(const cupr_device *device) {
  for (const timeline *line = timelines; line; line = line->next)
    if (line->host_call > line->finished &&
        (!device || (line->device == device && (ordered_unseen(line) || !line->open))))
      return true;
  return false;
}

bool timeline_behind_host_call(const timeline *line) {
  return ordered_unseen(line) ? timelines_have_host_calls(line->device) : line->host_call > line->finished;
}

CUresult timelines_sync(cupr_device *device) {
  CUresult result = device_barred(device);
  if (result) return result;
  result = timelines_send(device);
  if (result && result != RESULT_UNORDERED) return result;
  timeline *const first = timelines;
  uint64_t *const sent = calloc(first ? first->serial + 1 : 1, sizeof *sent);
  if (!sent) return RESULT_NO_HOST_MEMORY;
  for (timeline *line = first; line; line = line->next)
    if (line->device == device) sent[line->serial] = timeline_sent(line);
  device->syncs++;
  result = ON_DEVICE(device, device->sink_captures ? driver_drain() : cu.cuCtxSynchronize());
  device->syncs--;
  for (timeline *line = first; line && !result; line = line->next) timeline_finish((use){line, sent[line->serial]});
  free(sent);
  return result;
}

CUresult devices_drain(void) {
  CUresult result = CUDA_SUCCESS;
  cupr_device *device;
  for (int ordinal = 0; !result && (device = device_at(ordinal)); ordinal++) {
    timelines_send(device);
    if (device->context && !device->fault) result = ON_DEVICE(device, device_drain(device));
  }
  return result;
}

SLOW_PATH bool timelines_quiet(const cupr_device *device) {
  for (timeline *line = timelines; line; line = line->next) {
    if (line->device == device) timeline_poll(line, false);
    if (line->device == device && !drained(line)) return false;
  }
  return true;
}
