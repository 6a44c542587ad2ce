/* What the whole programs share. Each is written three ways around the same kernels: plain.cu as a competent programmer
 * would on the CUDA runtime, tuned.cu by hand on the runtime, and cuprum.c plainly on cuprum. */
#ifndef PROGRAMS_PROGRAM_H
#define PROGRAMS_PROGRAM_H

#include "../must.h"

#include <stddef.h>

/* A program is timed from a started context to its result. Giving things back is left out, since cuprum puts much of
 * that off. */
SHARED void set_up_is_over(void);
SHARED void result_is_in(void);

enum { PLAIN, TUNED, CUPRUM, WAYS };

/* Each run is a new process. */
typedef struct program {
  const char *title;
  void (*prepare)(void); /* may be NULL */
  void (*run)(int way);
  unsigned long long (*check)(void); /* gives a digest of the result, which must be the same for all ways */
} program;

SHARED void compare_ways(const program *subject);

#endif
