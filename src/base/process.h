/* The library's life in a process: starting the driver, and refusing to go on after a fork or during exit. */
#ifndef BASE_PROCESS_H
#define BASE_PROCESS_H

#include "base/error.h"
#include "base/settings.h"

#include <stdatomic.h>

extern _Atomic CUresult process_barrier;

/* RESULT_FORKED, CUDA_ERROR_DEINITIALIZED or success. Every public call asks before it takes a lock. */
static inline CUresult process_barred(void) { return atomic_load_explicit(&process_barrier, memory_order_relaxed); }

/* Counts the threads that are starting the driver or compiling. A child can't take the locks that they held. */
extern atomic_int process_users;

/* What a release returns when the process is barred: during exit it has nothing left to do. */
cupr_status process_barred_release(void);

/* Starts the driver and lists the devices, unless that is done. A failure is not remembered. */
cupr_status process_start(void);
/* Starts no driver. */
cupr_status process_compile_settings(compile_settings *resolved);

#endif
