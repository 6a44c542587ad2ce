/* Building and reading graphs. */
#include "graph.h"

#include <string.h>

struct CUuserObject_st {
  CUhostFn destroy;
  void *data;
  unsigned references;
};

static CUresult append(node_list *list, CUgraphNode node) {
  CUgraphNode *const grown = realloc(list->items, (list->count + 1) * sizeof(CUgraphNode));
  REQUIRE(grown, CUDA_ERROR_OUT_OF_MEMORY);
  list->items = grown;
  grown[list->count++] = node;
  return CUDA_SUCCESS;
}

CUresult node_list_add(node_list *list, CUgraphNode node) {
  for (size_t i = list->count; i-- > 0;)
    if (list->items[i] == node) return CUDA_SUCCESS;
  return append(list, node);
}

static void release_object(CUuserObject object, unsigned references) {
  if (object->references -= references) return;
  object->destroy(object->data);
  free(object);
}

static CUresult attach_object(CUgraph graph, CUuserObject object) {
  CUuserObject *const grown = realloc(graph->objects, (graph->object_count + 1) * sizeof(CUuserObject));
  REQUIRE(grown, CUDA_ERROR_OUT_OF_MEMORY);
  graph->objects = grown;
  grown[graph->object_count++] = object;
  object->references++;
  return CUDA_SUCCESS;
}

CUgraph graph_new(void) { return calloc(1, sizeof(struct CUgraph_st)); }

static void free_work(node_work work) {
  free(work.action);
  graph_free(work.inner);
}

static void free_node(CUgraphNode node) {
  free_work(node->work);
  free(node->after.items);
  free(node);
}

void graph_free(CUgraph graph) {
  if (!graph) return;
  for (size_t i = 0; i < graph->nodes.count; i++) free_node(graph->nodes.items[i]);
  for (size_t i = 0; i < graph->object_count; i++) release_object(graph->objects[i], 1);
  free(graph->nodes.items);
  free(graph->objects);
  free(graph);
}

static bool allowed_in_a_body(node_work work) {
  for (size_t i = 0; work.inner && i < work.inner->nodes.count; i++)
    if (!allowed_in_a_body(work.inner->nodes.items[i]->work)) return false;
  return work.type != CU_GRAPH_NODE_TYPE_HOST && !work.event;
}

static CUresult link_node(CUgraph graph, CUgraphNode made, const CUgraphNode *after, size_t count) {
  for (size_t i = 0; i < count; i++) {
    REQUIRE(after[i] && after[i]->graph == graph, CUDA_ERROR_INVALID_VALUE);
    PASS(node_list_add(&made->after, after[i]));
  }
  REQUIRE(made->after.count == count && (!graph->is_body || allowed_in_a_body(made->work)), CUDA_ERROR_INVALID_VALUE);
  return append(&graph->nodes, made);
}

CUresult graph_add(CUgraph graph, node_work work, const CUgraphNode *after, size_t count, CUgraphNode *node) {
  CUgraphNode made = malloc(sizeof *made);
  if (!made) return free_work(work), CUDA_ERROR_OUT_OF_MEMORY;
  *made = (struct CUgraphNode_st){.graph = graph, .index = graph->nodes.count, .work = work};
  const CUresult result = link_node(graph, made, after, count);
  if (!result) return *node = made, CUDA_SUCCESS;
  free_node(made);
  return result;
}

static CUresult copy_node(CUgraph copy, CUgraphNode original) {
  node_work work = original->work;
  CUgraphNode made;
  if (work.action) REQUIRE(work.action = action_copy(work.action), CUDA_ERROR_OUT_OF_MEMORY);
  if (work.inner && !(work.inner = graph_copy(work.inner))) return free(work.action), CUDA_ERROR_OUT_OF_MEMORY;
  PASS(graph_add(copy, work, nullptr, 0, &made));
  made->origin = original;
  made->disabled = original->disabled;
  for (size_t i = 0; i < original->after.count; i++)
    PASS(node_list_add(&made->after, copy->nodes.items[original->after.items[i]->index]));
  return CUDA_SUCCESS;
}

CUgraph graph_copy(CUgraph graph) {
  CUgraph copy = graph_new();
  CUresult result = copy ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  for (size_t i = 0; i < graph->nodes.count && !result; i++) result = copy_node(copy, graph->nodes.items[i]);
  for (size_t i = 0; i < graph->object_count && !result; i++) result = attach_object(copy, graph->objects[i]);
  if (result) graph_free(copy);
  return result ? nullptr : copy;
}

CUresult node_replace(CUgraphNode node, CUgraphNodeType type, action *work) {
  const CUresult result = !node || node->work.type != type    ? CUDA_ERROR_INVALID_VALUE
                          : type == CU_GRAPH_NODE_TYPE_KERNEL ? kernel_node_inherit(work, node->work.action)
                                                              : CUDA_SUCCESS;
  free(result ? work : node->work.action);
  PASS(result);
  node->work.action = work;
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
  ENTER(cuGraphCreate, NEEDS_INIT);
  REQUIRE(!flags, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(*graph = graph_new(), CUDA_ERROR_OUT_OF_MEMORY);
  sim.census.graphs++;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  ENTER(cuGraphDestroy, NEEDS_INIT);
  REQUIRE(graph && !graph->is_body, CUDA_ERROR_INVALID_VALUE);
  graph_free(graph);
  sim.census.graphs--;
  return CUDA_SUCCESS;
}

/* The adder and the setter of a node that is one action. The last argument is what only the adder takes. */
#define ACTION_NODE(Name, TYPE, Parameters, parameters, build, ...)                                                    \
  CUresult cuGraphAdd##Name##Node(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,            \
                                  const Parameters *parameters __VA_ARGS__) {                                          \
    ENTER(cuGraphAdd##Name##Node, NEEDS_CONTEXT);                                                                      \
    node_work work = {.type = CU_GRAPH_NODE_TYPE_##TYPE};                                                              \
    PASS(build(parameters, &work.action));                                                                             \
    return graph_add(graph, work, after, count, node);                                                                 \
  }                                                                                                                    \
  CUresult cuGraph##Name##NodeSetParams(CUgraphNode node, const Parameters *parameters) {                              \
    ENTER(cuGraph##Name##NodeSetParams, NEEDS_CONTEXT);                                                                \
    action *made;                                                                                                      \
    PASS(build(parameters, &made));                                                                                    \
    return node_replace(node, CU_GRAPH_NODE_TYPE_##TYPE, made);                                                        \
  }
ACTION_NODE(Kernel, KERNEL, CUDA_KERNEL_NODE_PARAMS_v1, launch, kernel_node_action, )
ACTION_NODE(Memcpy, MEMCPY, CUDA_MEMCPY3D, copy, copy_node_action, AND_CONTEXT)
ACTION_NODE(Memset, MEMSET, CUDA_MEMSET_NODE_PARAMS, fill, fill_node_action, AND_CONTEXT)
ACTION_NODE(Host, HOST, CUDA_HOST_NODE_PARAMS, call, host_node_action, )

#define EVENT_NODE(Name, TYPE)                                                                                         \
  CUresult cuGraphAddEvent##Name##Node(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,       \
                                       CUevent event) {                                                                \
    ENTER(cuGraphAddEvent##Name##Node, NEEDS_INIT);                                                                    \
    return graph_add(graph, (node_work){.type = TYPE, .event = event}, after, count, node);                            \
  }                                                                                                                    \
  CUresult cuGraphEvent##Name##NodeSetEvent(CUgraphNode node, CUevent event) {                                         \
    ENTER(cuGraphEvent##Name##NodeSetEvent, NEEDS_INIT);                                                               \
    REQUIRE(node->work.type == (TYPE), CUDA_ERROR_INVALID_VALUE);                                                      \
    node->work.event = event;                                                                                          \
    return CUDA_SUCCESS;                                                                                               \
  }
EVENT_NODE(Record, CU_GRAPH_NODE_TYPE_EVENT_RECORD)
EVENT_NODE(Wait, CU_GRAPH_NODE_TYPE_WAIT_EVENT)

CUresult cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count) {
  ENTER(cuGraphAddEmptyNode, NEEDS_INIT);
  return graph_add(graph, (node_work){.type = CU_GRAPH_NODE_TYPE_EMPTY}, after, count, node);
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                                  CUgraph child) {
  ENTER(cuGraphAddChildGraphNode, NEEDS_INIT);
  for (size_t i = 0; i < child->nodes.count; i++)
    REQUIRE(!child->nodes.items[i]->work.condition, CUDA_ERROR_NOT_SUPPORTED);
  const node_work work = {.type = CU_GRAPH_NODE_TYPE_GRAPH, .inner = graph_copy(child)};
  return work.inner ? graph_add(graph, work, after, count, node) : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph, CUcontext context,
                                        unsigned initially, unsigned flags) {
  ENTER(cuGraphConditionalHandleCreate, NEEDS_INIT);
  REQUIRE(context && flags == CU_GRAPH_COND_ASSIGN_DEFAULT, CUDA_ERROR_INVALID_VALUE);
  condition *const made = new_handle(sizeof *made);
  REQUIRE(made, CUDA_ERROR_OUT_OF_MEMORY);
  *made = (condition){.initially = initially, .graph = graph};
  *handle = (uintptr_t)made;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUgraphNodeParams *parameters) {
  ENTER(cuGraphAddNode, NEEDS_INIT);
  REQUIRE(parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL, CUDA_ERROR_NOT_SUPPORTED);
  condition *const flag = (condition *)parameters->conditional.handle;
  REQUIRE(flag && !flag->taken && (flag->graph == graph || graph->is_body) && parameters->conditional.size == 1,
          CUDA_ERROR_INVALID_VALUE);
  const node_work work = {.type = parameters->type,
                          .inner = graph_new(),
                          .condition = flag,
                          .loops = parameters->conditional.type == CU_GRAPH_COND_TYPE_WHILE};
  REQUIRE(work.inner, CUDA_ERROR_OUT_OF_MEMORY);
  work.inner->is_body = true;
  PASS(graph_add(graph, work, after, count, node));
  flag->taken = true;
  parameters->conditional.phGraph_out = &(*node)->work.inner;
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  ENTER(cuGraphGetNodes, NEEDS_INIT);
  *count = nodes ? min_size(*count, graph->nodes.count) : graph->nodes.count;
  if (nodes && *count) memcpy(nodes, graph->nodes.items, *count * sizeof(CUgraphNode));
  return CUDA_SUCCESS;
}

static CUresult get_edges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count) {
  size_t found = 0;
  for (size_t i = 0; i < graph->nodes.count; i++)
    for (size_t j = 0; j < graph->nodes.items[i]->after.count && (!from || found < *count); j++, found++)
      if (from) from[found] = (to[found] = graph->nodes.items[i])->after.items[j];
  *count = found;
  return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count) {
  ENTER(cuGraphGetEdges, NEEDS_INIT);
  return get_edges(graph, from, to, count);
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *kinds, size_t *count) {
  ENTER(cuGraphGetEdges_v2, NEEDS_INIT);
  if (kinds) memset(kinds, 0, *count * sizeof *kinds);
  return get_edges(graph, from, to, count);
}

/* Only the newest, on which nothing depends. */
CUresult cuGraphDestroyNode(CUgraphNode node) {
  ENTER(cuGraphDestroyNode, NEEDS_INIT);
  REQUIRE(node->index + 1 == node->graph->nodes.count, CUDA_ERROR_NOT_SUPPORTED);
  node->graph->nodes.count--;
  free_node(node);
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
  ENTER(cuGraphNodeGetType, NEEDS_INIT);
  *type = node->work.type;
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *launch) {
  ENTER(cuGraphKernelNodeGetParams, NEEDS_INIT);
  REQUIRE(node->work.type == CU_GRAPH_NODE_TYPE_KERNEL, CUDA_ERROR_INVALID_VALUE);
  kernel_node_describe(node->work.action, launch);
  return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child) {
  ENTER(cuGraphChildGraphNodeGetGraph, NEEDS_INIT);
  REQUIRE(node->work.type == CU_GRAPH_NODE_TYPE_GRAPH, CUDA_ERROR_INVALID_VALUE);
  *child = node->work.inner;
  return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy, unsigned references, unsigned flags) {
  ENTER(cuUserObjectCreate, NEEDS_INIT);
  REQUIRE(references && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(*object = malloc(sizeof **object), CUDA_ERROR_OUT_OF_MEMORY);
  **object = (struct CUuserObject_st){destroy, data, references};
  return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned references) {
  ENTER(cuUserObjectRelease, NEEDS_INIT);
  release_object(object, references);
  return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned references, unsigned flags) {
  ENTER(cuGraphRetainUserObject, NEEDS_INIT);
  for (unsigned i = 0; i < references; i++) PASS(attach_object(graph, object));
  if (flags == CU_GRAPH_USER_OBJECT_MOVE) object->references -= references;
  return CUDA_SUCCESS;
}
