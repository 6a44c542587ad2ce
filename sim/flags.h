/* NVRTC's flags, in the terms of the host's compiler. */
#ifndef SIM_FLAGS_H
#define SIM_FLAGS_H

#include "sim.h"

enum { MAX_FLAGS = 512 };

typedef struct translation {
  char standard[32], architecture[32];
  const char *preprocessor_flags[2 * MAX_FLAGS + 1];
  FILE *log, *directives; /* the caller's to open; the second gets lines for the start of the source */
  bool relocatable;
} translation;

nvrtcResult translate_flags(translation *job, int count, const char *const *flags);

#endif
