/* Instantiated graphs. A launch puts a copy's nodes on the stream, in an order that the edges allow and the seed picks.
 */
#include "capture.h"

struct CUgraphExec_st {
  CUgraph graph; /* its own copy */
  point last_launch;
};

static bool waits_outside(CUgraphNode node) { return node->work.type == CU_GRAPH_NODE_TYPE_WAIT_EVENT; }

/* A wait goes as late as it can: on a GPU it would not hold up the other branches. NULL without memory. */
static CUgraphNode *seeded_order(CUgraph graph) {
  const size_t count = graph->nodes.count;
  CUgraphNode *const order = calloc(count + 1, sizeof(CUgraphNode));
  for (size_t placed = 0; order && placed < count; placed++) {
    CUgraphNode node = graph->nodes.items[placed];
    size_t earliest = placed;
    for (bool movable = !waits_outside(node); movable && earliest; earliest -= movable)
      for (size_t i = 0; i < node->after.count; i++) movable &= node->after.items[i] != order[earliest - 1];
    size_t at = earliest + sim_random() % (placed - earliest + 1);
    for (size_t i = at; i-- > earliest;)
      if (waits_outside(order[i])) at = i;
    for (size_t i = placed; i > at; i--) order[i] = order[i - 1];
    order[at] = node;
  }
  return order;
}

/* Where a graph's nodes go: to the end of a queue, or, for a conditional's body, to its front. */
typedef CUresult pusher(queue *line, action *work);

static CUresult push_graph(queue *line, CUgraph graph, pusher *push);

typedef struct node_action {
  action base;
  queue *queue;
  const node_work *work;
  CUgraph owned;
} node_action;

static void decide(const action *self, CUresult fault) {
  const node_action *const conditional = (const node_action *)self;
  queue *const line = conditional->queue;
  if (fault || !conditional->work->condition->value) return;
  CUresult result = push_graph(line, conditional->work->inner, queue_push_next);
  if (!result && conditional->work->loops) result = queue_push_next(line, action_copy(self));
  if (result) line->context->fault = CUDA_ERROR_LAUNCH_FAILED;
}

static void reset_conditions(CUgraph graph) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const node_work *const work = &graph->nodes.items[i]->work;
    if (work->condition) work->condition->value = work->condition->initially;
    if (work->condition) reset_conditions(work->inner);
  }
}

static void begin_launch(const action *self, CUresult fault) {
  if (!fault) reset_conditions(((const node_action *)self)->owned);
}

static void end_launch(const action *self, CUresult) { graph_free(((const node_action *)self)->owned); }

static const action_type decide_type = {.finish = decide}, begin_type = {.finish = begin_launch},
                         end_type = {.finish = end_launch};

static action *new_node_action(const action_type *type, queue *line, const node_work *work, CUgraph owned) {
  return action_copy(&(node_action){{.type = type, .bytes = sizeof(node_action)}, line, work, owned}.base);
}

static CUresult push_node(queue *line, CUgraphNode node, pusher *push) {
  const node_work *const work = &node->work;
  if (work->event) return waits_outside(node) ? event_wait_on(work->event, line) : event_record_on(work->event, line);
  if (work->condition) {
    PASS(push(line, new_node_action(&decide_type, line, work, nullptr)));
    return push(line, action_waiting_for((point){})); /* the body runs before this, so a record after it is right */
  }
  if (work->inner) return push_graph(line, work->inner, push);
  return work->action && !node->disabled ? push(line, action_copy(work->action)) : CUDA_SUCCESS;
}

static CUresult push_graph(queue *line, CUgraph graph, pusher *push) {
  CUgraphNode *const order = seeded_order(graph);
  CUresult result = order ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  for (size_t i = 0; i < graph->nodes.count && !result; i++) result = push_node(line, order[i], push);
  free(order);
  return result;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  ENTER(cuGraphLaunch, NEEDS_CONTEXT);
  queue *line;
  PASS(own_queue(stream, &line));
  if (line->membership) return capture_refuse(line, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  PASS(stream_submit(stream, CU_GRAPH_NODE_TYPE_EMPTY, action_waiting_for(executable->last_launch)));
  CUgraph copy = graph_copy(executable->graph);
  action *const last = copy ? new_node_action(&end_type, line, nullptr, copy) : nullptr;
  if (!last) return graph_free(copy), CUDA_ERROR_OUT_OF_MEMORY;
  CUresult result = queue_push(line, new_node_action(&begin_type, line, nullptr, copy));
  if (!result) result = push_graph(line, copy, queue_push);
  queue_push(line, last);
  executable->last_launch = (point){line, line->queued};
  queue_limit_backlog();
  return result;
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream) {
  ENTER(cuGraphUpload, NEEDS_CONTEXT);
  return stream_submit(stream, CU_GRAPH_NODE_TYPE_EMPTY, action_waiting_for(executable->last_launch));
}

static CUresult instantiate(CUgraphExec *executable, CUgraph graph) {
  PASS(capture_check_unsafe());
  REQUIRE(*executable = calloc(1, sizeof **executable), CUDA_ERROR_OUT_OF_MEMORY);
  if (!((*executable)->graph = graph_copy(graph))) return free(*executable), CUDA_ERROR_OUT_OF_MEMORY;
  sim.census.executables++;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_bytes) {
  ENTER(cuGraphInstantiate, NEEDS_CONTEXT);
  if (culprit) *culprit = nullptr;
  if (log && log_bytes) *log = '\0';
  return instantiate(executable, graph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  ENTER(cuGraphInstantiateWithFlags, NEEDS_CONTEXT);
  return flags ? CUDA_ERROR_NOT_SUPPORTED : instantiate(executable, graph);
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  ENTER(cuGraphExecDestroy, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  graph_free(executable->graph);
  free(executable);
  sim.census.executables--;
  return CUDA_SUCCESS;
}

static bool action_can_become(CUgraphNodeType type, const action *old, const action *next) {
  return (type != CU_GRAPH_NODE_TYPE_MEMCPY && type != CU_GRAPH_NODE_TYPE_MEMSET) || transfer_can_become(old, next);
}

/* The nodes of `next` take over the places of the old ones: an update changes neither origins nor what is disabled. */
static bool take_places(CUgraph old, CUgraph next) {
  bool same = old->nodes.count == next->nodes.count;
  for (size_t i = 0; same && i < old->nodes.count; i++) {
    CUgraphNode a = old->nodes.items[i], b = next->nodes.items[i];
    same = a->work.type == b->work.type && a->after.count == b->after.count && a->work.loops == b->work.loops &&
           action_can_become(a->work.type, a->work.action, b->work.action) &&
           (!a->work.inner || take_places(a->work.inner, b->work.inner));
    for (size_t j = 0; same && j < a->after.count; j++) same = a->after.items[j]->index == b->after.items[j]->index;
    b->origin = a->origin;
    b->disabled = a->disabled;
  }
  return same;
}

static CUresult update(CUgraphExec executable, CUgraph graph, CUgraphNode *culprit, CUgraphExecUpdateResult *why) {
  CUgraph copy = graph_copy(graph);
  REQUIRE(copy, CUDA_ERROR_OUT_OF_MEMORY);
  *culprit = nullptr;
  *why = !take_places(executable->graph, copy);
  graph_free(*why ? copy : executable->graph);
  REQUIRE(!*why, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  executable->graph = copy;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode *culprit, CUgraphExecUpdateResult *why) {
  ENTER(cuGraphExecUpdate, NEEDS_CONTEXT);
  return update(executable, graph, culprit, why);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *info) {
  ENTER(cuGraphExecUpdate_v2, NEEDS_CONTEXT);
  return update(executable, graph, &info->errorNode, &info->result);
}

static CUgraphNode made_from(CUgraph graph, CUgraphNode origin) {
  if (origin->index < graph->nodes.count && graph->nodes.items[origin->index]->origin == origin)
    return graph->nodes.items[origin->index];
  CUgraphNode found = nullptr;
  for (size_t i = 0; i < graph->nodes.count && !found; i++)
    if (graph->nodes.items[i]->work.condition) found = made_from(graph->nodes.items[i]->work.inner, origin);
  return found;
}

static CUresult patch(CUgraphExec executable, CUgraphNode origin, CUgraphNodeType type, action *work) {
  CUgraphNode node = made_from(executable->graph, origin);
  return node_replace(
      node && node->work.type == type && action_can_become(type, node->work.action, work) ? node : nullptr, type, work);
}

#define PATCHER(Name, TYPE, Parameters, parameters, build, ...)                                                        \
  CUresult cuGraphExec##Name##NodeSetParams(CUgraphExec executable, CUgraphNode node,                                  \
                                            const Parameters *parameters __VA_ARGS__) {                                \
    ENTER(cuGraphExec##Name##NodeSetParams, NEEDS_CONTEXT);                                                            \
    action *made;                                                                                                      \
    PASS(build(parameters, &made));                                                                                    \
    return patch(executable, node, CU_GRAPH_NODE_TYPE_##TYPE, made);                                                   \
  }
PATCHER(Kernel, KERNEL, CUDA_KERNEL_NODE_PARAMS_v1, launch, kernel_node_action, )
PATCHER(Memcpy, MEMCPY, CUDA_MEMCPY3D, copy, copy_node_action, AND_CONTEXT)
PATCHER(Memset, MEMSET, CUDA_MEMSET_NODE_PARAMS, fill, fill_node_action, AND_CONTEXT)
PATCHER(Host, HOST, CUDA_HOST_NODE_PARAMS, call, host_node_action, )

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled) {
  ENTER(cuGraphNodeSetEnabled, NEEDS_CONTEXT);
  CUgraphNode copy = made_from(executable->graph, node);
  REQUIRE(copy && copy->work.type <= CU_GRAPH_NODE_TYPE_MEMSET, CUDA_ERROR_INVALID_VALUE);
  copy->disabled = !enabled;
  return CUDA_SUCCESS;
}
