#include "capture.h"

typedef struct capture {
  struct capture *next;
  uint64_t id;
  CUgraph graph;
  queue *origin;
  CUstreamCaptureMode mode;
  pthread_t thread;
  bool ruined;
} capture;

/* A stream's part in a capture. */
typedef struct membership {
  capture *capture;
  node_list tips;
} membership;

static capture *captures;
static thread_local CUstreamCaptureMode thread_mode;

static CUresult ruin(capture *open, CUresult code) {
  open->ruined = true;
  return code;
}

CUresult capture_refuse(const queue *line, CUresult code) {
  capture *const open = line->membership->capture;
  return ruin(open, open->ruined ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : code);
}

static capture *capture_with(uint64_t id) {
  capture *open = captures;
  while (open && open->id != id) open = open->next;
  return open;
}

CUresult capture_refuse_marked(const captured_point *mark) {
  capture *const open = capture_with(mark->capture);
  return open ? ruin(open, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_INVALID_VALUE;
}

CUresult capture_check_unsafe(void) {
  CUresult result = CUDA_SUCCESS;
  for (capture *open = captures; open && thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED; open = open->next)
    if (pthread_equal(open->thread, pthread_self())
            ? open->mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : open->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
      result = ruin(open, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return result;
}

CUresult capture_check_context(CUcontext context) {
  CUresult result = CUDA_SUCCESS;
  for (capture *open = captures; open; open = open->next)
    if (open->origin->context == context) result = ruin(open, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return result;
}

/* A blocking stream that is capturing, if the queue is its legacy stream. */
static const queue *legacy_conflict(const queue *line) {
  const queue *other = captures && line == line->context->legacy ? queue_first() : nullptr;
  while (other && !(other->membership && other->blocking && other->context == line->context)) other = other->next;
  return other;
}

CUresult capture_check_legacy(const queue *line) {
  const queue *const other = legacy_conflict(line);
  return other ? ruin(other->membership->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

static CUresult add_all(node_list *list, const CUgraphNode *nodes, size_t count) {
  for (size_t i = 0; i < count; i++) PASS(node_list_add(list, nodes[i]));
  return CUDA_SUCCESS;
}

CUresult capture_add(queue *line, node_work work) {
  membership *const member = line->membership;
  if (member->capture->ruined) return free(work.action), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  CUgraphNode node;
  PASS(graph_add(member->capture->graph, work, member->tips.items, member->tips.count, &node));
  member->tips.count = 0;
  return node_list_add(&member->tips, node);
}

CUresult capture_mark(const queue *line, captured_point *mark) {
  const membership *const member = line->membership;
  REQUIRE(!member->capture->ruined, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  mark->capture = member->capture->id;
  mark->tips.count = 0;
  return add_all(&mark->tips, member->tips.items, member->tips.count);
}

static CUresult enrol(queue *line, capture *open) {
  REQUIRE(line->membership = calloc(1, sizeof *line->membership), CUDA_ERROR_OUT_OF_MEMORY);
  line->membership->capture = open;
  return CUDA_SUCCESS;
}

CUresult capture_wait(queue *line, const captured_point *mark) {
  capture *const open = capture_with(mark->capture);
  REQUIRE(open, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(!open->ruined, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  if (line == line->context->legacy) return ruin(open, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!line->membership) PASS(enrol(line, open));
  if (line->membership->capture != open) return capture_refuse(line, ruin(open, CUDA_ERROR_STREAM_CAPTURE_MERGE));
  return add_all(&line->membership->tips, mark->tips.items, mark->tips.count);
}

static void dismiss(queue *line) {
  free(line->membership->tips.items);
  free(line->membership);
  line->membership = nullptr;
}

/* Whether the end of the origin comes after all the work of the other streams. */
static bool all_joined(const capture *open) {
  const node_list *const nodes = &open->graph->nodes, *const tips = &open->origin->membership->tips;
  bool *const behind = calloc(nodes->count + 1, sizeof *behind), joined = true;
  if (!behind) return true;
  for (size_t i = 0; i < tips->count; i++) behind[tips->items[i]->index] = true;
  for (size_t i = nodes->count; i-- > 0;)
    for (size_t j = 0; behind[i] && j < nodes->items[i]->after.count; j++)
      behind[nodes->items[i]->after.items[j]->index] = true;
  for (size_t i = 0; i < nodes->count; i++) joined &= behind[i];
  free(behind);
  return joined;
}

/* Returns its graph. */
static CUgraph close_capture(capture *over) {
  for (queue *line = queue_first(); line; line = line->next)
    if (line->membership && line->membership->capture == over) dismiss(line);
  capture **link = &captures;
  while (*link != over) link = &(*link)->next;
  *link = over->next;
  CUgraph graph = over->graph;
  free(over);
  return graph;
}

void capture_leave(queue *line) {
  if (line->membership && line->membership->capture->origin == line)
    graph_free(close_capture(line->membership->capture));
  if (line->membership) dismiss(line);
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  static uint64_t last_id;
  ENTER(cuStreamBeginCapture_v2, NEEDS_CONTEXT);
  queue *line;
  PASS(own_queue(stream, &line));
  REQUIRE((unsigned)mode <= CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(line != line->context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(!line->membership, CUDA_ERROR_ILLEGAL_STATE);
  capture *const made = malloc(sizeof *made);
  REQUIRE(made, CUDA_ERROR_OUT_OF_MEMORY);
  *made = (capture){captures, ++last_id, graph_new(), line, mode, pthread_self(), false};
  captures = made;
  if (made->graph && !enrol(line, made)) return CUDA_SUCCESS;
  graph_free(close_capture(made));
  return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  ENTER(cuStreamEndCapture, NEEDS_CONTEXT);
  queue *line;
  *graph = nullptr;
  PASS(own_queue(stream, &line));
  REQUIRE(line->membership, CUDA_ERROR_ILLEGAL_STATE);
  capture *const open = line->membership->capture;
  if (open->origin != line) return ruin(open, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  const bool own = open->mode == CU_STREAM_CAPTURE_MODE_RELAXED || pthread_equal(open->thread, pthread_self());
  const CUresult result = !own               ? CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD
                          : open->ruined     ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                          : all_joined(open) ? CUDA_SUCCESS
                                             : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  if (result)
    graph_free(close_capture(open));
  else
    sim.census.graphs += (*graph = close_capture(open)) != nullptr;
  return result;
}

static CUresult capture_info(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                             const CUgraphNode **tips, size_t *count) {
  const queue *const line = stream_queue(stream);
  REQUIRE(line, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(!legacy_conflict(line), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  const membership *const member = line->membership;
  *status = !member                   ? CU_STREAM_CAPTURE_STATUS_NONE
            : member->capture->ruined ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                      : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (!member || member->capture->ruined) return CUDA_SUCCESS;
  if (id) *id = member->capture->id;
  if (graph) *graph = member->capture->graph;
  if (tips) *tips = member->tips.items;
  if (count) *count = member->tips.count;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  ENTER(cuStreamIsCapturing, NEEDS_CONTEXT);
  return capture_info(stream, status, nullptr, nullptr, nullptr, nullptr);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id) {
  ENTER(cuStreamGetCaptureInfo, NEEDS_CONTEXT);
  return capture_info(stream, status, id, nullptr, nullptr, nullptr);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                   const CUgraphNode **tips, size_t *count) {
  ENTER(cuStreamGetCaptureInfo_v2, NEEDS_CONTEXT);
  return capture_info(stream, status, id, graph, tips, count);
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *tips, size_t count, unsigned flags) {
  ENTER(cuStreamUpdateCaptureDependencies, NEEDS_CONTEXT);
  queue *line;
  PASS(own_queue(stream, &line));
  REQUIRE(line->membership, CUDA_ERROR_ILLEGAL_STATE);
  if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) line->membership->tips.count = 0;
  return add_all(&line->membership->tips, tips, count);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  ENTER(cuThreadExchangeStreamCaptureMode, NEEDS_INIT);
  const CUstreamCaptureMode before = thread_mode;
  thread_mode = *mode;
  *mode = before;
  return CUDA_SUCCESS;
}
