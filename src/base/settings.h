/* The process's settings: cupr_configure's where it gave any, else the environment's. */
#ifndef BASE_SETTINGS_H
#define BASE_SETTINGS_H

#include "driver/driver.h"

#include <cuprum/driver.h>

enum { MAX_COPY_THREADS = 64 };

/* Written under the start lock, and constant once the driver has started. */
extern struct settings {
  driver_choice driver;
  const char *nvrtc; /* NULL: search */
  int copy_threads;  /* 0: the default; negative: no staging */
  bool no_memory_cache;
} settings;

/* Checks and keeps a copy of what the program gave. */
cupr_status settings_choose(const cupr_settings *given);

/* Fills `settings`. A value that makes no sense is an error that names its variable. */
cupr_status settings_resolve(void);

#endif
