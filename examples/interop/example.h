/* What the examples here share. Each checks its own result, so it is a test too. */
#ifndef INTEROP_EXAMPLE_H
#define INTEROP_EXAMPLE_H

#include <cuprum/cuprum.h>

/* For other libraries' calls and for checks, which are 0 when all is well. */
#define MUST(call) must((int)(call), #call, __LINE__)

static inline void must(int result, const char *call, int line) {
  if (!result) return;
  fprintf(stderr, "line %d: %s gave %d\n", line, call, result);
  exit(1);
}

/* NVIDIA's libraries talk to the real driver, so the simulator is of no use to them. */
static inline int gpus_or_skip(void) {
  enum { SKIPPED = 77 };
  cupr_driver_info driver;
  int count;
  if (!cupr_device_count(&count) && !cupr_driver_describe(&driver) && !driver.simulated) return count;
  puts("skipped: needs a real GPU");
  exit(SKIPPED);
}

#endif
