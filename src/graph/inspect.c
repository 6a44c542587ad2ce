/* Listing a graph's nodes and edges, and drawing it. */
#include "graph/graph.h"

#include <errno.h>

/* The context is current for the functions that return a CUresult. Lists are from malloc, also after a failure. */

static CUresult list_nodes(CUgraph graph, CUgraphNode **nodes, size_t *count) {
  *nodes = nullptr;
  *count = 0;
  const CUresult result = cu.cuGraphGetNodes(graph, nullptr, count);
  if (result || !*count) return result;
  return (*nodes = calloc(*count, sizeof(CUgraphNode))) ? cu.cuGraphGetNodes(graph, *nodes, count)
                                                        : RESULT_NO_HOST_MEMORY;
}

/* All the starts, then all the ends. */
static CUresult list_edges(CUgraph graph, CUgraphNode **ends, size_t *count) {
  *ends = nullptr;
  *count = 0;
  const CUresult result = driver_graph_edges(graph, nullptr, nullptr, count);
  if (result || !*count) return result;
  return (*ends = calloc(2 * *count, sizeof(CUgraphNode))) ? driver_graph_edges(graph, *ends, *ends + *count, count)
                                                           : RESULT_NO_HOST_MEMORY;
}

CUresult graph_learn_nodes(cupr_graph *graph) {
  CUgraphNode *nodes = nullptr;
  size_t count = 0;
  CUresult result = ON_DEVICE(graph->device, list_nodes(graph->contents.handle, &nodes, &count));
  for (size_t i = 0; nodes && i < count && !result; i++)
    if (!graph_facts(graph, nodes[i], true)) result = RESULT_NO_HOST_MEMORY;
  free(nodes);
  return result;
}

static const char *name_in(const keep *kept, CUfunction function) {
  const char *name = nullptr;
  for (size_t i = 0; i < kept->count && !name; i++) name = kernel_name_in(kept->holds[i].resource, function);
  return name;
}

/* `owner` is the node's facts, or those of the child node that it is inside. */
static const char *kernel_name(const cupr_graph *graph, const node_facts *owner, CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS_v1 launch;
  if (cu.cuGraphKernelNodeGetParams(node, &launch)) return nullptr;
  const char *name = owner ? name_in(&owner->kept, launch.func) : nullptr;
  if (name || (name = name_in(&graph->contents.captured, launch.func))) return name;
  return cu.cuFuncGetName && !cu.cuFuncGetName(&name, launch.func) ? name : nullptr;
}

static CUresult describe(const cupr_graph *graph, const node_facts *owner, CUgraphNode node, cupr_node_info *info) {
  static const cupr_node_kind kinds[] = {
      [CU_GRAPH_NODE_TYPE_KERNEL] = CUPR_NODE_LAUNCH,   [CU_GRAPH_NODE_TYPE_MEMCPY] = CUPR_NODE_COPY,
      [CU_GRAPH_NODE_TYPE_MEMSET] = CUPR_NODE_FILL,     [CU_GRAPH_NODE_TYPE_HOST] = CUPR_NODE_CALL,
      [CU_GRAPH_NODE_TYPE_GRAPH] = CUPR_NODE_GRAPH,     [CU_GRAPH_NODE_TYPE_EMPTY] = CUPR_NODE_EMPTY,
      [CU_GRAPH_NODE_TYPE_WAIT_EVENT] = CUPR_NODE_WAIT, [CU_GRAPH_NODE_TYPE_EVENT_RECORD] = CUPR_NODE_RECORD};
  CUgraphNodeType type;
  const CUresult result = cu.cuGraphNodeGetType(node, &type);
  if (result) return result;
  *info = (cupr_node_info){.node = node,
                           .enabled = !owner || !owner->disabled,
                           .kind = (size_t)type < COUNT_OF(kinds)           ? kinds[type]
                                   : type == CU_GRAPH_NODE_TYPE_CONDITIONAL ? CUPR_NODE_CONDITIONAL
                                                                            : CUPR_NODE_OTHER};
  if (info->kind == CUPR_NODE_LAUNCH) info->kernel = kernel_name(graph, owner, node);
  return CUDA_SUCCESS;
}

static CUresult describe_all(cupr_graph *graph, cupr_node_info *infos, size_t capacity, size_t *count) {
  CUgraphNode *nodes;
  CUresult result = list_nodes(graph->contents.handle, &nodes, count);
  for (size_t i = 0; i < min_size(capacity, *count) && !result; i++)
    result = describe(graph, graph_facts(graph, nodes[i], false), nodes[i], &infos[i]);
  free(nodes);
  if (result) *count = 0;
  return result;
}

cupr_status cupr_graph_nodes(cupr_graph *graph, cupr_node_info *nodes, size_t capacity, size_t *count) {
  NEED_OUTPUT(count);
  NEED_GRAPH(graph);
  if (capacity) NEED(nodes);
  return CHECK(ON_DEVICE(graph->device, describe_all(graph, nodes, capacity, count)), "cannot list the graph's nodes");
}

cupr_status cupr_graph_edges(cupr_graph *graph, cupr_edge *edges, size_t capacity, size_t *count) {
  NEED_OUTPUT(count);
  NEED_GRAPH(graph);
  if (capacity) NEED(edges);
  CUgraphNode *ends = nullptr;
  const CUresult result = ON_DEVICE(graph->device, list_edges(graph->contents.handle, &ends, count));
  if (result) *count = 0;
  for (size_t i = 0; ends && i < min_size(capacity, *count); i++) edges[i] = (cupr_edge){ends[i], ends[*count + i]};
  free(ends);
  return CHECK(result, "cannot list the graph's edges");
}

static void write_node(FILE *file, const cupr_node_info *info) {
  static const char *const labels[] = {"empty",  "kernel", "copy",  "fill",        "host call",
                                       "record", "wait",   "graph", "conditional", "other"};
  fprintf(file, "  \"%p\" [shape=%s%s, label=\"", (void *)info->node,
          info->kind == CUPR_NODE_LAUNCH ? "box" : "ellipse", info->enabled ? "" : ", style=dashed");
  for (const char *at = info->kernel ? info->kernel : labels[info->kind]; *at; at++)
    fprintf(file, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
  fputs("\"];\n", file);
}

static CUresult write_graph(FILE *file, cupr_graph *graph, const node_facts *outer, CUgraph handle);

/* The node sits in a box with the graph inside it. */
static CUresult write_nested(FILE *file, cupr_graph *graph, const node_facts *owner, const cupr_node_info *info) {
  cupr_graph *const body = info->kind == CUPR_NODE_CONDITIONAL && owner ? owner->body : nullptr;
  CUgraph inner = body ? body->contents.handle : nullptr;
  CUresult result = info->kind == CUPR_NODE_GRAPH ? cu.cuGraphChildGraphNodeGetGraph(info->node, &inner) : CUDA_SUCCESS;
  if (inner) fprintf(file, "  subgraph \"cluster %p\" {\n", (void *)info->node);
  write_node(file, info);
  if (!inner) return result;
  result = body ? write_graph(file, body, nullptr, inner) : write_graph(file, graph, owner, inner);
  fputs("  }\n", file);
  return result;
}

static CUresult write_graph(FILE *file, cupr_graph *graph, const node_facts *outer, CUgraph handle) {
  CUgraphNode *nodes, *ends = nullptr;
  size_t count;
  CUresult result = list_nodes(handle, &nodes, &count);
  for (size_t i = 0; i < count && !result; i++) {
    const node_facts *const owner = outer ? outer : graph_facts(graph, nodes[i], false);
    cupr_node_info info;
    if (!(result = describe(graph, owner, nodes[i], &info))) result = write_nested(file, graph, owner, &info);
  }
  if (!result) result = list_edges(handle, &ends, &count);
  for (size_t i = 0; i < count && !result; i++)
    fprintf(file, "  \"%p\" -> \"%p\";\n", (void *)ends[i], (void *)ends[count + i]);
  free(nodes);
  free(ends);
  return result;
}

cupr_status cupr_graph_write_dot(cupr_graph *graph, FILE *file) {
  NEED_GRAPH(graph);
  NEED(file);
  fputs("digraph cuprum {\n", file);
  CUPR_TRY(CHECK(ON_DEVICE(graph->device, write_graph(file, graph, nullptr, graph->contents.handle)),
                 "cannot draw the graph"));
  fputs("}\n", file);
  return fflush(file) == 0 && !ferror(file)
             ? CUPR_OK
             : FAIL(CUPR_ERR_IO, "cannot write the graph's DOT: %s", os_error_text(errno));
}
