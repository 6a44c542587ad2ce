/* Open captures, ours and other code's: what each keeps alive, and how work and memory go into one.
 *
 * The driver alone knows which streams are in which capture, so a stream that may be in one asks. */
#ifndef STREAM_CAPTURE_H
#define STREAM_CAPTURE_H

#include "base/keep.h"
#include "memory/cache.h"
#include "stream/stream.h"

typedef struct capture {
  retiring life; /* for other code's: ends when the driver has destroyed the last graph made from it */
  struct capture *next;
  cupr_device *device;
  uint64_t id;
  CUstream origin;       /* NULL for other code's */
  uint64_t thread;       /* the only one that may end it, or 0 */
  const char *ruined_by; /* guarded by the list's lock */
  keep kept;             /* the note on a block's hold is its `local`, and on an event's its `captured_record` */
  struct local *locals;
} capture;

CUresult capture_ask(const cupr_stream *stream, capture **open);

/* *open is NULL if the stream is not capturing. A ruined capture is CUDA_ERROR_STREAM_CAPTURE_INVALIDATED. */
static inline CUresult capture_of(const cupr_stream *stream, capture **open) {
  *open = nullptr;
  return timeline_may_capture(stream->line) ? capture_ask(stream, open) : CUDA_SUCCESS;
}

/* If the driver won't say, it counts as capturing, which only refuses more. */
static inline bool stream_capturing(const cupr_stream *stream) {
  capture *open;
  return (capture_of(stream, &open) && !device_barred(stream->device)) || open;
}

CUresult capture_start(cupr_stream *stream, CUstreamCaptureMode mode);

/* Ends the stream's own capture. On success the caller gets the graph and what it must keep. Otherwise *ruined_by is
 * the call that ruined it, or NULL. */
CUresult capture_finish(cupr_stream *stream, CUgraph *graph, keep *kept, const char **ruined_by);

/* The same, keeping nothing. */
void capture_abort(cupr_stream *stream);

/* Passes a result through. If it is one that ruins captures, those that are now ruined remember the call's name. */
CUresult capture_blame(CUresult result, const char *call);

/* Holds what the work touches, and captures it. */
CUresult capture_submit(capture *open, const cupr_stream *stream, const work *item);

/* Only the holding, for work that we can't see. */
CUresult capture_touch(capture *open, const cupr_stream *stream, resource *touched);

/* A block that this capture allocated and has freed, if the stream may have one again. Else NULL. */
void *capture_reuse(capture *open, const cupr_stream *stream, const cache_request *request);

bool capture_allocated(const capture *open, const resource *freed);

/* Notes a block that has just been allocated in the capture. */
CUresult capture_adopt(capture *open, const cupr_stream *stream, resource *born);

#endif
