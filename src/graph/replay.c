/* Replay regions: a sink on the stream, and the choice of how each pass runs. */
#include "graph/pacing.h"
#include "graph/recapture.h"
#include "stream/capture.h"
#include "transfer/builtin.h"

#include <cuprum/replay.h>

typedef enum method { RUN_PLAIN, RUN_HELD, RUN_CAPTURED } method;

/* While the sink is on the stream, the submit lock guards all but `open` and `stats`. */
struct cupr_replay {
  sink sink;
  cupr_stream *stream; /* NULL once that is destroyed inside a region */
  cupr_device *device;
  timeline *line;
  bool foreign_work, open;
  uint64_t thread;
  method method;
  const char *why_plain;
  pass_report report;
  cupr_replay_stats stats;
  pacing pacing;
  shapes shapes;
  recapture recapture;
};

static const char EXPOSED[] = "other code has the stream's handle. Set foreign_work if its work may be captured";
static const char FOREIGN[] =
    "a kernel takes memory that other code could free under it. Set foreign_work if that does not happen in the region";

/* Ending the capture from another thread could let other code's next call overtake the graph. */
static CUresult flush(sink *self) {
  cupr_replay *const replay = (cupr_replay *)self;
  const CUresult before = replay->report.error;
  if (replay->method == RUN_HELD) {
    shapes_flush(&replay->shapes, replay->stream, &replay->report);
  } else if (self->holding) {
    if (replay->thread != os_thread_id()) return RESULT_UNORDERED;
    const CUresult result = recapture_send(&replay->recapture, replay->stream, &replay->report);
    if (!before) replay->report.error = result;
  }
  self->holding = false;
  return before ? CUDA_SUCCESS : replay->report.error;
}

static CUresult accept_to_hold(sink *self, const work *item) {
  cupr_replay *const replay = (cupr_replay *)self;
  if (replay->line->exposed) replay->why_plain = EXPOSED;
  /* cudaFree waits for queued work, and would not wait for held work. */
  const bool foreign = item->kind == WORK_LAUNCH && item->launch.foreign && !replay->foreign_work;
  if (foreign) fall_short(&replay->report, SHORTFALL_FOREIGN);
  if (replay->why_plain || foreign || !shapes_can_hold(item)) {
    flush(self);
    return stream_issue(replay->stream, item);
  }
  const CUresult result = shapes_accept(&replay->shapes, replay->stream, item, &replay->report);
  self->holding = true; /* even if nothing is held yet: whatever would flush must end the segment in this pass too */
  return result;
}

/* After a flush, other code's work runs the plain way until our next starts a new capture. */
static CUresult accept_to_capture(sink *self, const work *item) {
  cupr_replay *const replay = (cupr_replay *)self;
  if (!shapes_can_hold(item)) {
    if (flush(self) == RESULT_UNORDERED) return RESULT_UNORDERED;
  } else {
    if (!self->holding && replay->thread == os_thread_id())
      self->holding = !recapture_begin(&replay->recapture, replay->stream);
    recapture_note(&replay->recapture, item);
  }
  return stream_issue(replay->stream, item);
}

/* Submit lock held. */
static void detach(cupr_replay *replay) {
  replay->thread = os_thread_id();
  timeline_flush(replay->line);
  replay->line->sink = nullptr;
}

static void orphan(sink *self) {
  detach((cupr_replay *)self);
  ((cupr_replay *)self)->stream = nullptr;
}

cupr_status cupr_replay_create(cupr_stream *stream, const cupr_replay_options *options, cupr_replay **replay) {
  NEED_OUTPUT(replay);
  NEED_STREAM(stream);
  TAKE_OPTIONS(options);
  cupr_replay *const made = calloc(1, sizeof *made);
  if (!made) return CHECK(RESULT_NO_HOST_MEMORY, "cannot create a replay");
  made->sink = (sink){.flush = flush, .orphan = orphan};
  made->stream = stream;
  made->device = stream->device;
  made->line = stream->line;
  made->foreign_work = options->foreign_work;
  made->stats.why_not = "no pass has ended yet";
  if (!made->foreign_work && driver_has(CUPR_FEATURE_REPLAY)) builtin_load_with_next_module(made->device);
  *replay = made;
  return CUPR_OK;
}

static const char *why_not_to_try(cupr_replay *replay) {
  const timeline *const line = replay->line;
  if (!driver_has(CUPR_FEATURE_REPLAY) || (line->exposed && !driver_has(CUPR_FEATURE_CAPTURE)))
    return "replaying needs a driver for CUDA 10.2";
  if (line->blocking)
    return "the stream is ordered with the legacy default stream, whose work could observe it. Use a non-blocking "
           "stream";
  if (line->exposed && !replay->foreign_work) return EXPOSED;
  if (stream_capturing(replay->stream)) return "the stream was capturing";
  const pace way = pacing_begin(&replay->pacing, os_nanoseconds());
  if (way != PACE_REPLAY)
    return way == PACE_TRIAL ? "it was being timed the plain way"
                             : "it measured faster the plain way, or it does not repeat";
  /* Libraries set themselves up in their first calls, often in ways that can't be captured. */
  return line->exposed && !replay->stats.passes ? "it had not been seen before" : nullptr;
}

cupr_status cupr_replay_begin(cupr_replay *replay) {
  NEED(replay);
  NEED_STREAM(replay->stream);
  if (replay->open)
    return REFUSE("cannot begin the region: it is open already. Call cupr_replay_end first, also after an error");
  timeline *const line = replay->line;
  replay->open = true;
  replay->report = (pass_report){};
  replay->method = RUN_PLAIN;
  if ((replay->why_plain = why_not_to_try(replay))) return CUPR_OK;
  os_spin_lock(&line->submit_lock);
  if (line->sink) {
    replay->why_plain = "it was inside another region of the stream";
  } else {
    replay->thread = os_thread_id();
    replay->method = line->exposed ? RUN_CAPTURED : RUN_HELD;
    replay->sink.accept = line->exposed ? accept_to_capture : accept_to_hold;
    replay->sink.holding = line->exposed && !recapture_begin(&replay->recapture, replay->stream);
    line->sink = &replay->sink;
  }
  os_spin_unlock(&line->submit_lock);
  return CUPR_OK;
}

static void count_pass(cupr_replay *replay) {
  static const char *const shortfalls[] = {[SHORTFALL_NEW] = "some of it had not been seen before",
                                           [SHORTFALL_REFUSED] = "the driver refused to make or patch a graph of it",
                                           [SHORTFALL_FOREIGN] = FOREIGN,
                                           [SHORTFALL_FULL] = "it has more shapes than a replay keeps"};
  const pass_report *const report = &replay->report;
  cupr_replay_stats *const stats = &replay->stats;
  stats->why_not = replay->why_plain         ? replay->why_plain
                   : report->error           ? "the driver refused some of its work"
                   : report->shortfall       ? shortfalls[report->shortfall]
                   : !report->graph_launches ? "it had no work that a graph can take"
                                             : nullptr;
  stats->passes++;
  stats->replayed += !stats->why_not;
  stats->graph_launches += report->graph_launches;
  stats->patches += report->patches;
  const bool captured = replay->method == RUN_CAPTURED;
  pacing_end(&replay->pacing, report->delayed || (captured && !stats->why_not),
             captured ? (report->shortfall ? WASTE_OF_A_GRAPH : 0) : report->new_steps > report->known_steps / 2);
  if (replay->method == RUN_HELD) shapes_rewind(&replay->shapes, replay->device, report->shortfall != SHORTFALL_FULL);
}

static void end_region(cupr_replay *replay) {
  if (replay->method != RUN_PLAIN) {
    os_spin_lock(&replay->line->submit_lock);
    if (replay->line->sink == &replay->sink) detach(replay);
    os_spin_unlock(&replay->line->submit_lock);
  }
  replay->open = false;
  count_pass(replay);
}

cupr_status cupr_replay_end(cupr_replay *replay) {
  NEED(replay);
  CUPR_TRY(CHECK(process_barred(), "cannot end the region"));
  if (!replay->open) return REFUSE("cannot end the region: it is not open");
  end_region(replay);
  const CUresult result = replay->report.error ? replay->report.error : device_barred(replay->device);
  if (replay->method != RUN_CAPTURED || result_meaning_of(result)->status != CUPR_ERR_CAPTURE)
    return CHECK(result, "some of the region's work was not queued");
  return CHECK(result, "the region's work was lost, because other code made a call in it that can't be captured, such "
                       "as a sync. Do not set foreign_work for it");
}

cupr_status cupr_replay_statistics(const cupr_replay *replay, cupr_replay_stats *stats) {
  NEED_OUTPUT(stats);
  NEED(replay);
  *stats = replay->stats;
  return CUPR_OK;
}

void cupr_replay_destroy(cupr_replay *replay) {
  if (!replay || process_barred()) return;
  if (replay->open) end_region(replay);
  shapes_forget(&replay->shapes, replay->device);
  recapture_forget(&replay->recapture, replay->device);
  free(replay);
}
