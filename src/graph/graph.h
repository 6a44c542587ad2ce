/* Graphs. The driver's graph is the truth about nodes and edges; we add what it must keep alive. */
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "base/keep.h"
#include "graph/node.h"

#include <cuprum/graph.h>

/* What we know about a node that was added or changed through us. */
typedef struct node_facts {
  CUgraphNode node;
  keep kept;
  bool disabled;
  bool torn;        /* a change of it failed half-way */
  cupr_graph *body; /* of a conditional */
} node_facts;

/* All that cupr_graph_update moves from one graph to another. */
typedef struct graph_contents {
  CUgraph handle;
  bool borrowed;
  keep captured;     /* for the nodes that came from a capture, all together */
  node_facts *facts; /* an open-addressed table, by node */
  size_t fact_count, fact_slots;
  use_set inherited; /* what a launch must wait for; guarded by the ledger */
  bool host_calls, outside_waits, conditionals;
  size_t disabled, torn;
  label kernels;
} graph_contents;

/* How the executable stands to the driver's graph. */
typedef enum executable_state {
  EXECUTABLE_OWN,     /* instantiated from it, so that it can be patched node by node */
  EXECUTABLE_UPDATED, /* equal to it, but instantiated from another */
  EXECUTABLE_BEHIND,  /* it needs an update */
  EXECUTABLE_USELESS  /* it needs replacing */
} executable_state;

struct cupr_graph {
  resource launches; /* only its uses matter */
  cupr_device *device;
  cupr_graph *parent; /* for a conditional's body, which is launched only as a part of that */
  graph_contents contents;
  os_mutex lock; /* guards the executable, so that threads can launch at once */
  CUgraphExec executable;
  executable_state state;
};

#define NEED_GRAPH(graph)                                                                                              \
  do {                                                                                                                 \
    NEED(graph);                                                                                                       \
    CUPR_TRY(CHECK(device_barred((graph)->device), "%s on GPU %d", __func__, (graph)->device->ordinal));               \
  } while (0)

#define EACH_FACT(facts_of_node, graph)                                                                                \
  for (node_facts *facts_of_node = (graph)->contents.facts;                                                            \
       facts_of_node && facts_of_node < (graph)->contents.facts + (graph)->contents.fact_slots; facts_of_node++)       \
    if (facts_of_node->node)

/* NULL without memory. */
cupr_graph *graph_new(cupr_device *device, CUgraph handle, bool borrowed);

/* The graph that is launched when this one runs. */
cupr_graph *graph_root(cupr_graph *graph);

/* NULL if there are none and `create` is false, or without memory. Valid until more are created. */
node_facts *graph_facts(cupr_graph *graph, CUgraphNode node, bool create);

/* After this, creating one more node's facts can't fail. */
bool graph_make_room(cupr_graph *graph);

/* Gives every node facts, those from a capture or from other code too. */
CUresult graph_learn_nodes(cupr_graph *graph);

/* Takes over what a keep says that launches must wait for, and whether they run host calls. */
bool graph_note_needs(cupr_graph *graph, keep *kept);

/* Gives the taker the graph as a piece of work that touches all that it keeps, for use as a child. */
cupr_status graph_build_child(cupr_graph *child, const cupr_device *device, work_taker *take, void *taker);

#endif
