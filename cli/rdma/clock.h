/* The CPU's counter, which costs less to read than the system's clock. */
#ifndef CLI_RDMA_CLOCK_H
#define CLI_RDMA_CLOCK_H

#include "command.h"

#include <unistd.h>

static inline uint64_t ticks(void) {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  uint64_t now;
  __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(now));
  return now;
#endif
}

typedef struct instant {
  uint64_t ticks;
  double seconds;
} instant;

/* The closest of a few readings, since the thread may be put aside in any one. */
static inline instant instant_now(void) {
  instant best = {};
  for (uint64_t tries = 0, gap = UINT64_MAX; tries < 5; tries++) {
    const instant now = {ticks(), seconds_now()};
    const uint64_t took = ticks() - now.ticks;
    if (took < gap) best = now, gap = took;
  }
  return best;
}

/* Against the system's clock since the first call, so it gets better with each. */
static inline double ticks_per_second(void) {
  static instant first;
  if (!first.ticks) first = instant_now(), usleep(2000);
  const instant now = instant_now();
  return (double)(now.ticks - first.ticks) / (now.seconds - first.seconds);
}

#endif
