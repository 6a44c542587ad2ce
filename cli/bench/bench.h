/* cuprum bench. A test is a way to arrange flows; a trial is one such arrangement, with one kind of host memory. */
#ifndef CLI_BENCH_H
#define CLI_BENCH_H

#include "memory/buffer.h"
#include "results/results.h"

typedef enum arrangement {
  EACH_WITH_HOST, /* one GPU at a time */
  ALL_WITH_HOST,  /* all GPUs at once */
  EACH_ALONE,
  EACH_PAIR,
  ALL_WITH_ONE, /* each peer copies, all at once, and the figure is their sum */
  ONE_WITH_ALL  /* the same, but the one GPU does all the copying */
} arrangement;

typedef enum engine { COPY_ENGINE, COPY_KERNEL, CHASE_KERNEL } engine;

typedef struct test {
  const char *name;
  arrangement arrangement;
  bool reads; /* the GPU that does the work is the destination */
  bool both_ways;
  engine engine;
} test;

/* The first 35 have nvbandwidth's names and numbers. */
enum { TESTS = 37 };
extern const test tests[TESTS];

/* An end of NULL is the host. */
typedef struct flow {
  cupr_device *from, *to, *worker;
} flow;

typedef struct trial {
  const test *test;
  cupr_memory_kind kind; /* at the host's end */
  cupr_memory_hint hint;
  bool drivers_way; /* pageable memory goes straight to cuMemcpyAsync */
  size_t flow_count;
  flow flows[2 * MOST_GPUS];
} trial;

typedef struct request {
  bool tests[TESTS], kinds[MEMORY_KINDS], hints[MEMORY_HINTS];
  bool named; /* the tests were, so one that can't run is a failure */
  cupr_device *gpus[MOST_GPUS];
  size_t gpu_count;
  uint64_t bytes; /* the only size, or a sweep's last */
  bool sweep, latency;
  size_t samples;
} request;

static inline uint64_t first_size(const request *wanted) {
  return wanted->sweep && wanted->bytes > 2 ? 2 : wanted->bytes;
}
/* 0 after the last. */
static inline uint64_t next_size(const request *wanted, uint64_t bytes) {
  return bytes == wanted->bytes ? 0 : 2 * bytes < wanted->bytes ? 2 * bytes : wanted->bytes;
}

/* Visits each trial that can run, and notes in the results why the others can't. */
void plan(const request *wanted, json_t *results, void (*visit)(const trial *next));
/* Between GPUs that lack peer access. */
bool through_the_host(const flow *path);

/* Many copies make one sample of a small size. Each has its own slot, so that all are checked. */
layout layout_for(const trial *which, const request *wanted, uint64_t bytes);
uint64_t buffer_bytes(const trial *which, const request *wanted);
/* Where flows compete, a target has room for untimed copies too. */
static inline uint64_t target_bytes(const trial *which, uint64_t source) {
  return which->flow_count > 1 ? 2 * source : source;
}

/* A flow with all that it needs. */
typedef struct lane {
  const trial *trial;
  flow flow;
  buffer source, target;
  cupr_stream *stream; /* the worker's */
  cupr_event *start, *end;
  cupr_kernel *kernel;
  cupr_launch_config config;
  layout parts;
  bool late;     /* its work began before all of it was queued */
  uint64_t seed; /* of the pattern that the source holds */
  double *samples;
} lane;

/* Adds a row for each size to the results. It stops early if `interrupted` is set, or data arrives wrong. */
void run_trial(const trial *which, const request *wanted, json_t *results);

/* One sample of each lane, side by side, in seconds. */
void time_copies(lane *lanes, size_t count, size_t sample, bool warming);
/* The time from a call until its copy is seen done, for each slot. The other lanes copy meanwhile. */
void time_latencies(lane *lanes, size_t count, size_t first_sample, size_t samples);

enum { CHASE_LINKS = 16384, CHASE_STRIDE = 128 };
/* The time of each of a kernel's reads, which wait for each other. Returns what was read wrong, or NULL. */
const char *time_chase(lane *one);

#endif
