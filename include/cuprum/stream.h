/* Streams: queues of work that runs in order. */
#ifndef CUPRUM_STREAM_H
#define CUPRUM_STREAM_H

#include "error.h"

typedef struct cupr_stream_options {
  int priority;  /* higher runs first; clamped to what the GPU has */
  bool blocking; /* ordered with CUDA's legacy default stream, as cudaStreamCreate's are */
  uint64_t reserved[4];
} cupr_stream_options;

/** A new stream, to be ended with cupr_stream_destroy. */
CUPR_CHECKED cupr_status cupr_stream_create(cupr_device *device, const cupr_stream_options *options,
                                            cupr_stream **stream);

/** Wraps another library's stream, which must outlive the wrapper. NULL is the legacy default stream. A wrapper of
 * CU_STREAM_PER_THREAD takes work only from the thread that made it. */
CUPR_CHECKED cupr_status cupr_stream_borrow(cupr_device *device, struct CUstream_st *handle, cupr_stream **stream);

/** The CUstream, which stays the stream's. From now on cuprum expects other code's work on it. */
CUPR_API struct CUstream_st *cupr_stream_handle(cupr_stream *stream);

/** The GPU that runs the stream's work. */
CUPR_API cupr_device *cupr_stream_device(const cupr_stream *stream);

/** The priority after clamping: 0 is the default and the lowest. */
CUPR_API int cupr_stream_priority(const cupr_stream *stream);

/** Holds later work on the stream until the event's latest record has happened. The event may be another GPU's. One
 * that was never recorded holds nothing. Waiting for a record made in a capture joins that capture. Inside a capture,
 * an event from outside it is waited for at each launch of the graph, which needs CUDA 11.1. */
CUPR_CHECKED cupr_status cupr_stream_wait(cupr_stream *stream, cupr_event *event);

/** cupr_stream_wait for an event that other code records outside the capture, which cuprum can't know. */
CUPR_CHECKED cupr_status cupr_stream_wait_external(cupr_stream *stream, cupr_event *event);

/** Runs function(data) on a driver thread when the stream gets there; later work waits for it. The function must not
 * call cuprum or CUDA, and is skipped if a kernel has faulted. The data stays the caller's. */
CUPR_CHECKED cupr_status cupr_stream_call(cupr_stream *stream, void (*function)(void *), void *data);

/** cupr_stream_call that takes over the data, unless it fails. Once the call, or the last launch of a graph that
 * captured it, is over for good, a later cuprum call (a sync at the latest) runs release(data) on its own thread. */
CUPR_CHECKED cupr_status cupr_stream_call_owning(cupr_stream *stream, void (*function)(void *), void *data,
                                                 void (*release)(void *));

/** Whether all work queued so far has finished. Never waits. */
CUPR_CHECKED cupr_status cupr_stream_done(cupr_stream *stream, bool *done);

/** Waits for all work queued so far. */
CUPR_CHECKED cupr_status cupr_stream_sync(cupr_stream *stream);

/** Accepts NULL and never waits: queued work still runs, and blocks allocated on the stream stay valid. */
CUPR_API void cupr_stream_destroy(cupr_stream *stream);

#endif
