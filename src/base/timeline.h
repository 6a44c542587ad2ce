/* Timelines: how far each stream has got.
 *
 * Each piece of work on a stream takes the next number, so "this memory is used by that work" is a pair of words and
 * costs no driver call. A real event, a fence, is recorded only when something must wait for a number or ask about it.
 *
 * Timelines are never freed. A finished one passes to a new stream and counts on, so a use can't dangle and needs no
 * reference count, and a stream that gets a dead stream's handle inherits nothing.
 *
 * Locks, outermost first: submit_lock, fence_lock, the ledger. No thread holds two timelines' locks. */
#ifndef BASE_TIMELINE_H
#define BASE_TIMELINE_H

#include "base/device.h"
#include "base/suspects.h"

typedef struct timeline timeline;

/* A point on a timeline. The zero use is finished. */
typedef struct use {
  timeline *timeline;
  uint64_t number;
} use;

typedef struct fence {
  CUevent event;
  uint64_t number; /* all work up to this one comes before the event */
  bool firm;       /* a wait for a value follows it, so it must not move forward */
} fence;

struct work;

/* Something that takes a stream's work and may hold it back: a replay region. The submit lock is held for each call. */
typedef struct sink {
  /* Either holds the work, or queues all that it holds and then this. Sets `holding`. */
  CUresult (*accept)(struct sink *self, const struct work *item);
  /* Queues all that it holds, and clears `holding`, unless it can't from this thread. */
  CUresult (*flush)(struct sink *self);
  /* The stream is being destroyed. */
  void (*orphan)(struct sink *self);
  bool holding;
} sink;

enum { TIMELINE_FENCES = 32, TIMELINE_PREDECESSORS = 8 };

struct timeline {
  cupr_device *device;
  timeline *next;  /* in the list of all, which only grows */
  unsigned serial; /* counts timelines from 0 */

  /* Written under the ledger. */
  _Atomic uint64_t issued;
  _Atomic uint64_t host_call;       /* the last work that is a host call, or waits behind one */
  _Atomic uint64_t value_wait;      /* the last wait for a value */
  use after[TIMELINE_PREDECESSORS]; /* points that all later work is known to follow; forgetting one is safe */
  unsigned next_forgotten;
  uint64_t closed_exposed;   /* the last number of the latest stream that was exposed when it was destroyed */
  atomic_bool open;          /* a stream has it */
  atomic_bool exposed;       /* other code has the stream's handle, and may queue on it or capture it */
  atomic_bool blocking;      /* ordered with the legacy stream, or that stream itself */
  atomic_bool in_capture;    /* we put it in a capture, which may have ended since */
  atomic_bool sink_captures; /* its capture is only the sink's way of holding work */

  _Atomic uint64_t unsent;   /* the first number that the driver has not been given yet, or 0 */
  _Atomic uint64_t finished; /* only grows */

  os_spinlock submit_lock; /* held from taking a number until the driver has the work */
  sink *sink;              /* guarded by it */

  os_mutex fence_lock; /* guards the rest */
  CUstream handle;     /* NULL once closed */
  uint64_t thread;     /* for CU_STREAM_PER_THREAD, whose it is */
  fence fences[TIMELINE_FENCES];
  unsigned first_fence, fence_count; /* the unfinished ones, oldest first */

  suspect_list launched;
};

/* The ledger guards all bookkeeping of uses, blocks and caches, and is never held across a driver call. */
extern os_spinlock ledger;
static inline void ledger_lock(void) { os_spin_lock(&ledger); }
static inline void ledger_unlock(void) { os_spin_unlock(&ledger); }

/* Needs no lock. */
timeline *timeline_first(void);

/* NULL without memory. */
timeline *timeline_open(cupr_device *device, CUstream handle, bool exposed, bool blocking);

/* Fences the remaining work, after which the handle is no longer used. */
void timeline_close(timeline *line);

static inline bool use_finished(use point) {
  return !point.timeline || point.number <= atomic_load_explicit(&point.timeline->finished, memory_order_acquire);
}

/* Ledger held. */
static inline uint64_t timeline_advance(timeline *line) {
  const uint64_t number = atomic_load_explicit(&line->issued, memory_order_relaxed) + 1;
  atomic_store_explicit(&line->issued, number, memory_order_release);
  return number;
}

/* Ledger held. A point after all that the stream has queued, other code's work included. */
static inline use timeline_now(timeline *line) {
  return (use){line, line->exposed ? timeline_advance(line) : line->issued};
}

/* Whether the driver must be asked before the stream is taken not to be capturing. */
static inline bool timeline_may_capture(const timeline *line) { return line->exposed || line->in_capture; }

/* Fences the work so far, since a capturing stream can't be fenced or asked, and sets in_capture. It must be sent. */
CUresult timeline_enter_capture(timeline *line);

/* The id of the capture that the stream is in, or 0. */
uint64_t timeline_capture_id(timeline *line);

/* Ledger not held. A new number, for work that has gone to the driver by another road than submit. */
use timeline_tick(timeline *line);

/* The last number whose work is with the driver. */
uint64_t timeline_sent(const timeline *line);

/* Makes sure that the driver has all work up to the point. */
CUresult timeline_send(use point);

/* The same for all work so far, other code's included. */
static inline CUresult timeline_send_all(timeline *line) {
  return timeline_send(line->exposed ? timeline_tick(line) : (use){line, line->issued});
}

/* Submit lock held. The same for all that is held. */
CUresult timeline_flush(timeline *line);

/* The same for all of a device's timelines. What another thread is capturing for a replay stays behind, and the result
 * is then RESULT_UNORDERED. */
CUresult timelines_send(const cupr_device *device);

/* The same for a replay that is capturing through another wrapper of the stream. */
CUresult timelines_send_twins(const timeline *line, CUstream handle);

/* Ledger held. Whether work queued now would surely come after the point. */
bool timeline_follows(const timeline *line, use point);

/* Ledger held. Notes that the stream has been made to wait for the point. */
void timeline_learn(timeline *line, use point);

/* Notes that the point has been seen finished. */
void timeline_finish(use point);

/* The earliest fence that covers a point which has been sent, recorded now if need be. Its event is NULL if the point
 * has finished. RESULT_UNORDERED if there is none and the stream is capturing. */
CUresult timeline_fence(use point, fence *found);

/* Never waits. CUDA_ERROR_NOT_READY if the point is unfinished. Asks only fences that exist. */
CUresult timeline_query(use point);

/* Finds out what it can without waiting, and fences the rest, so that a later poll finds more. `callers` says that
 * the user is calling on this stream now, so that no other thread can be starting a capture on it. */
void timeline_poll(timeline *line, bool callers);

/* Waits on the host. */
CUresult timeline_await(use point);

/* Before a wait for a value. Fences the work so far, so that nothing which must follow that work follows the wait too.
 */
CUresult timeline_fence_firmly(timeline *line);
/* Whether any stream may be waiting for a value. Its writer could be anyone, so housekeeping must not wait for a GPU
 * then. */
bool timelines_wait_for_values(void);
/* Set once a graph has such a wait, whose launches are not followed. */
extern atomic_bool graphs_wait_for_values;

/* Whether a host call may still be ahead of work queued now. */
bool timeline_behind_host_call(const timeline *line);

/* Whether any stream has an unfinished host call. With a device: any of its streams that others can be ordered with
 * unseen. */
bool timelines_have_host_calls(const cupr_device *device);

/* cuCtxSynchronize, and what follows from it for the device's timelines. */
CUresult timelines_sync(cupr_device *device);

/* Waits for everybody's work on every GPU that we use, and spares captures. */
CUresult devices_drain(void);
/* Whether all work that we have queued on the device has finished. Polls, and never waits. */
bool timelines_quiet(const cupr_device *device);

#endif
