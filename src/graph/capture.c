/* Beginning and ending captures. */
#include "stream/capture.h"

#include "graph/graph.h"

#include <cuprum/capture.h>

cupr_status cupr_capture_begin(cupr_stream *stream, const cupr_capture_options *options) {
  static const CUstreamCaptureMode modes[] = {CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                                              CU_STREAM_CAPTURE_MODE_RELAXED};
  NEED_STREAM(stream);
  TAKE_OPTIONS(options);
  if ((unsigned)options->mode >= COUNT_OF(modes)) return REFUSE("%d is not a cupr_capture_mode", (int)options->mode);
  NEED_FEATURE(CUPR_FEATURE_CAPTURE);
  if (stream->handle == CU_STREAM_LEGACY)
    return FAIL(CUPR_ERR_CAPTURE, "the legacy default stream can't capture. Use a stream from cupr_stream_create");
  if (stream_capturing(stream))
    return FAIL(CUPR_ERR_CAPTURE, "the stream is capturing already. End or abort that capture first");
  return CHECK(capture_start(stream, modes[options->mode]), "cannot begin a capture");
}

static cupr_status fail_ruined(CUresult result, const char *call) {
  if (result != CUDA_ERROR_STREAM_CAPTURE_INVALIDATED && !call) return CHECK(result, "the capture gave no graph");
  error_set(result, "the capture was ruined by %s%s. The stream works again",
            call ? call : "a CUDA call that cuprum did not make",
            call ? ", which a capture does not allow" : ", such as a sync or an allocation by any thread");
  return CUPR_ERR_CAPTURE;
}

cupr_status cupr_capture_end(cupr_stream *stream, cupr_graph **graph) {
  NEED_OUTPUT(graph);
  NEED_STREAM(stream);
  if (!stream->capture)
    return FAIL(CUPR_ERR_CAPTURE, "cannot end a capture: cupr_capture_begin has not begun one on this stream");
  if (stream->capture->thread && stream->capture->thread != os_thread_id())
    return FAIL(CUPR_ERR_CAPTURE, "cannot end the capture: it belongs to another thread, and is not relaxed");
  cupr_graph *const made = graph_new(stream->device, nullptr, false);
  if (!made) return capture_abort(stream), CHECK(RESULT_NO_HOST_MEMORY, "the capture gave no graph");
  const char *ruined_by;
  const CUresult result = capture_finish(stream, &made->contents.handle, &made->contents.captured, &ruined_by);
  if (result) return free(made), fail_ruined(result, ruined_by);
  if (!graph_note_needs(made, &made->contents.captured))
    return cupr_graph_destroy(made), CHECK(RESULT_NO_HOST_MEMORY, "the capture gave no graph");
  *graph = made;
  return CUPR_OK;
}

void cupr_capture_abort(cupr_stream *stream) {
  if (!stream || process_barred()) return;
  capture_abort(stream);
  retired_collect_prompt(stream->device);
}

cupr_status cupr_capture_describe(cupr_stream *stream, cupr_capture_info *info) {
  NEED_OUTPUT(info);
  NEED_STREAM(stream);
  capture *open;
  const CUresult result = capture_of(stream, &open);
  info->ruined = result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  info->capturing = open || info->ruined;
  info->id = open ? open->id : 0;
  return info->ruined ? CUPR_OK : CHECK(result, "cannot ask whether a stream is capturing");
}
