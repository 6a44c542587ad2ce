#include "graph/pacing.h"

#include <stdlib.h>

enum {
  FIRST_TRIAL = 16,
  FIRST_INTERVAL = 128,
  INTERVAL_GROWTH = 4,
  LONGEST_INTERVAL = 1 << 15,
  MOST_WASTED = 32,
  MARGIN_PERCENT = 3
};

static int rising(const void *a, const void *b) {
  return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static uint64_t median_period(pacing *state) {
  qsort(state->periods, TRIAL_PASSES, sizeof *state->periods, rising);
  state->timed = 0;
  return state->periods[TRIAL_PASSES / 2];
}

static void settle(pacing *state, pace winner) {
  state->interval = !state->interval                     ? FIRST_INTERVAL
                    : state->interval < LONGEST_INTERVAL ? INTERVAL_GROWTH * state->interval
                                                         : state->interval;
  state->next_trial = state->passes + state->interval;
  state->now = winner;
  state->timed = state->wasted = 0;
}

pace pacing_begin(pacing *state, uint64_t nanoseconds) {
  const bool due = state->passes >= state->next_trial && state->passes + TRIAL_PASSES > FIRST_TRIAL;
  if (state->now == PACE_TRIAL || (state->now == PACE_REPLAY && state->suspect && due))
    state->periods[state->timed++] = nanoseconds - state->began;
  else
    state->timed = 0;
  state->began = nanoseconds;
  if (state->now == PACE_PLAIN && state->passes >= state->next_trial) {
    state->now = PACE_REPLAY;
  } else if (state->timed == TRIAL_PASSES && state->now == PACE_REPLAY) {
    state->replayed_period = median_period(state);
    state->now = PACE_TRIAL;
  } else if (state->timed == TRIAL_PASSES) {
    settle(state,
           median_period(state) * (100 + MARGIN_PERCENT) < state->replayed_period * 100 ? PACE_PLAIN : PACE_REPLAY);
  }
  return state->now;
}

void pacing_end(pacing *state, bool suspect, unsigned waste) {
  state->passes++;
  state->suspect = suspect;
  state->wasted = waste ? state->wasted + waste : 0;
  if (state->wasted >= MOST_WASTED) settle(state, PACE_PLAIN);
}
