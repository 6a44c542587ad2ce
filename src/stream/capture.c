#include "stream/capture.h"

#include "stream/event.h"

/* A block that was allocated in the capture. Once freed, it can serve again on the one stream that has used it. */
typedef struct local {
  struct local *next;
  resource *block;
  uint64_t only_on, reused_on; /* streams' serials; only_on is 0 once several have used it */
  CUevent reused_at;           /* what other streams wait for before they use it */
} local;

static os_mutex list_lock = OS_MUTEX_INIT; /* guards the list, and the fields of its captures that say so */
static capture *captures;

static capture *find(uint64_t id) {
  capture *found = captures;
  while (found && found->id != id) found = found->next;
  return found;
}

static void enlist(capture *made) {
  os_mutex_lock(&list_lock);
  made->next = captures;
  captures = made;
  os_mutex_unlock(&list_lock);
}

/* Leaves only what it keeps. */
static void dismantle(capture *over, bool gave_graph) {
  os_mutex_lock(&list_lock);
  for (capture **link = &captures; *link; link = &(*link)->next)
    if (*link == over) {
      *link = over->next;
      break;
    }
  os_mutex_unlock(&list_lock);
  for (local *each = over->locals, *next; each; each = next) {
    next = each->next;
    if (each->reused_at) ON_DEVICE(over->device, cu.cuEventDestroy_v2(each->reused_at));
    free(each);
  }
  for (size_t i = 0; i < over->kept.count; i++) {
    event_leave_capture(&over->kept.holds[i], over->id, gave_graph);
    over->kept.holds[i].note = nullptr;
  }
}

static CUresult dispose(void *owner) {
  capture *const over = owner;
  dismantle(over, true);
  keep_drop(&over->kept, nullptr);
  free(over);
  return CUDA_SUCCESS;
}

/* On one of the driver's threads, which may not call the driver. */
static void on_graph_gone(void *over) {
  if (!process_barred()) retiring_end(&((capture *)over)->life);
}

/* Ties a capture of other code's to its graph. Where the driver can't tell us that graph's end, what the capture
 * holds is held for good. */
static CUresult watch_graph(capture *made, CUstream stream) {
  CUstreamCaptureStatus status;
  CUgraph graph;
  CUuserObject object;
  if (!driver_has(CUPR_FEATURE_FOREIGN_GRAPHS)) return CUDA_SUCCESS;
  CUresult result = cu.cuStreamGetCaptureInfo_v2(stream, &status, nullptr, &graph, nullptr, nullptr);
  if (!result) result = cu.cuUserObjectCreate(&object, made, on_graph_gone, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  if (result) return retiring_end(&made->life), result;
  if ((result = cu.cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE)))
    cu.cuUserObjectRelease(object, 1);
  return result;
}

static capture *new_capture(cupr_device *device) {
  capture *const made = calloc(1, sizeof *made);
  if (!made) return nullptr;
  retiring_init(&made->life, device, dispose, true);
  made->device = device;
  return made;
}

static CUresult meet_foreign(const cupr_stream *stream, uint64_t id, capture **open) {
  retired_collect_prompt(stream->device);
  capture *const made = new_capture(stream->device);
  if (!made) return RESULT_NO_HOST_MEMORY;
  made->id = id;
  const CUresult result = ON_DEVICE(stream->device, watch_graph(made, stream->handle));
  if (!result) enlist(*open = made);
  return result;
}

SLOW_PATH CUresult capture_ask(const cupr_stream *stream, capture **open) {
  timeline *const line = stream->line;
  if (stream->handle == CU_STREAM_LEGACY || line->sink_captures) return CUDA_SUCCESS;
  CUresult result = stream->device->sink_captures ? timelines_send_twins(line, stream->handle) : CUDA_SUCCESS;
  if (result) return result;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  uint64_t id = 0;
  /* Recent drivers answer without a context, in half the time. */
  result = stream->thread ? CUDA_ERROR_INVALID_CONTEXT : driver_capture_info(stream->handle, &status, &id);
  if (result) result = IN_CONTEXT(stream->device, driver_capture_info(stream->handle, &status, &id));
  if (result) return result;
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (status == CU_STREAM_CAPTURE_STATUS_NONE) {
    if (line->in_capture) line->in_capture = false;
    return CUDA_SUCCESS;
  }
  os_mutex_lock(&list_lock);
  *open = find(id);
  os_mutex_unlock(&list_lock);
  return *open ? CUDA_SUCCESS : meet_foreign(stream, id, open);
}

static CUresult begin(const cupr_stream *stream, CUstreamCaptureMode mode, uint64_t *id) {
  CUstreamCaptureStatus status;
  CUgraph dropped = nullptr;
  CUresult result = cu.cuStreamBeginCapture_v2(stream->handle, mode);
  if (result || !(result = driver_capture_info(stream->handle, &status, id))) return result;
  if (!cu.cuStreamEndCapture(stream->handle, &dropped)) cu.cuGraphDestroy(dropped);
  return result;
}

CUresult capture_start(cupr_stream *stream, CUstreamCaptureMode mode) {
  capture *const made = new_capture(stream->device);
  CUresult result = made ? stream_prepare_capture(stream) : RESULT_NO_HOST_MEMORY;
  if (result || (result = IN_CONTEXT(stream->device, begin(stream, mode, &made->id)))) return free(made), result;
  made->origin = stream->handle;
  made->thread = mode == CU_STREAM_CAPTURE_MODE_RELAXED ? 0 : os_thread_id();
  enlist(stream->capture = made);
  return CUDA_SUCCESS;
}

static CUresult end(capture *open, CUgraph *graph) {
  CUresult result = cu.cuStreamEndCapture(open->origin, graph);
  if (result) *graph = nullptr;
  for (size_t i = 0; i < open->kept.count && !result; i++)
    result = event_publish(&open->kept.holds[i], open->id, *graph);
  if (result && *graph) cu.cuGraphDestroy(*graph);
  return result;
}

CUresult capture_finish(cupr_stream *stream, CUgraph *graph, keep *kept, const char **ruined_by) {
  capture *const over = stream->capture;
  stream->capture = nullptr;
  const CUresult result = ON_DEVICE(stream->device, end(over, graph));
  dismantle(over, kept && !result);
  *ruined_by = over->ruined_by;
  if (!result && !kept) ON_DEVICE(stream->device, cu.cuGraphDestroy(*graph));
  if (!result && kept)
    *kept = over->kept;
  else
    keep_drop(&over->kept, nullptr);
  free(over);
  return result;
}

void capture_abort(cupr_stream *stream) {
  CUgraph graph = nullptr;
  const char *ruined_by;
  if (stream->capture) capture_finish(stream, &graph, nullptr, &ruined_by);
}

SLOW_PATH static void blame(const char *call) {
  os_mutex_lock(&list_lock);
  for (capture *each = captures; each; each = each->next) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (each->origin && !each->ruined_by) IN_CONTEXT(each->device, cu.cuStreamIsCapturing(each->origin, &status));
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) each->ruined_by = call;
  }
  os_mutex_unlock(&list_lock);
}

CUresult capture_blame(CUresult result, const char *call) {
  if (result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED && result <= CUDA_ERROR_CAPTURED_EVENT &&
      result != CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    blame(call);
  return result;
}

CUresult capture_touch(capture *open, const cupr_stream *stream, resource *touched) {
  ledger_lock();
  const use inherited = touched->inherited;
  /* A block that another thread has freed meanwhile is left alone. */
  const hold *const held = touched->live || touched->holds ? keep_add(&open->kept, touched) : &(hold){};
  local *const born = held && held->note && !event_is(touched) ? held->note : nullptr;
  ledger_unlock();
  if (!held) return RESULT_NO_HOST_MEMORY;
  /* We will not see the launches of other code's graph, so wait now. Its own stream's past can't be fenced any more. */
  if (!open->origin && inherited.timeline != stream->line) timeline_await(inherited);
  if (!born) return CUDA_SUCCESS;
  if (born->only_on != stream->serial) born->only_on = 0;
  if (!born->reused_on || born->reused_on == stream->serial) return CUDA_SUCCESS;
  return IN_CONTEXT(stream->device, cu.cuStreamWaitEvent(stream->handle, born->reused_at, 0));
}

/* Launching a graph would ruin the capture, so it becomes a child node. */
static CUresult capture_child(CUstream stream, CUgraph child) {
  CUstreamCaptureStatus status;
  CUgraph graph;
  const CUgraphNode *tips;
  size_t count;
  CUgraphNode node;
  CUresult result = cu.cuStreamGetCaptureInfo_v2(stream, &status, nullptr, &graph, &tips, &count);
  if (!result) result = cu.cuGraphAddChildGraphNode(&node, graph, tips, count, child);
  return result ? result : cu.cuStreamUpdateCaptureDependencies(stream, &node, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

SLOW_PATH CUresult capture_submit(capture *open, const cupr_stream *stream, const work *item) {
  for (uint32_t i = 0; i < item->touched_count; i++) {
    const CUresult result = item->touched[i] ? capture_touch(open, stream, item->touched[i]) : CUDA_SUCCESS;
    if (result) return result;
  }
  work_note_needs(item, &open->kept);
  return IN_CONTEXT(stream->device, item->kind == WORK_GRAPH ? capture_child(stream->handle, item->graph.graph)
                                                             : work_issue(item, stream->handle));
}

static CUresult mark_reuse(local *born, CUstream stream) {
  const CUresult result = born->reused_at ? CUDA_SUCCESS : cu.cuEventCreate(&born->reused_at, CU_EVENT_DISABLE_TIMING);
  return result ? result : cu.cuEventRecord(born->reused_at, stream);
}

/* One that an uncaptured stream has used, or that another graph holds, is not this capture's alone. */
static bool reusable(const local *born, const cupr_stream *stream) {
  return born->only_on == stream->serial && !born->block->live && born->block->holds == 1 && !born->block->uses.count;
}

SLOW_PATH void *capture_reuse(capture *open, const cupr_stream *stream, const cache_request *request) {
  void *memory = nullptr;
  local *born = open->locals;
  ledger_lock();
  while (born && !(reusable(born, stream) && (memory = cache_reuse(request, born->block)))) born = born->next;
  ledger_unlock();
  if (!memory) return nullptr;
  if (ON_DEVICE(stream->device, mark_reuse(born, stream->handle))) return cache_free(nullptr, memory, nullptr), nullptr;
  born->reused_on = stream->serial;
  return memory;
}

bool capture_allocated(const capture *open, const resource *freed) {
  const local *born = open->locals;
  while (born && born->block != freed) born = born->next;
  return born;
}

SLOW_PATH CUresult capture_adopt(capture *open, const cupr_stream *stream, resource *born) {
  local *const made = malloc(sizeof *made);
  ledger_lock();
  hold *const held = made ? keep_add(&open->kept, born) : nullptr;
  if (held) held->note = made;
  ledger_unlock();
  if (!held) return free(made), RESULT_NO_HOST_MEMORY;
  *made = (local){.next = open->locals, .block = born, .only_on = stream->serial};
  open->locals = made;
  return CUDA_SUCCESS;
}
