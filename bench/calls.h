/* Timing one public call beside the driver's own. */
#ifndef BENCH_CALLS_H
#define BENCH_CALLS_H

#include "harness.h"

#define CALL(name, ...) MUST(DRIVER(name)(__VA_ARGS__))
#define AT(pointer) ((CUdeviceptr)(pointer))

/* COMPARE(label, repeats, the driver's statements, cuprum's). A sample is that many repeats, and a sync of the GPU. */
#define COMPARE(label, repeats, theirs, ours)                                                                          \
  for (turns_begin(label, repeats); turns_next();)                                                                     \
    for (int repeat = 0; repeat < (repeats); repeat++)                                                                 \
      if (our_turn) {                                                                                                  \
        ours;                                                                                                          \
      } else {                                                                                                         \
        theirs;                                                                                                        \
      }

/* For a call that the driver has nothing like. */
#define ALONE(label, repeats, ours)                                                                                    \
  for (turns_begin(label, repeats), turns_alone = true; turns_next();)                                                 \
    for (int repeat = 0; repeat < (repeats); repeat++) {                                                               \
      ours;                                                                                                            \
    }

void turns_begin(const char *label, int repeats);
bool turns_next(void); /* prints the row after the last */
extern bool our_turn, turns_alone;

#endif
