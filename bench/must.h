/* Failing at once, from C and from CUDA C++. */
#ifndef BENCH_MUST_H
#define BENCH_MUST_H

#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
#define SHARED extern "C"
#else
#define SHARED extern
#endif

/* For the runtime's and the driver's calls, and for checks of results, which are 0 when all is well. */
#define MUST(call) must((int)(call), #call, __FILE__, __LINE__)
static inline void must(int result, const char *call, const char *file, int line) {
  if (!result) return;
  fprintf(stderr, "%s:%d: %s gave %d\n", file, line, call, result);
  exit(1);
}

#endif
