#include "harness.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

cupr_device *gpu;
cupr_stream *stream;
cudaStream_t baseline_stream;

static int *missed; /* shared between the parts */

void must(int result, const char *call, const char *file, int line) {
  if (!result) return;
  fprintf(stderr, "%s:%d: %s gave %d\n", file, line, call, result);
  exit(1);
}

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
      const double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID), start = seconds(CLOCK_MONOTONIC);
      one->run(one->data);
      if (round) one->times[round - 1] = seconds(CLOCK_MONOTONIC) - start;
      one->cpu = round ? one->cpu + (seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (double)samples : 0;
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
  double ratios[MOST_SAMPLES];
  for (size_t i = 0; i < ours->samples; i++) ratios[i] = baseline->times[i] / ours->times[i];
  const double ratio = quantile(ratios, ours->samples, 0.5);
  printf("%-40s", label);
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
  CUPR_MUST(cupr_module_compile(gpu, source, NULL, &module));
  CUPR_MUST(cupr_module_kernel(module, name, &kernel));
  return kernel;
}

static const struct {
  const char *name;
  void (*run)(void);
} parts[] = {{"copies", bench_copies},           {"small-copies", bench_small_copies},
             {"allocations", bench_allocations}, {"footprint", bench_footprint},
             {"pinning", bench_pinning},         {"boxes", bench_boxes},
             {"batches", bench_batches},         {"files", bench_files},
             {"launches", bench_launches},       {"loops", bench_loops},
             {"compiles", bench_compiles},       {"command", bench_command}};

static size_t part_named(const char *name) {
  for (size_t i = 0; i < COUNT_OF(parts); i++)
    if (strcmp(parts[i].name, name) == 0) return i;
  fputs("usage: benchmark [PART...]\nTimes cuprum beside the CUDA runtime on GPU 0. The parts are:", stderr);
  for (size_t i = 0; i < COUNT_OF(parts); i++) fprintf(stderr, " %s", parts[i].name);
  fputc('\n', stderr);
  exit(2);
}

static int run_part(size_t index, bool first) {
  cupr_driver_info driver;
  cupr_device_info device;
  CUPR_MUST(cupr_driver_describe(&driver));
  if (driver.simulated)
    return fputs("benchmark: the simulator is for correctness alone. Run this on a GPU.\n", stderr), 1;
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_device_describe(gpu, &device));
  CUPR_MUST(cupr_stream_create(gpu, NULL, &stream));
  MUST(cudaStreamCreateWithFlags(&baseline_stream, cudaStreamNonBlocking));
  if (first)
    printf("%s, CUDA %d.%d. Medians, with half the distance between the quartiles. CPU time is cuprum's over the "
           "baseline's.\n",
           device.name, driver.version / 1000, driver.version % 1000 / 10);
  parts[index].run();
  return 0;
}

/* Each part has a process of its own, so that none meets what another has cached or left behind. */
int main(int argc, char **argv) {
  if (argc == 4 && strcmp(argv[1], "--one-compile") == 0) return time_one_compile(argv[2], argv[3]);
  for (int i = 1; i < argc; i++) part_named(argv[i]);
  setvbuf(stdout, NULL, _IOLBF, 0);
  missed = mmap(NULL, sizeof *missed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  MUST(missed == MAP_FAILED);
  for (size_t i = 0; i < (argc > 1 ? (size_t)argc - 1 : COUNT_OF(parts)); i++) {
    int status;
    const pid_t child = fork();
    if (!child) return run_part(argc > 1 ? part_named(argv[i + 1]) : i, !i);
    if (child < 0 || waitpid(child, &status, 0) != child || status) return 1;
  }
  printf("\nTargets missed: %d\n", *missed);
  return 0;
}
