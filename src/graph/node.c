#include "graph/node.h"

#include <string.h>

static CUDA_KERNEL_NODE_PARAMS_v1 launch_parameters(const launch_work *launch) {
  return (CUDA_KERNEL_NODE_PARAMS_v1){launch->kernel->handle, launch->grid[0],  launch->grid[1],  launch->grid[2],
                                      launch->block[0],       launch->block[1], launch->block[2], launch->shared_bytes,
                                      launch->values,         nullptr};
}

static CUDA_MEMCPY3D copy_parameters(const copy_work *copy) {
  return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                         .srcDevice = copy->from,
                         .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                         .dstDevice = copy->to,
                         .WidthInBytes = copy->bytes,
                         .Height = 1,
                         .Depth = 1};
}

static CUDA_MEMSET_NODE_PARAMS fill_parameters(const fill_work *fill) {
  return (CUDA_MEMSET_NODE_PARAMS){
      .dst = fill->to, .value = fill->value, .elementSize = fill->width, .width = fill->count, .height = 1};
}

/* The addresses of those values, for one call. */
#define LAUNCH(item)                                                                                                   \
  (const CUDA_KERNEL_NODE_PARAMS_v1[]) { launch_parameters(&(item)->launch) }
#define COPY(item)                                                                                                     \
  (const CUDA_MEMCPY3D[]) { copy_parameters(&(item)->copy) }
#define FILL(item)                                                                                                     \
  (const CUDA_MEMSET_NODE_PARAMS[]) { fill_parameters(&(item)->fill) }
#define HOST(item) (&(CUDA_HOST_NODE_PARAMS){(item)->host.function, (item)->host.data})

static const launch_extras plain;

static CUresult get_extras(CUgraphNode node, const cupr_device *device, launch_extras *extras) {
  CUlaunchAttributeValue cooperative = {{0}}, cluster = {{0}};
  CUresult result = cu.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &cooperative);
  if (!result && device->has_clusters)
    result = cu.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &cluster);
  *extras = (launch_extras){{cluster.clusterDim.x, cluster.clusterDim.y, cluster.clusterDim.z},
                            .cooperative = cooperative.cooperative};
  return result;
}

static bool same_cluster(const launch_extras *one, const launch_extras *other) {
  return memcmp(one->cluster, other->cluster, sizeof one->cluster) == 0;
}

static CUresult set_cluster(CUgraphNode node, const unsigned size[3]) {
  return cu.cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                          &(CUlaunchAttributeValue){.clusterDim = {size[0], size[1], size[2]}});
}

/* CUDA does not say how to take a cluster away. Where zeros are refused, clusters of one block come to the same. */
static CUresult change_extras(CUgraphNode node, const launch_extras *from, const launch_extras *to) {
  CUresult result = CUDA_SUCCESS;
  if (from->cooperative != to->cooperative)
    result = cu.cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                              &(CUlaunchAttributeValue){.cooperative = to->cooperative});
  if (result || same_cluster(from, to)) return result;
  result = set_cluster(node, to->cluster);
  return result && !to->cluster[0] ? set_cluster(node, (const unsigned[]){1, 1, 1}) : result;
}

/* The driver holds a new grid against the old cluster and cooperation, and the other way round. */
static CUresult set_launch(CUgraphNode node, const work *item, bool *several_steps) {
  const launch_extras *const wanted = item->launch.extras ? item->launch.extras : &plain;
  launch_extras present = plain;
  CUresult result =
      driver_has(CUPR_FEATURE_COOPERATIVE_NODES) ? get_extras(node, item->launch.kernel->module->device, &present) : 0;
  if (result) return result;
  *several_steps = present.cooperative != wanted->cooperative || !same_cluster(&present, wanted);
  if (*several_steps) result = change_extras(node, &present, &plain);
  if (!result) result = cu.cuGraphKernelNodeSetParams(node, LAUNCH(item));
  return result || !*several_steps ? result : change_extras(node, &plain, wanted);
}

static CUresult add_launch(CUgraph graph, const work *item, const CUgraphNode *after, size_t count, CUgraphNode *node) {
  CUresult result = cu.cuGraphAddKernelNode(node, graph, after, count, LAUNCH(item));
  if (!result && item->launch.extras && (result = change_extras(*node, &plain, item->launch.extras)))
    cu.cuGraphDestroyNode(*node);
  return result;
}

CUresult node_add(const cupr_device *device, CUgraph graph, const work *item, const CUgraphNode *after, size_t count,
                  CUgraphNode *node) {
  if (!item) return cu.cuGraphAddEmptyNode(node, graph, after, count);
  switch (item->kind) {
  case WORK_LAUNCH: return add_launch(graph, item, after, count, node);
  case WORK_COPY: return cu.cuGraphAddMemcpyNode(node, graph, after, count, COPY(item), device->context);
  case WORK_FILL: return cu.cuGraphAddMemsetNode(node, graph, after, count, FILL(item), device->context);
  case WORK_HOST_CALL: return cu.cuGraphAddHostNode(node, graph, after, count, HOST(item));
  case WORK_RECORD: return cu.cuGraphAddEventRecordNode(node, graph, after, count, item->event.event);
  case WORK_WAIT: return cu.cuGraphAddEventWaitNode(node, graph, after, count, item->event.event);
  case WORK_GRAPH: return cu.cuGraphAddChildGraphNode(node, graph, after, count, item->graph.graph);
  default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult node_set(CUgraphNode node, const work *item, bool *several_steps) {
  *several_steps = false;
  switch (item->kind) {
  case WORK_LAUNCH: return set_launch(node, item, several_steps);
  case WORK_COPY: return cu.cuGraphMemcpyNodeSetParams(node, COPY(item));
  case WORK_FILL: return cu.cuGraphMemsetNodeSetParams(node, FILL(item));
  case WORK_HOST_CALL: return cu.cuGraphHostNodeSetParams(node, HOST(item));
  case WORK_RECORD: return cu.cuGraphEventRecordNodeSetEvent(node, item->event.event);
  case WORK_WAIT: return cu.cuGraphEventWaitNodeSetEvent(node, item->event.event);
  default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult node_patch(const cupr_device *device, CUgraphExec executable, CUgraphNode node, const work *item) {
  if (item->kind == WORK_LAUNCH && cu.cuGraphExecKernelNodeSetParams)
    return cu.cuGraphExecKernelNodeSetParams(executable, node, LAUNCH(item));
  if (item->kind == WORK_COPY && cu.cuGraphExecMemcpyNodeSetParams)
    return cu.cuGraphExecMemcpyNodeSetParams(executable, node, COPY(item), device->context);
  if (item->kind == WORK_FILL && cu.cuGraphExecMemsetNodeSetParams)
    return cu.cuGraphExecMemsetNodeSetParams(executable, node, FILL(item), device->context);
  if (item->kind == WORK_HOST_CALL && cu.cuGraphExecHostNodeSetParams)
    return cu.cuGraphExecHostNodeSetParams(executable, node, HOST(item));
  return RESULT_OLD_DRIVER;
}

CUgraphNodeType node_type_of(const work *item) {
  static const CUgraphNodeType types[] = {
      [WORK_LAUNCH] = CU_GRAPH_NODE_TYPE_KERNEL,       [WORK_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
      [WORK_FILL] = CU_GRAPH_NODE_TYPE_MEMSET,         [WORK_HOST_CALL] = CU_GRAPH_NODE_TYPE_HOST,
      [WORK_RECORD] = CU_GRAPH_NODE_TYPE_EVENT_RECORD, [WORK_WAIT] = CU_GRAPH_NODE_TYPE_WAIT_EVENT,
      [WORK_GRAPH] = CU_GRAPH_NODE_TYPE_GRAPH,         [WORK_PREFETCH] = CU_GRAPH_NODE_TYPE_EMPTY};
  return types[item->kind];
}

CUresult update_or_instantiate(CUgraph graph, CUgraphExec *executable, bool *instantiated) {
  *instantiated = !*executable || !driver_update(*executable, graph);
  if (!*instantiated) return CUDA_SUCCESS;
  if (*executable) cu.cuGraphExecDestroy(*executable); /* queued launches still run */
  return driver_instantiate(graph, executable);
}
