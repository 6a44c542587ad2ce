/* Streams and host functions. Handles are reused, the last one freed first. */
#include "capture.h"

struct CUstream_st {
  CUstream next;
  queue *queue; /* NULL once destroyed */
  int priority;
};

static CUstream spare_streams;

static bool is_created(CUstream stream) { return (uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD; }

queue *stream_queue(CUstream stream) {
  static thread_local queue *per_thread[SIM_MAX_DEVICES];
  if (is_created(stream)) return stream->queue;
  CUcontext context = current_context();
  if (!context) return nullptr;
  if (stream != CU_STREAM_PER_THREAD) return context->legacy;
  if (!per_thread[context->ordinal]) per_thread[context->ordinal] = queue_open(context, true);
  return per_thread[context->ordinal];
}

CUresult own_queue(CUstream stream, queue **line) {
  *line = stream_queue(stream);
  return *line && (*line)->context == current_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult join_implicitly(queue *line) {
  const queue *const legacy = line->context->legacy;
  PASS(capture_check_legacy(line));
  for (queue *other = queue_first(); other; other = other->next) {
    if (!other->first || other->context != line->context ||
        !(line == legacy ? other->blocking : line->blocking && other == legacy))
      continue;
    PASS(queue_push(line, action_waiting_for((point){other, other->queued})));
  }
  return CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, CUgraphNodeType type, action *work) {
  REQUIRE(work, CUDA_ERROR_OUT_OF_MEMORY);
  queue *line;
  CUresult result = own_queue(stream, &line);
  if (!result && line->membership && type != CU_GRAPH_NODE_TYPE_EMPTY)
    return capture_add(line, (node_work){.type = type, .action = work});
  if (!result)
    result = line->membership ? capture_refuse(line, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) : join_implicitly(line);
  if (result) return free(work), result;
  queue_push(line, work);
  queue_limit_backlog();
  return CUDA_SUCCESS;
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

CUresult cuStreamDestroy_v2(CUstream stream) {
  ENTER(cuStreamDestroy_v2, NEEDS_CONTEXT);
  REQUIRE(is_created(stream) && stream->queue, CUDA_ERROR_INVALID_HANDLE);
  capture_leave(stream->queue);
  stream->queue->open = false;
  stream->queue = nullptr;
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

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags) {
  ENTER(cuStreamGetFlags, NEEDS_CONTEXT);
  REQUIRE(stream_queue(stream), CUDA_ERROR_INVALID_HANDLE);
  *flags = is_created(stream) && !stream->queue->blocking ? CU_STREAM_NON_BLOCKING : 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
  ENTER(cuStreamGetCtx, NEEDS_INIT);
  REQUIRE(stream_queue(stream), CUDA_ERROR_INVALID_HANDLE);
  *context = stream_queue(stream)->context;
  return CUDA_SUCCESS;
}

static CUresult settle_stream(CUstream stream, bool wait) {
  queue *line;
  PASS(own_queue(stream, &line));
  if (line->membership) return capture_refuse(line, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  PASS(capture_check_unsafe());
  if (wait && line == line->context->legacy) PASS(join_implicitly(line));
  return point_settle((point){line, line->queued}, wait);
}

CUresult cuStreamQuery(CUstream stream) {
  ENTER(cuStreamQuery, NEEDS_CONTEXT);
  return settle_stream(stream, false);
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER(cuStreamSynchronize, NEEDS_CONTEXT);
  return settle_stream(stream, true);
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

CUresult host_node_action(const CUDA_HOST_NODE_PARAMS *call, action **made) {
  *made = action_copy(
      &(host_action){{.type = &host_type, .bytes = sizeof(host_action)}, .function = call->fn, .data = call->userData}
           .base);
  return *made ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
  ENTER(cuLaunchHostFunc, NEEDS_CONTEXT);
  action *call;
  PASS(host_node_action(&(CUDA_HOST_NODE_PARAMS){function, data}, &call));
  return stream_submit(stream, CU_GRAPH_NODE_TYPE_HOST, call);
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback function, void *data, unsigned flags) {
  ENTER(cuStreamAddCallback, NEEDS_CONTEXT);
  REQUIRE(!flags, CUDA_ERROR_INVALID_VALUE);
  const host_action call = {{.type = &host_type, .bytes = sizeof call, .survives_fault = true},
                            nullptr,
                            function,
                            stream,
                            current_context(),
                            data};
  return stream_submit(stream, CU_GRAPH_NODE_TYPE_EMPTY, action_copy(&call.base));
}
