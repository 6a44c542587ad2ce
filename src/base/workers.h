/* Threads that share out pieces of a job on host memory. They never call the driver.
 *
 * The caller offers pieces as they become possible, and works on them too, so a job finishes even if no thread can be
 * had. Workers start on first need, spin briefly between jobs, and otherwise sleep. */
#ifndef BASE_WORKERS_H
#define BASE_WORKERS_H

#include "os/thread.h"

typedef void job_function(void *data, size_t piece);

/* Counters run on from one job to the next, so a worker that looked at the last job can't claim a piece by mistake. */
typedef struct job {
  alignas(OS_CACHE_LINE) _Atomic uint64_t claimed;
  _Atomic uint64_t offered;
  alignas(OS_CACHE_LINE) job_function *function;
  void *data;
  uint64_t first;
  atomic_uint helpers; /* how many workers may join in */
  atomic_bool taken;
} job;

/* For a job too small to be worth a wake by itself: whether such jobs come so often that workers would stay up. */
bool workers_in_demand(void);

/* Returns `spare`, which the workers never see, if no helpers are wanted or too many jobs are running. */
job *job_begin(job *spare, unsigned helpers, job_function *function, void *data);

/* Lets the next `count` pieces be run, in any order. */
void job_offer(job *work, size_t count);

/* Runs one offered piece on this thread, if any is left. */
bool job_help(job *work);

/* Every offered piece must have run. */
void job_end(job *work);

/* Wakes the workers for a job that is about to come. */
void workers_rouse(void);

/* A whole job: runs pieces 0 to count - 1, and returns when all are done. */
void workers_run(size_t count, job_function *function, void *data);

#endif
