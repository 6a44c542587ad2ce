/* From source to a kernel in a new process that has started CUDA: with the disk cache, beside NVRTC. */
#include "harness.h"

#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
  const char *label, *text;
} sources[] = {{"saxpy", "__global__ void k(int n, float a, const float *x, float *y) {"
                         "  int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] += a * x[i]; }"},
               {"with cuda_fp16.h",
                "#include <cuda_fp16.h>\n__global__ void k(__half *x) { x[threadIdx.x] = __hadd(x[0], x[1]); }"},
               {"with cooperative_groups.h",
                "#include <cooperative_groups.h>\n"
                "__global__ void k(int *x) { cooperative_groups::this_grid().sync(); *x = 1; }"}};
enum { SAMPLES = 5 };

/* The other process: it writes its time to standard output. */
int time_one_compile(const char *which, const char *way) {
  cupr_module *module;
  cupr_kernel *kernel;
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_stream_create(gpu, NULL, &stream));
  const double start = wall_seconds();
  CUPR_MUST(cupr_module_compile(gpu, sources[strtoul(which, NULL, 10)].text,
                                &(cupr_compile_options){.no_cache = !strcmp(way, "nvrtc")}, &module));
  CUPR_MUST(cupr_module_kernel(module, "k", &kernel));
  const double seconds = wall_seconds() - start;
  return fwrite(&seconds, sizeof seconds, 1, stdout) != 1;
}

static double time_in_new_process(size_t which, const char *way) {
  int ends[2], status;
  pid_t child;
  double seconds;
  posix_spawn_file_actions_t actions;
  char name[] = "benchmark", flag[] = "--one-compile", index[16], how[16];
  snprintf(index, sizeof index, "%zu", which);
  snprintf(how, sizeof how, "%s", way);
  MUST(pipe(ends) || posix_spawn_file_actions_init(&actions) ||
       posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO));
  MUST(posix_spawn(&child, "/proc/self/exe", &actions, NULL, (char *[]){name, flag, index, how, NULL}, environ));
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  MUST(read(ends[0], &seconds, sizeof seconds) != sizeof seconds || waitpid(child, &status, 0) != child || status);
  close(ends[0]);
  return seconds;
}

void bench_compiles(void) {
  print_heading("Source to kernel in a new process", "NVRTC");
  for (size_t which = 0; which < COUNT_OF(sources); which++) {
    contender all[2] = {{0}};
    time_in_new_process(which, "cache");
    for (size_t i = 0; i < 2 * (size_t)SAMPLES; i++)
      all[i % 2].times[i / 2] = time_in_new_process(which, i % 2 ? "cache" : "nvrtc");
    summarise(all, 2, SAMPLES);
    print_row(sources[which].label, &all[0], &all[1], 1, MILLISECONDS, 30);
  }
}
