/* Capture: recording a stream's work as a graph, instead of running it. Needs CUDA 10.1.
 *
 * Everything that cuprum queues can be captured, except work on pageable memory, which is CUPR_ERR_CAPTURE and leaves
 * the capture valid. So can other code's work on the stream's handle. Blocks may be allocated and freed: the graph
 * keeps each block that it uses, and each launch sees the same addresses. Another stream joins the capture by waiting
 * for an event that was recorded in it, and must be waited for in turn before the end. */
#ifndef CUPRUM_CAPTURE_H
#define CUPRUM_CAPTURE_H

#include "error.h"

/** Whose unsafe CUDA calls, such as cudaMalloc, ruin the capture: any thread's, this thread's, or nobody's. cuprum's
 * own calls never do, but for a sync or query of the capturing stream and a sync of its device. */
typedef enum cupr_capture_mode {
  CUPR_CAPTURE_GLOBAL,
  CUPR_CAPTURE_THREAD_LOCAL,
  CUPR_CAPTURE_RELAXED
} cupr_capture_mode;

typedef struct cupr_capture_options {
  cupr_capture_mode mode;
  uint64_t reserved[4];
} cupr_capture_options;

/** Starts a capture, which belongs to this thread. The legacy stream can't capture. */
CUPR_CHECKED cupr_status cupr_capture_begin(cupr_stream *stream, const cupr_capture_options *options);

/** Ends the capture that began on this stream, and gives a graph, to be ended with cupr_graph_destroy. If the capture
 * was ruined it is CUPR_ERR_CAPTURE, which names the call that did it if that was cuprum's; the stream works again. */
CUPR_CHECKED cupr_status cupr_capture_end(cupr_stream *stream, cupr_graph **graph);

/** Drops the capture that began on this stream, if there is one. Destroying the stream does it too. */
CUPR_API void cupr_capture_abort(cupr_stream *stream);

typedef struct cupr_capture_info {
  bool capturing; /* by cuprum's capture or by other code's */
  bool ruined;
  uint64_t id; /* the same for all streams of one capture, and never used again; 0 if there is none, or it is ruined */
  uint64_t reserved[4];
} cupr_capture_info;

/** Whether the stream is capturing, and in which capture. Works on every driver. */
CUPR_CHECKED cupr_status cupr_capture_describe(cupr_stream *stream, cupr_capture_info *info);

#endif
