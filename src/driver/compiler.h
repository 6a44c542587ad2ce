/* Finding an NVRTC that suits the driver and the GPU. */
#ifndef DRIVER_COMPILER_H
#define DRIVER_COMPILER_H

#include "driver/driver.h"

typedef struct compiler {
  COMPILER_ENTRY_POINTS(DRIVER_MEMBER)
  const char *path;
  int version;
} compiler;

typedef struct compiler_target {
  int architecture; /* 90 for sm_90 */
  bool cubin;       /* otherwise PTX, which the driver finishes */
} compiler_target;

/* `path` is the user's choice, or NULL to search. On failure `why` names the cause and the cure. */
bool compiler_find(const char *path, int gpu_architecture, compiler *found, compiler_target *target,
                   char why[DRIVER_MESSAGE_BYTES]);

/* Its own cache would call cuInit, and can swallow the log. NULL if this version has none. */
const char *compiler_no_cache_flag(const compiler *nvrtc);

#endif
