/* From source to a kernel in a new process that has started CUDA: with the disk cache, beside NVRTC. */
#include "harness.h"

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

typedef struct attempt {
  const char *source;
  bool cached;
  double seconds;
} attempt;

static void compile_once(void *data) {
  attempt *const one = data;
  cupr_module *module;
  cupr_kernel *kernel;
  start_gpu();
  const double start = wall_seconds();
  CUPR_MUST(cupr_module_compile(gpu, one->source, &(cupr_compile_options){.no_cache = !one->cached}, &module));
  CUPR_MUST(cupr_module_kernel(module, "k", &kernel));
  one->seconds = wall_seconds() - start;
}

static double time_in_new_process(size_t which, bool cached) {
  static attempt *one;
  if (!one) one = shared_memory(sizeof *one);
  *one = (attempt){.source = sources[which].text, .cached = cached};
  in_new_process(compile_once, one);
  return one->seconds;
}

void bench_compiles(void) {
  print_heading("Source to kernel in a new process", "NVRTC");
  for (size_t which = 0; which < COUNT_OF(sources); which++) {
    contender all[2] = {{0}};
    time_in_new_process(which, true);
    for (size_t i = 0; i < 2 * (size_t)SAMPLES; i++) all[i % 2].times[i / 2] = time_in_new_process(which, i % 2);
    summarise(all, 2, SAMPLES);
    print_row(sources[which].label, &all[0], &all[1], 1, MILLISECONDS, 30);
  }
}
