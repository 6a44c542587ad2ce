/* A graph's life: making, launching, updating and destroying it. */
#include "graph/graph.h"

#include "stream/capture.h"

cupr_graph *graph_new(cupr_device *device, CUgraph handle, bool borrowed) {
  cupr_graph *const made = calloc(1, sizeof *made);
  if (!made) return nullptr;
  made->launches.live = true;
  made->device = device;
  made->contents = (graph_contents){.handle = handle, .borrowed = borrowed};
  os_mutex_init(&made->lock);
  return made;
}

cupr_graph *graph_root(cupr_graph *graph) {
  while (graph->parent) graph = graph->parent;
  return graph;
}

static node_facts *slot_for(const graph_contents *contents, CUgraphNode node) {
  size_t at = (uintptr_t)node * 0x9e3779b97f4a7c15 >> 32;
  while (contents->facts[at %= contents->fact_slots].node && contents->facts[at].node != node) at++;
  return &contents->facts[at];
}

bool graph_make_room(cupr_graph *graph) {
  if (2 * graph->contents.fact_count < graph->contents.fact_slots) return true;
  graph_contents grown = graph->contents;
  grown.fact_slots = max_size(8, 2 * grown.fact_slots);
  if (!(grown.facts = calloc(grown.fact_slots, sizeof *grown.facts))) return false;
  EACH_FACT(facts, graph) * slot_for(&grown, facts->node) = *facts;
  free(graph->contents.facts);
  graph->contents.facts = grown.facts;
  graph->contents.fact_slots = grown.fact_slots;
  return true;
}

node_facts *graph_facts(cupr_graph *graph, CUgraphNode node, bool create) {
  graph_contents *const contents = &graph->contents;
  if (create && !graph_make_room(graph)) return nullptr;
  node_facts *const slot = contents->facts && node ? slot_for(contents, node) : nullptr;
  if (!slot || slot->node || !create) return slot && slot->node ? slot : nullptr;
  contents->fact_count++;
  slot->node = node;
  return slot;
}

bool graph_note_needs(cupr_graph *graph, keep *kept) {
  graph_contents *const contents = &graph_root(graph)->contents;
  contents->host_calls |= kept->host_calls;
  contents->outside_waits |= kept->outside_waits;
  label_add(&contents->kernels, kept->kernels.text);
  ledger_lock();
  const bool noted = uses_add_all(&contents->inherited, &kept->inherited);
  ledger_unlock();
  return noted;
}

/* The driver's graph goes first: it names events and kernels that die when they are let go of. */
static void drop_contents(cupr_graph *graph, use_set *uses) {
  graph_contents *const contents = &graph->contents;
  if (!contents->borrowed) ON_DEVICE(graph->device, cu.cuGraphDestroy(contents->handle));
  EACH_FACT(facts, graph) {
    keep_drop(&facts->kept, uses);
    if (facts->body) drop_contents(facts->body, uses);
    free(facts->body);
  }
  keep_drop(&contents->captured, uses);
  uses_clear(&contents->inherited);
  free(contents->facts);
}

cupr_status cupr_graph_create(cupr_device *device, cupr_graph **graph) {
  NEED_OUTPUT(graph);
  NEED(device);
  NEED_FEATURE(CUPR_FEATURE_GRAPHS);
  CUgraph handle = nullptr;
  CUPR_TRY(CHECK(ON_DEVICE(device, cu.cuGraphCreate(&handle, 0)), "cannot create a graph"));
  if ((*graph = graph_new(device, handle, false))) return CUPR_OK;
  ON_DEVICE(device, cu.cuGraphDestroy(handle));
  return CHECK(RESULT_NO_HOST_MEMORY, "cannot create a graph");
}

cupr_status cupr_graph_borrow(cupr_device *device, struct CUgraph_st *handle, cupr_graph **graph) {
  NEED_OUTPUT(graph);
  NEED(device);
  NEED(handle);
  NEED_FEATURE(CUPR_FEATURE_GRAPHS);
  return CHECK(IN_CONTEXT(device, (*graph = graph_new(device, handle, true)) ? CUDA_SUCCESS : RESULT_NO_HOST_MEMORY),
               "cannot borrow a graph");
}

struct CUgraph_st *cupr_graph_handle(cupr_graph *graph) {
  if (!graph) return nullptr;
  if (process_barred()) return graph->contents.handle;
  cupr_graph *const root = graph_root(graph);
  os_mutex_lock(&root->lock);
  if (root->state < EXECUTABLE_BEHIND) root->state = EXECUTABLE_BEHIND;
  os_mutex_unlock(&root->lock);
  return graph->contents.handle;
}

static CUresult disable_nodes(cupr_graph *graph, CUgraphExec executable) {
  CUresult result = CUDA_SUCCESS;
  EACH_FACT(facts, graph) {
    if (!result && facts->disabled) result = cu.cuGraphNodeSetEnabled(executable, facts->node, 0);
    if (!result && facts->body) result = disable_nodes(facts->body, executable);
  }
  return result;
}

/* The driver runs one launch at a time only of one executable, and launches share the graph's own blocks. */
static bool follow_earlier_launches(cupr_graph *graph) {
  ledger_lock();
  const bool noted = uses_add_all(&graph->contents.inherited, &graph->launches.uses);
  ledger_unlock();
  return noted;
}

/* The graph's lock is held, and its context is current. Disabling names nodes, which only their own executable knows.
 */
static CUresult bring_up_to_date(cupr_graph *graph) {
  if (graph->executable && (graph->state == EXECUTABLE_USELESS || graph->contents.disabled)) {
    cu.cuGraphExecDestroy(graph->executable);
    graph->executable = nullptr;
  }
  bool instantiated;
  CUresult result = update_or_instantiate(graph->contents.handle, &graph->executable, &instantiated);
  if (!result && instantiated && !follow_earlier_launches(graph)) result = RESULT_NO_HOST_MEMORY;
  if (!result && graph->contents.disabled) result = disable_nodes(graph, graph->executable);
  graph->state = result ? EXECUTABLE_USELESS : instantiated ? EXECUTABLE_OWN : EXECUTABLE_UPDATED;
  return result;
}

static CUresult follow_inherited(cupr_stream *stream, cupr_graph *graph) {
  use_set *const inherited = &graph->contents.inherited;
  ledger_lock();
  uses_prune(inherited);
  ledger_unlock();
  return stream_follow_all(stream, inherited);
}

static CUresult queue(cupr_stream *stream, cupr_graph *graph, work_kind kind) {
  os_mutex_lock(&graph->lock);
  const bool ready = graph->executable && graph->state < EXECUTABLE_BEHIND;
  CUresult result = ready ? CUDA_SUCCESS : WITH_ROOM(graph->device, ON_DEVICE(graph->device, bring_up_to_date(graph)));
  if (!result && kind == WORK_GRAPH && graph->contents.inherited.count) result = follow_inherited(stream, graph);
  resource *const touched[] = {&graph->launches};
  const bool host_calls =
      graph->contents.host_calls || (graph->contents.outside_waits && timelines_have_host_calls(nullptr));
  if (!result && (kind == WORK_GRAPH || (cu.cuGraphUpload && !stream_capturing(stream))))
    result = submit(
        stream,
        &(work){kind, 1, touched, .graph = {graph->executable, nullptr, host_calls, false, &graph->contents.kernels}},
        nullptr);
  os_mutex_unlock(&graph->lock);
  return result;
}

static cupr_status check_whole(const cupr_graph *graph, const cupr_device *device) {
  if (graph->parent) return REFUSE("this graph is a conditional's body, which runs only as a part of its own graph");
  if (graph->contents.torn)
    return REFUSE("a change to one of the graph's nodes failed half-way. Change that node again");
  return graph->device == device
             ? CUPR_OK
             : REFUSE("the graph is for GPU %d, not GPU %d", graph->device->ordinal, device->ordinal);
}

static size_t list_kept(const keep *kept, resource **list, size_t count) {
  for (size_t i = 0; list && i < kept->count; i++) list[count + i] = kept->holds[i].resource;
  return count + kept->count;
}

/* With no list, only counts. */
static size_t list_all_kept(const cupr_graph *graph, resource **list) {
  size_t count = list_kept(&graph->contents.captured, list, 0);
  EACH_FACT(facts, graph) count = list_kept(&facts->kept, list, count);
  return count;
}

cupr_status graph_build_child(cupr_graph *child, const cupr_device *device, work_taker *take, void *taker) {
  CUPR_TRY(check_whole(child, device));
  if (child->contents.conditionals || child->contents.disabled)
    return FAIL(CUPR_ERR_UNSUPPORTED, "CUDA can't make a child of a graph with %s nodes",
                child->contents.disabled ? "disabled" : "conditional");
  const size_t count = list_all_kept(child, nullptr);
  resource **const touched = calloc(count + 1, sizeof(resource *));
  if (touched) list_all_kept(child, touched);
  const work item = {WORK_GRAPH, (uint32_t)count, touched,
                     .graph = {nullptr, child->contents.handle, child->contents.host_calls,
                               child->contents.outside_waits, &child->contents.kernels}};
  const CUresult result = touched ? take(taker, &item) : RESULT_NO_HOST_MEMORY;
  free(touched);
  return CHECK(result, "cannot make a child node of the graph");
}

cupr_status cupr_graph_launch(cupr_stream *stream, cupr_graph *graph) {
  NEED_STREAM(stream);
  NEED(graph);
  if (stream_capturing(stream)) {
    NEED_FEATURE(CUPR_FEATURE_CAPTURE_EDITS);
    return graph_build_child(graph, stream->device, submit_to, stream);
  }
  CUPR_TRY(check_whole(graph, stream->device));
  return CHECK(queue(stream, graph, WORK_GRAPH), "cannot launch the graph");
}

cupr_status cupr_graph_upload(cupr_stream *stream, cupr_graph *graph) {
  NEED_STREAM(stream);
  NEED(graph);
  CUPR_TRY(check_whole(graph, stream->device));
  return CHECK(queue(stream, graph, WORK_UPLOAD), "cannot upload the graph");
}

static void destroy_executable(cupr_graph *graph) {
  if (graph->executable) ON_DEVICE(graph->device, cu.cuGraphExecDestroy(graph->executable));
}

cupr_status cupr_graph_update(cupr_graph *graph, cupr_graph **newer) {
  NEED_GRAPH(graph);
  NEED(newer);
  NEED(*newer);
  cupr_graph *const source = *newer;
  if (source == graph) return REFUSE("cannot update a graph from itself");
  CUPR_TRY(check_whole(graph, source->device));
  CUPR_TRY(check_whole(source, graph->device));
  ledger_lock();
  const bool noted = uses_add_all(&graph->launches.uses, &source->launches.uses) &&
                     uses_add_all(&source->contents.inherited, &source->launches.uses);
  ledger_unlock();
  if (!noted) return CHECK(RESULT_NO_HOST_MEMORY, "cannot update the graph");
  /* An update would leave the old nodes disabled. */
  graph->state =
      graph->contents.disabled || graph->state == EXECUTABLE_USELESS ? EXECUTABLE_USELESS : EXECUTABLE_BEHIND;
  const graph_contents old = graph->contents;
  graph->contents = source->contents;
  source->contents = old;
  EACH_FACT(facts, graph) if (facts->body) facts->body->parent = graph;
  /* Now, while what the old nodes name is still there. If it fails, the next launch tries again and reports it. */
  if (graph->executable) ON_DEVICE(graph->device, bring_up_to_date(graph));
  destroy_executable(source);
  drop_contents(source, &graph->launches.uses);
  uses_clear(&source->launches.uses);
  free(source);
  *newer = nullptr;
  retired_collect_prompt(graph->device);
  return CUPR_OK;
}

void cupr_graph_destroy(cupr_graph *graph) {
  if (!graph || graph->parent || process_barred()) return;
  cupr_device *const device = graph->device;
  destroy_executable(graph);
  drop_contents(graph, &graph->launches.uses);
  uses_clear(&graph->launches.uses);
  free(graph);
  retired_collect_prompt(device);
}
