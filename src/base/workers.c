#include "base/workers.h"

#include "base/numbers.h"
#include "base/settings.h"
#include "os/process.h"

enum {
  MAX_JOBS = 8,
  DEFAULT_THREADS = 12, /* 8 fill PCIe 5 with cached data; 12 also with streaming stores and page faults */
  SPIN_NS = 200000,     /* longer than the DMA of the largest chunk, so that no worker sleeps inside a copy */
  SPINS_PER_CLOCK_READ = 32,
};

static job jobs[MAX_JOBS];
static atomic_uint jobs_seen; /* no job above this index has ever been used */
static _Atomic uint64_t last_demand;

static os_mutex start_lock = OS_MUTEX_INIT; /* guards the starting of threads */
static atomic_uint started, enrolled;

/* A worker's number is its rank, and a job takes the lowest ranks: the others go back to sleep. */
static struct worker {
  alignas(OS_CACHE_LINE) atomic_uint asleep;
} workers[MAX_COPY_THREADS];

/* The caller not counted. */
static unsigned workers_available(void) {
  static atomic_uint threads;
  if (!threads) {
    const size_t most = settings.copy_threads > 0 ? (size_t)settings.copy_threads : DEFAULT_THREADS;
    threads = settings.copy_threads < 0 ? 1 : (unsigned)min_size(most, os_usable_cpus());
  }
  return threads - 1;
}

bool workers_in_demand(void) {
  const uint64_t now = os_nanoseconds(), before = atomic_load_explicit(&last_demand, memory_order_relaxed);
  atomic_store_explicit(&last_demand, now, memory_order_relaxed);
  return now - before < SPIN_NS;
}

static void wake(unsigned rank) {
  if (rank < started && workers[rank].asleep && atomic_exchange(&workers[rank].asleep, 0))
    os_wake(&workers[rank].asleep, 1);
}

/* Each wake costs the waker microseconds, so workers wake each other down a tree, starting from rank 0. */
static void wake_children(unsigned rank, unsigned helpers) {
  for (unsigned child = 2 * rank + 1; child <= 2 * rank + 2 && child < helpers; child++) wake(child);
}

bool job_help(job *work) {
  uint64_t piece = atomic_load_explicit(&work->claimed, memory_order_relaxed);
  while (piece < atomic_load_explicit(&work->offered, memory_order_acquire))
    if (atomic_compare_exchange_weak(&work->claimed, &piece, piece + 1)) {
      work->function(work->data, (size_t)(piece - work->first));
      return true;
    }
  return false;
}

static job *job_for(unsigned rank, unsigned turn) {
  const unsigned count = jobs_seen;
  for (unsigned i = 0; i < count; i++) {
    job *const work = &jobs[(i + turn) % count];
    if (work->claimed < work->offered && rank < work->helpers) return work;
  }
  return nullptr;
}

static job *await_job(unsigned rank, unsigned turn) {
  for (uint64_t spins = 1, idle_since = 0;; spins++) {
    job *const work = job_for(rank, turn);
    if (work) return work;
    os_pause();
    if (spins % SPINS_PER_CLOCK_READ) continue;
    const uint64_t now = os_nanoseconds();
    if (!idle_since) idle_since = now;
    if (now - idle_since < SPIN_NS) continue;
    /* Say so first and look again after, as job_offer does the other way round: one of us sees the other. */
    workers[rank].asleep = 1;
    while (workers[rank].asleep && !job_for(rank, turn)) os_sleep_on(&workers[rank].asleep, 1);
    workers[rank].asleep = 0;
    idle_since = 0;
    for (unsigned i = 0; i < jobs_seen; i++) wake_children(rank, jobs[i].helpers);
  }
}

static void *work_forever(void *) {
  const unsigned rank = enrolled++;
  for (unsigned turn = rank;; turn++) {
    job *const work = await_job(rank, turn);
    wake_children(rank, work->helpers);
    job_help(work);
  }
  return nullptr;
}

static void start_workers(unsigned wanted) {
  os_mutex_lock(&start_lock);
  while (started < wanted && os_thread_start(work_forever, "cuprum-copy")) started++;
  os_mutex_unlock(&start_lock);
}

job *job_begin(job *spare, unsigned helpers, job_function *function, void *data) {
  helpers = (unsigned)min_size(helpers, workers_available());
  if (started < helpers) start_workers(helpers);
  unsigned index = helpers ? 0 : MAX_JOBS;
  while (index < MAX_JOBS && atomic_exchange(&jobs[index].taken, true)) index++;
  if (index == MAX_JOBS) {
    *spare = (job){.function = function, .data = data};
    return spare;
  }
  for (unsigned seen = jobs_seen; seen <= index;) atomic_compare_exchange_weak(&jobs_seen, &seen, index + 1);
  job *const work = &jobs[index];
  work->function = function;
  work->data = data;
  work->first = work->offered;
  work->helpers = helpers;
  wake(0); /* now, so that they are up when the first piece is */
  return work;
}

void job_offer(job *work, size_t count) {
  work->offered += count;
  if (work->helpers) wake(0);
}

void job_end(job *work) {
  work->data = nullptr;
  work->taken = false;
}

/* A job with no pieces. Its helpers outlast it, for the wakes that are still going down the tree. */
void workers_rouse(void) {
  job spare;
  job_end(job_begin(&spare, MAX_COPY_THREADS, nullptr, nullptr));
}

typedef struct counted_job {
  job_function *function;
  void *data;
  atomic_size_t done;
} counted_job;

static void run_counted(void *data, size_t piece) {
  counted_job *const counted = data;
  counted->function(counted->data, piece);
  counted->done++;
}

void workers_run(size_t count, job_function *function, void *data) {
  counted_job counted = {function, data, 0};
  job spare;
  job *const work =
      job_begin(&spare, count ? (unsigned)min_size(count - 1, MAX_COPY_THREADS) : 0, run_counted, &counted);
  job_offer(work, count);
  for (unsigned steps = 0; counted.done < count;)
    if (!job_help(work)) os_backoff(&steps);
  job_end(work);
}
