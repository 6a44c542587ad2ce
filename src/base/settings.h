/* The process's settings: cupr_configure's where it gave any, else the environment's. */
#ifndef BASE_SETTINGS_H
#define BASE_SETTINGS_H

#include "driver/driver.h"

#include <cuprum/driver.h>

enum { MAX_COPY_THREADS = 64 };

/* Written under the start lock, and constant once the driver has started. */
extern struct settings {
  driver_choice driver;
  int copy_threads; /* 0: the default; negative: no staging */
  bool no_memory_cache;
} settings;

/* These are read at each compilation, which may be for no driver. */
typedef struct compile_settings {
  const char *nvrtc;                                       /* NULL: search */
  char cache_folder[OS_PATH_MAX], nvrtc_text[OS_PATH_MAX]; /* the first is empty if there is nowhere to cache */
  size_t cache_bytes;
} compile_settings;

cupr_status settings_for_compiling(compile_settings *resolved);

/* Checks and keeps a copy of what the program gave. */
cupr_status settings_choose(const cupr_settings *given);

/* Fills `settings`. A value that makes no sense is an error that names its variable. */
cupr_status settings_resolve(void);

#endif
