#include "harness.h"

#include <string.h>
#include <time.h>

cupr_device *gpu;
cupr_stream *stream;
cudaStream_t baseline_stream;

static int missed;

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

static int rising(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void race(contender *all, size_t count, size_t samples) {
  double *const times = calloc(count * samples, sizeof *times);
  MUST(!times);
  for (size_t round = 0; round <= samples; round++)
    for (size_t turn = 0; turn < count; turn++) {
      const size_t index = (turn + round) % count; /* nobody always runs first */
      contender *const one = &all[index];
      if (one->prepare) one->prepare(one->data);
      const double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID), start = seconds(CLOCK_MONOTONIC);
      one->run(one->data);
      if (round) times[index * samples + round - 1] = seconds(CLOCK_MONOTONIC) - start;
      one->cpu = round ? one->cpu + (seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (double)samples : 0;
    }
  for (size_t i = 0; i < count; i++) {
    double *const own = times + i * samples;
    qsort(own, samples, sizeof *own, rising);
    all[i].median = own[samples / 2];
    all[i].spread = (own[samples * 3 / 4] - own[samples / 4]) / all[i].median;
  }
  free(times);
}

void print_heading(const char *title, const char *baseline_name) {
  printf("\n%-40s %21s %21s %8s %9s  %s\n", title, baseline_name, "cuprum", "ratio", "CPU time", "target");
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
  const double ratio = baseline->median / ours->median;
  printf("%-40s", label);
  print_figure(baseline, amount, shown_as);
  print_figure(ours, amount, shown_as);
  printf(" %7.2fx %8.2fx", ratio, ours->cpu / baseline->cpu);
  if (target > 0) printf("  %gx%s", target, ratio < target ? " MISSED" : "");
  putchar('\n');
  missed += ratio < target;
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
} parts[] = {{"copies", bench_copies},
             {"small-copies", bench_small_copies},
             {"allocations", bench_allocations},
             {"launches", bench_launches}};

static size_t part_named(const char *name) {
  for (size_t i = 0; i < COUNT_OF(parts); i++)
    if (strcmp(parts[i].name, name) == 0) return i;
  fputs("usage: benchmark [PART...]\nTimes cuprum beside the CUDA runtime on GPU 0. The parts are:", stderr);
  for (size_t i = 0; i < COUNT_OF(parts); i++) fprintf(stderr, " %s", parts[i].name);
  fputc('\n', stderr);
  exit(2);
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) part_named(argv[i]);
  cupr_driver_info driver;
  cupr_device_info device;
  CUPR_MUST(cupr_driver_describe(&driver));
  if (driver.simulated)
    return fputs("benchmark: the simulator is for correctness alone. Run this on a GPU.\n", stderr), 1;
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_device_describe(gpu, &device));
  CUPR_MUST(cupr_stream_create(gpu, NULL, &stream));
  MUST(cudaStreamCreateWithFlags(&baseline_stream, cudaStreamNonBlocking));
  setvbuf(stdout, NULL, _IOLBF, 0);
  printf("%s, CUDA %d.%d. Medians, with half the distance between the quartiles. CPU time is cuprum's over the "
         "baseline's.\n",
         device.name, driver.version / 1000, driver.version % 1000 / 10);
  for (size_t i = 0; argc == 1 && i < COUNT_OF(parts); i++) parts[i].run();
  for (int i = 1; i < argc; i++) parts[part_named(argv[i])].run();
  printf("\nTargets missed: %d\n", missed);
  return 0;
}
