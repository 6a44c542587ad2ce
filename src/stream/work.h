/* A piece of stream work, as a plain value. Everything that the library queues is one of these.
 * Its arrays are the submitter's, and last until submit returns. */
#ifndef STREAM_WORK_H
#define STREAM_WORK_H

#include "base/keep.h"
#include "module/module.h"

typedef enum work_kind {
  WORK_LAUNCH,
  WORK_COPY,
  WORK_FILL,
  WORK_HOST_CALL,
  WORK_RECORD,
  WORK_WAIT,
  WORK_GRAPH,
  WORK_UPLOAD, /* from here on they are rare, and are issued in relaxed capture mode */
  WORK_PREFETCH,
  WORK_BOX,
  WORK_VALUE,
  WORK_POOL
} work_kind;

typedef struct launch_work {
  cupr_kernel *kernel;
  unsigned grid[3], block[3], shared_bytes;
  uint32_t count;
  const parameter *parameters; /* each value's size */
  void **values;
  const launch_extras *extras; /* NULL for a plain launch */
  bool foreign;                /* a pointer argument is to memory that is not ours */
} launch_work;

/* Naming the direction saves the driver from looking the addresses up. Between GPUs, naming the contexts lets it
 * copy memory that the other GPU has no access to. */
typedef enum copy_route { ROUTE_ANY, ROUTE_UPLOAD, ROUTE_DOWNLOAD, ROUTE_PEER } copy_route;

typedef struct copy_work {
  uintptr_t to, from;
  size_t bytes;
  copy_route route;
  CUcontext to_context, from_context; /* for ROUTE_PEER */
} copy_work;

typedef struct fill_work {
  uintptr_t to;
  size_t count;
  size_t rows, pitch;    /* 0 for a plain fill */
  uint32_t value, width; /* a width of 1, 2 or 4 bytes, to which `to` is aligned */
} fill_work;

typedef struct prefetch_work {
  uintptr_t address;
  size_t bytes;
  CUdevice place;
} prefetch_work;

typedef struct value_work {
  uintptr_t address;
  uint64_t value;
  bool wide, waits;
  unsigned comparison;
} value_work;

/* With no pool, it frees *address. */
typedef struct pool_work {
  CUmemoryPool pool;
  size_t bytes;
  CUdeviceptr *address;
} pool_work;

typedef struct host_work {
  CUhostFn function;
  void *data;
} host_work;

typedef struct event_work {
  CUevent event;
  use point;             /* for a wait: where the event is, if we know */
  bool behind_host_call; /* for a wait: a host call may be ahead of the event */
  bool external;         /* for a wait in a capture: made at each launch of the graph */
} event_work;

typedef struct graph_work {
  CUgraphExec executable;
  CUgraph graph;
  bool host_calls, outside_waits;
  const label *kernels;
} graph_work;

typedef struct work {
  work_kind kind;
  uint32_t touched_count;
  resource *const *touched; /* the blocks and modules that it uses; NULL entries are passed over */
  union {
    launch_work launch;
    copy_work copy;
    fill_work fill;
    prefetch_work prefetch;
    const CUDA_MEMCPY3D_PEER *box;
    value_work value;
    pool_work pool;
    host_work host;
    event_work event;
    graph_work graph;
  };
} work;

/* Whatever is done with work once it has been checked and built: queuing it, or making a node of it. */
typedef CUresult work_taker(void *taker, const work *item);

static inline bool work_runs_host_calls(const work *item) {
  return item->kind == WORK_HOST_CALL || (item->kind == WORK_WAIT && item->event.behind_host_call) ||
         (item->kind == WORK_GRAPH && item->graph.host_calls);
}

/* NULL if it launches none. */
static inline const label *work_kernels(const work *item) {
  return item->kind == WORK_LAUNCH  ? &item->launch.kernel->label
         : item->kind == WORK_GRAPH ? item->graph.kernels
                                    : nullptr;
}

/* For work that becomes part of a graph. */
void work_note_needs(const work *item, keep *kept);

/* The public call that queues such work. */
const char *work_call_name(const work *item);

/* Gives the work to the driver. The stream's context is current. */
CUresult work_issue(const work *item, CUstream stream);

#endif
