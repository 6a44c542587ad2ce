/* Graphs, and the work that their nodes hold. */
#ifndef SIM_GRAPH_H
#define SIM_GRAPH_H

#include "queue.h"

typedef struct node_list {
  CUgraphNode *items;
  size_t count;
} node_list;

/* Adds the node unless it is there. */
CUresult node_list_add(node_list *list, CUgraphNode node);

/* What a conditional's handle points to; kernels write `value`. Never freed. */
typedef struct condition {
  unsigned value, initially;
  CUgraph graph;
  bool taken;
} condition;

/* What a node does. */
typedef struct node_work {
  CUgraphNodeType type;
  action *action; /* a kernel's, copy's, memset's or host function's */
  CUevent event;
  CUgraph inner; /* a child, or a conditional's body */
  condition *condition;
  bool loops;
} node_work;

struct CUgraphNode_st {
  CUgraph graph;
  size_t index; /* a node comes after those that it depends on */
  node_list after;
  node_work work;
  CUgraphNode origin; /* in an executable's copy: the node that it was made from */
  bool disabled;
};

struct CUgraph_st {
  node_list nodes;
  CUuserObject *objects;
  size_t object_count;
  bool is_body;
};

CUgraph graph_new(void);
void graph_free(CUgraph graph);

/* Nested graphs are copied too. NULL without memory. */
CUgraph graph_copy(CUgraph graph);

/* Takes over the work's action and inner graph, whether it succeeds or not. */
CUresult graph_add(CUgraph graph, node_work work, const CUgraphNode *after, size_t count, CUgraphNode *node);

/* Replaces a node's action with one of the same type, which it takes over. */
CUresult node_replace(CUgraphNode node, CUgraphNodeType type, action *work);

/* Actions from the parameters of nodes. */
CUresult kernel_node_action(const CUDA_KERNEL_NODE_PARAMS_v1 *launch, action **made);
CUresult copy_node_action(const CUDA_MEMCPY3D *copy, action **made);
CUresult fill_node_action(const CUDA_MEMSET_NODE_PARAMS *fill, action **made);
CUresult host_node_action(const CUDA_HOST_NODE_PARAMS *call, action **made);

/* The last parameter of the calls for copy and memset nodes. */
#define AND_CONTEXT , [[maybe_unused]] CUcontext context

/* A node keeps its attributes when its parameters change, and they must go together. */
CUresult kernel_node_inherit(action *next, const action *old);
/* All but the arguments. */
void kernel_node_describe(const action *work, CUDA_KERNEL_NODE_PARAMS_v1 *launch);

/* For a valid stream. Takes over the action, and waits where the driver would. An array's address is 0. */
CUresult submit_copy(CUstream stream, action *copy, uintptr_t to, uintptr_t from);
/* Whether an executable's node could be changed from one to the other. */
bool transfer_can_become(const action *old, const action *next);

/* For graph launches, which queue a record or a wait directly. */
CUresult event_record_on(CUevent event, queue *line);
CUresult event_wait_on(CUevent event, queue *line);

#endif
