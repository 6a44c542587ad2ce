/* Timing several ways to do the same work, in turns, and printing each ratio beside its target. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include "must.h"

#include <cuprum/cuprum.h>

#include <cuda.h>
#include <cuda_runtime_api.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* DRIVER(cuLaunchKernel): the driver's function, under the name and type that cuda.h gives it. */
cupr_function driver_function(const char *name);
#define DRIVER_NAME(name) #name
#define DRIVER(name)                                                                                                   \
  __extension__({                                                                                                      \
    static cupr_function found;                                                                                        \
    (typeof(&(name)))(found ? found : (found = driver_function(DRIVER_NAME(name))));                                   \
  })

extern cupr_device *gpu;
extern cupr_stream *stream;
extern cudaStream_t baseline_stream; /* non-blocking, and unknown to cuprum */

void start_gpu(void); /* sets those three */

enum { MOST_SAMPLES = 1001 };

typedef struct contender {
  void (*run)(void *data); /* one sample */
  void *data;
  void (*prepare)(void *data); /* optional; before each sample, and not timed */
  double times[MOST_SAMPLES];
  size_t samples;
  double median, spread, cpu; /* set by race: seconds, the quartiles' distance over the median, and CPU seconds */
} contender;

/* One untimed round, then `samples` rounds in which each takes a turn. */
void race(contender *all, size_t count, size_t samples);
/* The last step of that, for times that were taken by other means. */
void summarise(contender *all, size_t count, size_t samples);

typedef enum unit { GIGABYTES_PER_SECOND, MILLISECONDS, MICROSECONDS, NANOSECONDS } unit;

/* The ratio is the median of the rounds' ratios, which cancels the machine's drift.
 * `amount` is the bytes or the operations in a sample. A target of 0 means that there is none, and the baseline may be
 * NULL. */
void print_heading(const char *title, const char *baseline_name);
void print_row(const char *label, const contender *baseline, const contender *ours, double amount, unit shown_as,
               double target);

/* Counts a miss, and gives the word for it. */
const char *note_target(bool met);
extern int *missed; /* by all the parts */

/* Runs a function in a child, and exits if that fails. The caller must not have started CUDA. */
void in_new_process(void (*run)(void *data), void *data);
void *shared_memory(size_t bytes); /* with such children */

int scratch_file(const char **path); /* new, and the caller's to remove */

double wall_seconds(void);
double cpu_seconds(void);
const char *size_text(size_t bytes);
const char *sized(const char *what, size_t bytes); /* "what, 4 KiB" */
unsigned char *random_memory(size_t bytes);        /* from malloc */
cupr_kernel *compile_kernel(const char *source, const char *name);

void bench_copies(void);
void bench_small_copies(void);
void bench_allocations(void);
void bench_footprint(void);
void bench_pinning(void);
void bench_boxes(void);
void bench_batches(void);
void bench_files(void);
void bench_launches(void);
void bench_loops(void);
void bench_compiles(void);
void bench_command(void);
void bench_objects(void);
void bench_transfers(void);
void bench_kernels(void);
void bench_fit(void);
void bench_frames(void);
void bench_decode(void);

#endif
