#include "graph/recapture.h"

#include "graph/node.h"
#include "memory/cache.h"

static uint64_t mix(uint64_t shape, uint64_t value) { return (shape ^ value) * 0x100000001b3; }

static void note_end(const cupr_stream *stream) {
  stream->line->sink_captures = false;
  stream->device->sink_captures--;
}

/* Relaxed, so that libraries may allocate inside it, and other threads' calls leave it alone. */
CUresult recapture_begin(recapture *state, const cupr_stream *stream) {
  timeline *const line = stream->line;
  timeline_tick(line);
  CUresult result = timeline_enter_capture(line);
  if (result) return result;
  stream->device->sink_captures++;
  line->sink_captures = true;
  result = stream->device->syncs
               ? RESULT_UNORDERED
               : IN_CONTEXT(stream->device, cu.cuStreamBeginCapture_v2(stream->handle, CU_STREAM_CAPTURE_MODE_RELAXED));
  if (result) return note_end(stream), result;
  /* Whatever other code queues from here on is held work. */
  ledger_lock();
  if (!line->unsent) line->unsent = line->issued + 1;
  timeline_advance(line);
  ledger_unlock();
  state->shape = 1;
  return CUDA_SUCCESS;
}

void recapture_note(recapture *state, const work *item) {
  state->shape = mix(state->shape, item->kind == WORK_LAUNCH ? item->launch.kernel->serial << 4 : item->kind);
}

/* The one of this shape, or else the one that has been unused for longest. */
static struct kept_executable *slot_for(recapture *state, uint64_t shape) {
  struct kept_executable *oldest = state->kept;
  for (struct kept_executable *each = state->kept; each < state->kept + KEPT_EXECUTABLES; each++) {
    if (each->executable && each->shape == shape) return each;
    if (each->last_used < oldest->last_used) oldest = each;
  }
  return oldest;
}

static CUresult send(recapture *state, cupr_device *device, CUstream stream, pass_report *report) {
  CUgraph graph;
  size_t nodes = 0;
  CUresult result = cu.cuStreamEndCapture(stream, &graph);
  if (result) return result;
  if (!(result = cu.cuGraphGetNodes(graph, nullptr, &nodes)) && nodes) {
    const uint64_t shape = mix(state->shape, nodes);
    struct kept_executable *const slot = slot_for(state, shape);
    bool instantiated;
    slot->shape = shape;
    slot->last_used = ++state->captures;
    result = WITH_IDLE_ROOM(device, update_or_instantiate(graph, &slot->executable, &instantiated));
    if (!result) result = WITH_IDLE_ROOM(device, cu.cuGraphLaunch(slot->executable, stream));
    report->graph_launches += !result;
    if (instantiated) report->shortfall = SHORTFALL_NEW;
  }
  cu.cuGraphDestroy(graph);
  return result;
}

CUresult recapture_send(recapture *state, const cupr_stream *stream, pass_report *report) {
  const CUresult result = ON_DEVICE(stream->device, send(state, stream->device, stream->handle, report));
  note_end(stream);
  return result;
}

void recapture_forget(recapture *state, cupr_device *device) {
  for (struct kept_executable *each = state->kept; each < state->kept + KEPT_EXECUTABLES; each++)
    if (each->executable) ON_DEVICE(device, cu.cuGraphExecDestroy(each->executable));
}
