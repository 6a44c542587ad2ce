/* Work as a graph's node. The graph's context is current. */
#ifndef GRAPH_NODE_H
#define GRAPH_NODE_H

#include "stream/work.h"

/* NULL work makes an empty node. */
CUresult node_add(const cupr_device *device, CUgraph graph, const work *item, const CUgraphNode *after, size_t count,
                  CUgraphNode *node);

/* Changes the node in its graph, which does not affect what has been instantiated. A new cluster or cooperation takes
 * several steps: no patch or update carries it, and a failure leaves the node half changed. */
CUresult node_set(CUgraphNode node, const work *item, bool *several_steps);

/* Changes it in an executable that was instantiated from its graph. A failure leaves that as it was. */
CUresult node_patch(const cupr_device *device, CUgraphExec executable, CUgraphNode node, const work *item);

/* The type of node that the work makes. */
CUgraphNodeType node_type_of(const work *item);

/* Makes the executable, if there is one, do what the graph does: by an update, or else by replacing it. */
CUresult update_or_instantiate(CUgraph graph, CUgraphExec *executable, bool *instantiated);

#endif
