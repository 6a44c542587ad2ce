/* Graphs: work that is described once and launched many times. They come from a capture or are built node by node,
 * and need CUDA 10.0. A graph keeps alive the memory, modules, events and owned host-call data that it uses.
 * Any thread may launch a graph; one that is being edited belongs to one thread. */
#ifndef CUPRUM_GRAPH_H
#define CUPRUM_GRAPH_H

#include "launch.h"

/** A CUgraphNode. It belongs to its graph. */
typedef struct CUgraphNode_st *cupr_node;

/** An empty graph, to be ended with cupr_graph_destroy. */
CUPR_CHECKED cupr_status cupr_graph_create(cupr_device *device, cupr_graph **graph);

/** Wraps another library's graph, which must outlive the wrapper. So must what it uses, which cuprum can't see. */
CUPR_CHECKED cupr_status cupr_graph_borrow(cupr_device *device, struct CUgraph_st *handle, cupr_graph **graph);

/** The CUgraph, which stays the graph's. Changes made through it count from the next launch: take it anew for each. */
CUPR_API struct CUgraph_st *cupr_graph_handle(cupr_graph *graph);

/** Queues the graph on any stream of its GPU, instantiating it if need be. Launches of one graph run one at a time.
 * In a capture it becomes a child node, which needs CUDA 11.3. */
CUPR_CHECKED cupr_status cupr_graph_launch(cupr_stream *stream, cupr_graph *graph);

/** Does now what would slow the first launch: instantiates the graph and, from CUDA 11.1, sends it to the GPU. */
CUPR_CHECKED cupr_status cupr_graph_upload(cupr_stream *stream, cupr_graph *graph);

/** Makes the graph do what *newer does, by updating what is instantiated, or instantiating anew where the driver
 * refuses that. On success *newer has been consumed and is NULL, and its nodes are the graph's. Queued launches are not
 * affected. */
CUPR_CHECKED cupr_status cupr_graph_update(cupr_graph *graph, cupr_graph **newer);

/** Accepts NULL and never waits: queued launches keep what they use alive. */
CUPR_API void cupr_graph_destroy(cupr_graph *graph);

typedef enum cupr_node_kind {
  CUPR_NODE_EMPTY, /* only joins dependencies */
  CUPR_NODE_LAUNCH,
  CUPR_NODE_COPY,
  CUPR_NODE_FILL,
  CUPR_NODE_CALL,
  CUPR_NODE_RECORD, /* CUDA 11.1 */
  CUPR_NODE_WAIT,   /* CUDA 11.1 */
  CUPR_NODE_GRAPH,
  CUPR_NODE_CONDITIONAL,
  CUPR_NODE_OTHER /* a kind that only other code makes */
} cupr_node_kind;

/** What a node does. Make one with the functions below, right in the call that takes it. */
typedef struct cupr_work {
  cupr_node_kind kind;
  void *target;       /* the kernel, the destination, the host call's data, the event or the graph */
  const void *source; /* the launch's config, the copy's source or the fill's pattern */
  const cupr_arg *args;
  size_t bytes, count;
  void (*function)(void *), (*release)(void *);
  uint64_t reserved[4];
} cupr_work;

/** Each stands for the stream call of the same name, with the same checks. Pageable memory is refused, and a fill's
 * pattern may have up to 256 bytes. A child graph is copied as it is now, and must have no conditional or disabled
 * node. */
CUPR_API cupr_work cupr_work_empty(void);
CUPR_API cupr_work cupr_work_launch(cupr_kernel *kernel, const cupr_launch_config *config, const cupr_arg *args,
                                    size_t count);
CUPR_API cupr_work cupr_work_copy(void *to, const void *from, size_t bytes);
CUPR_API cupr_work cupr_work_fill(void *to, const void *pattern, size_t pattern_bytes, size_t count);
CUPR_API cupr_work cupr_work_call(void (*function)(void *), void *data,
                                  void (*release)(void *)); /* release may be NULL */
CUPR_API cupr_work cupr_work_record(cupr_event *event);
CUPR_API cupr_work cupr_work_wait(cupr_event *event);
CUPR_API cupr_work cupr_work_graph(cupr_graph *child);

/** CUPR_WORK_LAUNCH(kernel, config, ...): cupr_work_launch with arguments as CUPR_LAUNCH takes them. */
#ifdef __cplusplus
#define CUPR_WORK_LAUNCH(kernel, ...) ::cupr_detail::bind(__VA_ARGS__).call(cupr_work_launch, kernel)
#else
#define CUPR_WORK_LAUNCH(kernel, ...) cupr_work_launch((kernel), CUPR_CONFIG_AND_ARGS_(__VA_ARGS__))
#endif

/** Adds a node that runs after `count` others. `node` may be NULL. Work of zero size gives an empty node. */
CUPR_CHECKED cupr_status cupr_graph_add(cupr_graph *graph, cupr_work work, const cupr_node *after, size_t count,
                                        cupr_node *node);

/** Gives a launch, copy, fill, call, record or wait node other work of its kind, from the next launch on. Works for
 * captured nodes too, and patches what is instantiated where the driver can. */
CUPR_CHECKED cupr_status cupr_graph_change(cupr_graph *graph, cupr_node node, cupr_work work);

/** Makes a launch, copy or fill node do nothing, or do its work again, from the next launch on. Needs CUDA 11.6. */
CUPR_CHECKED cupr_status cupr_graph_enable(cupr_graph *graph, cupr_node node, bool enabled);

/** A flag that kernels set by cudaGraphSetConditional(condition, value). Pass it to them as an argument. */
typedef unsigned long long cupr_condition;

/** NVRTC does not declare that function: start the source with this text. */
#define CUPR_DECLARE_SET_CONDITIONAL                                                                                   \
  "extern \"C\" __device__ void cudaGraphSetConditional(unsigned long long, unsigned);"

/** A condition that starts each launch as `initially`. It must get exactly one node of this graph. Needs CUDA 12.3. */
CUPR_CHECKED cupr_status cupr_graph_condition(cupr_graph *graph, bool initially, cupr_condition *condition);

/** Add a node that runs *body if, or for as long as, the condition holds. The body starts empty and belongs to the
 * graph: add launches, copies, fills, child graphs and conditionals to it. `node` may be NULL. */
CUPR_CHECKED cupr_status cupr_graph_add_if(cupr_graph *graph, cupr_condition condition, const cupr_node *after,
                                           size_t count, cupr_graph **body, cupr_node *node);
CUPR_CHECKED cupr_status cupr_graph_add_while(cupr_graph *graph, cupr_condition condition, const cupr_node *after,
                                              size_t count, cupr_graph **body, cupr_node *node);

typedef struct cupr_node_info {
  cupr_node node;
  cupr_node_kind kind;
  bool enabled;
  const char *kernel; /* a launch's, valid until the graph changes; NULL for other kinds, or if it is not known */
  uint64_t reserved[4];
} cupr_node_info;

typedef struct cupr_edge {
  cupr_node from, to;
} cupr_edge;

/** Fill in up to `capacity` entries, and set *count to how many there are in all. */
CUPR_CHECKED cupr_status cupr_graph_nodes(cupr_graph *graph, cupr_node_info *nodes, size_t capacity, size_t *count);
CUPR_CHECKED cupr_status cupr_graph_edges(cupr_graph *graph, cupr_edge *edges, size_t capacity, size_t *count);

/** Writes the graph for Graphviz, with kernels' names, and with child graphs and bodies as boxes. */
CUPR_CHECKED cupr_status cupr_graph_write_dot(cupr_graph *graph, FILE *file);

#endif
