/* Adding and changing nodes. Their work is built and checked by the same code as a stream's. */
#include "graph/graph.h"
#include "launch/launch.h"
#include "stream/event.h"
#include "stream/host_call.h"
#include "transfer/transfer.h"

cupr_work cupr_work_empty(void) { return (cupr_work){.kind = CUPR_NODE_EMPTY}; }

cupr_work cupr_work_launch(cupr_kernel *kernel, const cupr_launch_config *config, const cupr_arg *args, size_t count) {
  return (cupr_work){CUPR_NODE_LAUNCH, kernel, config, args, .count = count};
}

cupr_work cupr_work_copy(void *to, const void *from, size_t bytes) {
  return (cupr_work){CUPR_NODE_COPY, to, from, .bytes = bytes};
}

cupr_work cupr_work_fill(void *to, const void *pattern, size_t pattern_bytes, size_t count) {
  return (cupr_work){CUPR_NODE_FILL, to, pattern, .bytes = pattern_bytes, .count = count};
}

cupr_work cupr_work_call(void (*function)(void *), void *data, void (*release)(void *)) {
  return (cupr_work){CUPR_NODE_CALL, data, .function = function, .release = release};
}

cupr_work cupr_work_record(cupr_event *event) { return (cupr_work){CUPR_NODE_RECORD, .target = event}; }

cupr_work cupr_work_wait(cupr_event *event) { return (cupr_work){CUPR_NODE_WAIT, .target = event}; }

cupr_work cupr_work_graph(cupr_graph *child) { return (cupr_work){CUPR_NODE_GRAPH, .target = child}; }

/* One addition or change. */
typedef struct edit {
  cupr_graph *graph;
  const CUgraphNode *after;
  size_t count;
  CUgraphNode node; /* NULL until it is added */
  bool taken, wrong_kind;
} edit;

static CUresult change(edit *job, const work *item) {
  cupr_graph *const root = graph_root(job->graph);
  CUgraphNodeType type;
  CUresult result = cu.cuGraphNodeGetType(job->node, &type);
  job->wrong_kind = !result && type != node_type_of(item);
  if (result || job->wrong_kind) return result ? result : CUDA_ERROR_INVALID_VALUE;
  bool several_steps;
  result = node_set(job->node, item, &several_steps);
  node_facts *const facts = graph_facts(job->graph, job->node, false);
  const bool torn = result && (several_steps || facts->torn);
  root->contents.torn += (size_t)torn - facts->torn;
  facts->torn = torn;
  if (several_steps) root->state = EXECUTABLE_USELESS;
  if (result) return result;
  const bool patched =
      root->executable && root->state == EXECUTABLE_OWN && !node_patch(root->device, root->executable, job->node, item);
  /* An executable that names an event which may now be destroyed is not worth the risk of an update. */
  const executable_state left =
      item->kind == WORK_RECORD || item->kind == WORK_WAIT ? EXECUTABLE_USELESS : EXECUTABLE_BEHIND;
  if (!patched && root->state < left) root->state = left;
  return CUDA_SUCCESS;
}

static CUresult add(edit *job, const work *item) {
  CUgraphNode node;
  const CUresult result =
      node_add(job->graph->device, job->graph->contents.handle, item, job->after, job->count, &node);
  if (result) return result;
  job->node = node;
  graph_root(job->graph)->state = EXECUTABLE_USELESS;
  return CUDA_SUCCESS;
}

static bool hold_touched(keep *kept, const work *item) {
  bool held = true;
  ledger_lock();
  for (uint32_t i = 0; i < item->touched_count && held; i++) {
    resource *const touched = item->touched[i];
    held = !touched || !(touched->live || touched->holds) || keep_add(kept, touched);
  }
  ledger_unlock();
  work_note_needs(item, kept);
  return held;
}

/* All that can fail for lack of memory comes before the driver's graph is changed. */
static CUresult take(void *taker, const work *item) {
  edit *const job = taker;
  cupr_graph *const graph = job->graph;
  keep kept = {};
  job->taken = true;
  CUresult result = hold_touched(&kept, item) && graph_note_needs(graph, &kept) && graph_make_room(graph)
                        ? CUDA_SUCCESS
                        : RESULT_NO_HOST_MEMORY;
  if (!result) result = ON_DEVICE(graph->device, (job->node ? change : add)(job, item));
  if (!result) {
    node_facts *const facts = graph_facts(graph, job->node, true);
    const keep old = facts->kept;
    facts->kept = kept;
    kept = old;
  }
  keep_drop(&kept, &graph_root(graph)->launches.uses);
  return result;
}

static cupr_status build_copy(const cupr_work *wanted, edit *job) {
  place ends[2] = {{.address = (uintptr_t)wanted->target}, {.address = (uintptr_t)wanted->source}};
  if (!wanted->bytes) return CUPR_OK;
  places_find(ends, COUNT_OF(ends));
  CUPR_TRY(copy_check(job->graph->device, &ends[0], &ends[1], wanted->bytes));
  if (ends[0].kind == CUPR_MEMORY_PAGEABLE || ends[1].kind == CUPR_MEMORY_PAGEABLE)
    return refuse_pageable_in_graph(CUPR_ERR_ARGUMENT);
  return wanted->target == wanted->source
             ? CUPR_OK
             : CHECK(copy_build(&ends[0], &ends[1], wanted->bytes, take, job), "cannot make a copy node");
}

static cupr_status build_fill(const cupr_work *wanted, edit *job) {
  checked_fill fill;
  CUPR_TRY(fill_check(job->graph->device, wanted->target, wanted->source, wanted->bytes, wanted->count, &fill));
  if (!fill.bytes) return CUPR_OK;
  if (fill.target.kind == CUPR_MEMORY_PAGEABLE) return refuse_pageable_in_graph(CUPR_ERR_ARGUMENT);
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  if (job->node) IN_CONTEXT(job->graph->device, cu.cuGraphNodeGetType(job->node, &type));
  /* A node can't change its type, and which a fill needs must not depend on the pattern's value. */
  fill.by_kernel = job->node ? type == CU_GRAPH_NODE_TYPE_KERNEL : !fits_memset(fill.target.address, wanted->bytes);
  return fill_build(job->graph->device, &fill, take, job);
}

static cupr_status build_event(const cupr_work *wanted, edit *job) {
  cupr_event *const event = wanted->target;
  const bool record = wanted->kind == CUPR_NODE_RECORD;
  NEED(event);
  NEED_FEATURE(CUPR_FEATURE_EVENT_NODES);
  if (event->shared) return REFUSE(SHARED_IN_GRAPH);
  if (record && event->device != job->graph->device)
    return REFUSE("cannot record an event of another GPU than the graph's");
  resource *const touched[] = {&event->life.resource};
  CUPR_TRY(CHECK(take(job, &(work){record ? WORK_RECORD : WORK_WAIT, 1, touched, .event.event = event->handle}),
                 "cannot make an event node"));
  if (record) event_give_to_graph(event);
  return CUPR_OK;
}

static cupr_status build(const cupr_work *wanted, edit *job) {
  cupr_device *const device = job->graph->device;
  NEED_RESERVED_ZERO(wanted);
  if (job->graph->parent && wanted->kind >= CUPR_NODE_CALL && wanted->kind <= CUPR_NODE_WAIT)
    return FAIL(CUPR_ERR_UNSUPPORTED, "CUDA allows no host call or event in a conditional's body");
  switch (wanted->kind) {
  case CUPR_NODE_EMPTY: return CUPR_OK;
  case CUPR_NODE_LAUNCH:
    return launch_build(device, wanted->target, wanted->source, wanted->args, wanted->count, take, job);
  case CUPR_NODE_COPY: return build_copy(wanted, job);
  case CUPR_NODE_FILL: return build_fill(wanted, job);
  case CUPR_NODE_CALL:
    if (!wanted->function) return REFUSE("cannot make a host-call node: the function is NULL");
    return CHECK(host_call_build(device, wanted->function, wanted->target, wanted->release, take, job),
                 "cannot make a host-call node");
  case CUPR_NODE_RECORD:
  case CUPR_NODE_WAIT: return build_event(wanted, job);
  case CUPR_NODE_GRAPH:
    if (!wanted->target || wanted->target == graph_root(job->graph) || job->node)
      return REFUSE("a child must be another graph, and can't be changed afterwards");
    return graph_build_child(wanted->target, device, take, job);
  default: return REFUSE("work of kind %d makes no node. Make it with a cupr_work_ function", (int)wanted->kind);
  }
}

/* The driver would follow a stray handle. `role` starts the message. */
static cupr_status check_node(cupr_graph *graph, cupr_node node, const char *role) {
  if (!graph_facts(graph, node, false)) CUPR_TRY(CHECK(graph_learn_nodes(graph), "cannot list the graph's nodes"));
  return graph_facts(graph, node, false) ? CUPR_OK : REFUSE("%s, %p, is not a node of this graph", role, (void *)node);
}

static cupr_status check_dependencies(cupr_graph *graph, const cupr_node *after, size_t count) {
  if (count) NEED(after);
  for (size_t i = 0; i < count; i++) {
    CUPR_TRY(check_node(graph, after[i], "a dependency"));
    for (size_t j = 0; j < i; j++)
      if (after[j] == after[i]) return REFUSE("dependencies %zu and %zu are the same node", j + 1, i + 1);
  }
  return CUPR_OK;
}

cupr_status cupr_graph_add(cupr_graph *graph, cupr_work wanted, const cupr_node *after, size_t count, cupr_node *node) {
  if (node) *node = nullptr;
  NEED_GRAPH(graph);
  CUPR_TRY(check_dependencies(graph, after, count));
  edit job = {graph, after, count, nullptr, false, false};
  CUPR_TRY(build(&wanted, &job));
  if (!job.taken) CUPR_TRY(CHECK(ON_DEVICE(graph->device, add(&job, nullptr)), "cannot make an empty node"));
  graph_facts(graph, job.node, true); /* only saves a later search */
  if (node) *node = job.node;
  return CUPR_OK;
}

cupr_status cupr_graph_change(cupr_graph *graph, cupr_node node, cupr_work wanted) {
  NEED_GRAPH(graph);
  CUPR_TRY(check_node(graph, node, "the node to change"));
  edit job = {graph, nullptr, 0, node, false, false};
  const cupr_status status = build(&wanted, &job);
  retired_collect_prompt(graph->device);
  if (job.wrong_kind) return REFUSE("cannot change the node: it can only take work of its own kind");
  return status || job.taken ? status
                             : REFUSE("cannot change the node to work of zero size. Disable it with cupr_graph_enable");
}

cupr_status cupr_graph_enable(cupr_graph *graph, cupr_node node, bool enabled) {
  NEED_GRAPH(graph);
  NEED_FEATURE(CUPR_FEATURE_DISABLING);
  CUPR_TRY(check_node(graph, node, "the node to enable or disable"));
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  CUPR_TRY(CHECK(IN_CONTEXT(graph->device, cu.cuGraphNodeGetType(node, &type)), "cannot enable or disable the node"));
  if (type > CU_GRAPH_NODE_TYPE_MEMSET) return REFUSE("only launch, copy and fill nodes can be disabled");
  node_facts *const facts = graph_facts(graph, node, false);
  if (facts->disabled != enabled) return CUPR_OK;
  cupr_graph *const root = graph_root(graph);
  facts->disabled = !enabled;
  root->contents.disabled += enabled ? SIZE_MAX : 1;
  if (!root->executable || root->state != EXECUTABLE_OWN ||
      ON_DEVICE(root->device, cu.cuGraphNodeSetEnabled(root->executable, node, enabled)))
    root->state = EXECUTABLE_USELESS;
  return CUPR_OK;
}

cupr_status cupr_graph_condition(cupr_graph *graph, bool initially, cupr_condition *condition) {
  NEED_OUTPUT(condition);
  NEED_GRAPH(graph);
  NEED_FEATURE(CUPR_FEATURE_CONDITIONALS);
  cupr_device *const device = graph->device;
  return CHECK(ON_DEVICE(device, cu.cuGraphConditionalHandleCreate(condition, graph->contents.handle, device->context,
                                                                   initially, CU_GRAPH_COND_ASSIGN_DEFAULT)),
               "cannot make a condition");
}

static cupr_status add_conditional(cupr_graph *graph, cupr_condition condition, int type, const cupr_node *after,
                                   size_t count, cupr_graph **body, cupr_node *node) {
  NEED_FEATURE(CUPR_FEATURE_CONDITIONALS);
  CUPR_TRY(check_dependencies(graph, after, count));
  CUgraphNodeParams parameters = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL, .reserved1 = {}};
  parameters.conditional.handle = condition;
  parameters.conditional.type = type;
  parameters.conditional.size = 1;
  parameters.conditional.ctx = graph->device->context;
  CUgraphNode added = nullptr;
  cupr_graph *const made = graph_make_room(graph) ? graph_new(graph->device, nullptr, true) : nullptr;
  const CUresult result =
      made ? ON_DEVICE(graph->device, cu.cuGraphAddNode(&added, graph->contents.handle, after, count, &parameters))
           : RESULT_NO_HOST_MEMORY;
  if (result)
    return free(made),
           CHECK(result, "cannot add a conditional node; each needs a condition of its own, from this graph");
  made->contents.handle = parameters.conditional.phGraph_out[0];
  made->parent = graph;
  *body = graph_facts(graph, added, true)->body = made;
  graph_root(graph)->contents.conditionals = true;
  graph_root(graph)->state = EXECUTABLE_USELESS;
  if (node) *node = added;
  return CUPR_OK;
}

cupr_status cupr_graph_add_if(cupr_graph *graph, cupr_condition condition, const cupr_node *after, size_t count,
                              cupr_graph **body, cupr_node *node) {
  if (node) *node = nullptr;
  NEED_OUTPUT(body);
  NEED_GRAPH(graph);
  return add_conditional(graph, condition, CU_GRAPH_COND_TYPE_IF, after, count, body, node);
}

cupr_status cupr_graph_add_while(cupr_graph *graph, cupr_condition condition, const cupr_node *after, size_t count,
                                 cupr_graph **body, cupr_node *node) {
  if (node) *node = nullptr;
  NEED_OUTPUT(body);
  NEED_GRAPH(graph);
  return add_conditional(graph, condition, CU_GRAPH_COND_TYPE_WHILE, after, count, body, node);
}
