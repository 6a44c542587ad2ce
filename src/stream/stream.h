/* Streams, and the one road that all their work takes. */
#ifndef STREAM_STREAM_H
#define STREAM_STREAM_H

#include "stream/work.h"

#include <cuprum/stream.h>

struct cupr_stream {
  cupr_device *device;
  timeline *line;
  CUstream handle;
  uint64_t thread; /* for CU_STREAM_PER_THREAD, the only thread that may use it; else 0 */
  uint64_t serial; /* never used again, as timelines and handles are */
  int priority;
  bool borrowed;
  struct capture *capture; /* the open one that began here */
};

cupr_status stream_refuse(const cupr_stream *stream, const char *caller);

/* Returns from a public call unless the stream can take work from this thread. */
#define NEED_STREAM(stream)                                                                                            \
  do {                                                                                                                 \
    if (!(stream) || device_barred((stream)->device) || ((stream)->thread && (stream)->thread != os_thread_id()))      \
      return stream_refuse(stream, __func__);                                                                          \
  } while (0)

/* Makes the stream wait for what the work's blocks inherited, notes their use, and queues the work. `position`, which
 * may be NULL, gets its place on the timeline. In a capture, the work is captured instead, and has no place. */
CUresult submit(cupr_stream *stream, const work *item, use *position);

/* submit, as a work_taker. */
CUresult submit_to(void *stream, const work *item);

/* The last step of submit, for sinks: straight to the driver. */
CUresult stream_issue(const cupr_stream *stream, const work *item);

/* Before the stream begins or joins a capture. */
CUresult stream_prepare_capture(cupr_stream *stream);

/* Makes the stream's later work wait for a point on any timeline. */
CUresult stream_follow(cupr_stream *stream, use point);

/* The same for each of a set that no other thread is changing. */
CUresult stream_follow_all(cupr_stream *stream, use_set *points);

/* Never waits. CUDA_ERROR_NOT_READY if work is left. */
CUresult stream_query(cupr_stream *stream);

/* Whether work queued now would have nothing to wait for. Not for a stream that is capturing. */
static inline bool stream_idle(cupr_stream *stream) { return !stream->line->blocking && !stream_query(stream); }

/* Waits on the host for all that the stream's next work would wait for. */
CUresult stream_drain(cupr_stream *stream);

/* Before the CPU reads an upload's source, which a host call ahead of it may be about to write. */
static inline CUresult stream_await_host_calls(cupr_stream *stream) {
  return timeline_behind_host_call(stream->line) ? stream_drain(stream) : CUDA_SUCCESS;
}

#endif
