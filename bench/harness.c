#include "harness.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

cupr_device *gpu;
cupr_stream *stream;
cudaStream_t baseline_stream;

int *missed;

cupr_function driver_function(const char *name) {
  cupr_function function;
  CUPR_MUST(cupr_driver_symbol(name, &function));
  return function;
}

static double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double wall_seconds(void) { return seconds(CLOCK_MONOTONIC); }

double cpu_seconds(void) { return seconds(CLOCK_PROCESS_CPUTIME_ID); }

static int rising(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the values. */
static double quantile(double *values, size_t count, double share) {
  qsort(values, count, sizeof *values, rising);
  return values[(size_t)((double)count * share)];
}

void race(contender *all, size_t count, size_t samples) {
  for (size_t round = 0; round <= samples; round++)
    for (size_t turn = 0; turn < count; turn++) {
      contender *const one = &all[(turn + round) % count]; /* nobody always runs first */
      if (one->prepare) one->prepare(one->data);
      const double cpu = cpu_seconds(), start = wall_seconds();
      one->run(one->data);
      if (round) one->times[round - 1] = wall_seconds() - start;
      one->cpu = round ? one->cpu + (cpu_seconds() - cpu) / (double)samples : 0;
    }
  summarise(all, count, samples);
}

void summarise(contender *all, size_t count, size_t samples) {
  for (contender *one = all; one < all + count; one++) {
    double sorted[MOST_SAMPLES];
    memcpy(sorted, one->times, sizeof sorted);
    one->samples = samples;
    one->median = quantile(sorted, samples, 0.5);
    one->spread = (quantile(sorted, samples, 0.75) - quantile(sorted, samples, 0.25)) / one->median;
  }
}

void print_heading(const char *title, const char *baseline_name) {
  printf("\n%-40s %21s %21s %8s %9s  %s\n", title, baseline_name, "cuprum", "ratio", "CPU time", "target");
}

const char *note_target(bool met) {
  *missed += !met;
  return met ? "" : " MISSED";
}

static void print_figure(const contender *one, double amount, unit shown_as) {
  static const char *const names[] = {"GB/s", "ms", "us", "ns"};
  static const double per_second[] = {0, 1e3, 1e6, 1e9};
  const double figure =
      shown_as == GIGABYTES_PER_SECOND ? amount / one->median / 1e9 : one->median / amount * per_second[shown_as];
  printf(" %9.2f %-4s ±%4.1f%%", figure, names[shown_as], 50 * one->spread);
}

void print_row(const char *label, const contender *baseline, const contender *ours, double amount, unit shown_as,
               double target) {
  printf("%-40s", label);
  if (!baseline) {
    printf("%22s", "");
    print_figure(ours, amount, shown_as);
    putchar('\n');
    return;
  }
  double ratios[MOST_SAMPLES];
  for (size_t i = 0; i < ours->samples; i++) ratios[i] = baseline->times[i] / ours->times[i];
  const double ratio = quantile(ratios, ours->samples, 0.5);
  print_figure(baseline, amount, shown_as);
  print_figure(ours, amount, shown_as);
  printf(ratio < 1000 ? " %7.3gx" : " %7.0fx", ratio);
  printf(baseline->cpu > 0 ? " %8.2fx" : "          ", ours->cpu / baseline->cpu);
  if (target > 0) printf("  %gx%s", target, note_target(ratio >= target));
  putchar('\n');
}

const char *size_text(size_t bytes) {
  static char text[32];
  const bool mib = bytes % MIB == 0, kib = bytes % KIB == 0;
  snprintf(text, sizeof text, "%zu %s", bytes / (mib ? MIB : kib ? KIB : 1), mib ? "MiB" : kib ? "KiB" : "B");
  return text;
}

const char *sized(const char *what, size_t bytes) {
  static char text[64];
  snprintf(text, sizeof text, "%s, %s", what, size_text(bytes));
  return text;
}

unsigned char *random_memory(size_t bytes) {
  uint64_t *const words = malloc(bytes + sizeof *words), state = bytes;
  MUST(!words);
  for (size_t i = 0; i <= bytes / sizeof *words; i++)
    words[i] = state = state * 6364136223846793005 + 1442695040888963407;
  return (unsigned char *)words;
}

cupr_kernel *compile_kernel(const char *source, const char *name) {
  cupr_module *module;
  cupr_kernel *kernel;
  CUPR_MUST(cupr_module_compile(gpu, source, nullptr, &module));
  CUPR_MUST(cupr_module_kernel(module, name, &kernel));
  return kernel;
}

void *shared_memory(size_t bytes) {
  void *const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  MUST(memory == MAP_FAILED);
  return memory;
}

void in_new_process(void (*run)(void *data), void *data) {
  int status = 0;
  const pid_t child = fork();
  if (!child) run(data), exit(0);
  MUST(child < 0 || waitpid(child, &status, 0) != child);
  if (status) exit(1);
}

int scratch_file(const char **path) {
  static char name[PATH_MAX];
  snprintf(name, sizeof name, "%s/cuprum-bench-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
  const int file = mkstemp(name);
  MUST(file < 0);
  *path = name;
  return file;
}

void start_gpu(void) {
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_stream_create(gpu, nullptr, &stream));
  MUST(cudaStreamCreateWithFlags(&baseline_stream, cudaStreamNonBlocking));
}
