/* Whether a region is worth replaying, by timing its loop both ways.
 *
 * Holding work can leave the GPU idle while the host computes between launches, and capturing a short region can cost
 * more than it saves. Only the time from one pass to the next shows that, so a region under suspicion runs a few
 * passes the plain way, and the faster way is kept until the next trial. Trials grow ever rarer. */
#ifndef GRAPH_PACING_H
#define GRAPH_PACING_H

#include <stdint.h>

enum { TRIAL_PASSES = 8 };

typedef enum pace { PACE_REPLAY, PACE_TRIAL, PACE_PLAIN } pace;

/* The zero value replays. */
typedef struct pacing {
  pace now;
  uint64_t passes, next_trial, interval;
  uint64_t began, periods[TRIAL_PASSES], replayed_period;
  unsigned timed, wasted;
  bool suspect;
} pacing;

/* Says how to run the pass that begins at this time. */
pace pacing_begin(pacing *state, uint64_t nanoseconds);

/* `suspect`: it was replayed, but may have been slower for it. `waste` is what it spent on work that it had not seen
 * before: 1 for recording it, or more for instantiating it. A run of such passes means that the region does not repeat.
 */
enum { WASTE_OF_A_GRAPH = 8 };
void pacing_end(pacing *state, bool suspect, unsigned waste);

#endif
