#include "stream/capture.h"

SLOW_PATH CUresult stream_follow(cupr_stream *stream, use point) {
  ledger_lock();
  const bool follows = timeline_follows(stream->line, point);
  ledger_unlock();
  if (follows) return CUDA_SUCCESS;
  fence found;
  CUresult result = timeline_send(point);
  if (result || (result = timeline_fence(point, &found)) || !found.event) return result;
  return submit(stream,
                &(work){.kind = WORK_WAIT, .event = {found.event, {point.timeline, found.number}, false, false}},
                nullptr);
}

CUresult stream_follow_all(cupr_stream *stream, use_set *points) {
  CUresult result = CUDA_SUCCESS;
  for (uint32_t i = 0; i < points->count && !result; i++) result = stream_follow(stream, uses_of(points)[i]);
  return result;
}

/* Returns with the submit lock and the ledger held, unless it fails. Both are dropped for each wait, because a wait
 * takes the other timeline's locks. */
static CUresult lock_after_inherited(cupr_stream *stream, const work *item) {
  timeline *const line = stream->line;
  os_spin_lock(&line->submit_lock);
  ledger_lock();
  for (uint32_t i = 0; i < item->touched_count; i++) {
    if (!item->touched[i] || timeline_follows(line, item->touched[i]->inherited)) continue;
    const use inherited = item->touched[i]->inherited;
    ledger_unlock();
    os_spin_unlock(&line->submit_lock);
    const CUresult result = stream_follow(stream, inherited);
    if (result) return result;
    os_spin_lock(&line->submit_lock);
    ledger_lock();
  }
  return CUDA_SUCCESS;
}

/* Ledger held. A block that another thread has freed meanwhile is left alone. */
static bool note_uses(const work *item, use position) {
  for (uint32_t i = 0; i < item->touched_count; i++)
    if (item->touched[i] && item->touched[i]->live && !uses_add(&item->touched[i]->uses, position)) return false;
  if (work_kernels(item)) suspects_note(&position.timeline->launched, work_kernels(item), position.number);
  if (work_runs_host_calls(item)) position.timeline->host_call = position.number;
  return true;
}

CUresult stream_issue(const cupr_stream *stream, const work *item) {
  CUcontext current;
  if (item->kind == WORK_LAUNCH && !stream->borrowed && !cu.cuCtxGetCurrent(&current) &&
      (current ? current == stream->device->context : driver_may_launch_without_context())) {
    const CUresult result = work_issue(item, stream->handle);
    if (current || !driver_wanted_context(result))
      return context_leave(&(context_scope){stream->device, false}, result);
  }
  /* A pool's work on any stream would ruin another thread's global capture, and CUDA does not list what else would. */
  return item->kind > WORK_GRAPH ? ON_DEVICE(stream->device, work_issue(item, stream->handle))
                                 : IN_CONTEXT(stream->device, work_issue(item, stream->handle));
}

static CUresult submit_once(cupr_stream *stream, const work *item, use *position) {
  capture *open;
  CUresult result = capture_of(stream, &open);
  if (result || open) return result ? result : capture_submit(open, stream, item);
  if ((result = lock_after_inherited(stream, item))) return result;
  timeline *const line = stream->line;
  sink *const taker = line->sink;
  if (!line->unsent) atomic_store_explicit(&line->unsent, line->issued + 1, memory_order_relaxed);
  const use here = {line, timeline_advance(line)};
  const bool noted = note_uses(item, here);
  ledger_unlock();
  result = !noted ? RESULT_NO_HOST_MEMORY : taker ? taker->accept(taker, item) : stream_issue(stream, item);
  if (!taker || !taker->holding) atomic_store_explicit(&line->unsent, 0, memory_order_release);
  if (!result && item->kind == WORK_WAIT) {
    ledger_lock();
    timeline_learn(line, item->event.point);
    ledger_unlock();
  }
  os_spin_unlock(&line->submit_lock);
  if (position) *position = here;
  return result;
}

/* A launch can need memory, for its stack. */
CUresult submit(cupr_stream *stream, const work *item, use *position) {
  const CUresult result = WITH_ROOM(stream->device, submit_once(stream, item, position));
  return result ? capture_blame(result, work_call_name(item)) : CUDA_SUCCESS;
}

CUresult submit_to(void *stream, const work *item) { return submit(stream, item, nullptr); }

CUresult stream_prepare_capture(cupr_stream *stream) {
  timeline *const line = stream->line;
  const CUresult result = timeline_send_all(line);
  return result ? result : timeline_enter_capture(line);
}
