/* Replay: put begin and end around a loop's body. It computes exactly what it would without them, but once the body
 * repeats it goes out as graphs in which only what changed is patched.
 *
 * Inside a region, launches, copies and fills may be held back until the region ends, or until a cuprum call could
 * observe them. So do not wait for their results there by other means, such as polling pinned memory. */
#ifndef CUPRUM_REPLAY_H
#define CUPRUM_REPLAY_H

#include "error.h"

typedef struct cupr_replay_options {
  /* Other code queues work on the stream's handle inside the region, and that work may be captured. Without this, a
   * stream whose handle other code has runs the plain way. With it, the region is a capture: nobody may sync the
   * handle or the context through CUDA itself while it is open. */
  bool foreign_work;
  uint64_t reserved[4];
} cupr_replay_options;

/** What a loop has learned about itself. On a driver without graphs, its regions just run. If it is created
 * before a module is loaded, and without foreign_work, a small download in its region becomes part of the graph. */
CUPR_CHECKED cupr_status cupr_replay_create(cupr_stream *stream, const cupr_replay_options *options,
                                            cupr_replay **replay);

/** Opens the region, which belongs to this thread. Inside another region of the stream, it is part of that one. */
CUPR_CHECKED cupr_status cupr_replay_begin(cupr_replay *replay);

/** Queues what is still held, and never waits for the GPU. If the driver refused any held work, it says so here. */
CUPR_CHECKED cupr_status cupr_replay_end(cupr_replay *replay);

typedef struct cupr_replay_stats {
  uint64_t passes;         /* regions that have ended */
  uint64_t replayed;       /* those whose launches, copies and fills went out as graphs, where they could */
  uint64_t graph_launches; /* a pass takes several if it is long, or is observed half-way */
  uint64_t patches;        /* nodes changed between launches */
  const char *why_not;     /* why the last pass was not replayed, or NULL if it was; a constant string */
  uint64_t reserved[4];
} cupr_replay_stats;

/** The counts since the replay was created. */
CUPR_CHECKED cupr_status cupr_replay_statistics(const cupr_replay *replay, cupr_replay_stats *stats);

/** Accepts NULL, and ends an open region first. The stream may have been destroyed already. */
CUPR_API void cupr_replay_destroy(cupr_replay *replay);

#endif
