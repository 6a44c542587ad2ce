/* Ranges, a stream's name, and a profile of one step of three:
 *   nsys profile -c cudaProfilerApi profiled
 *   ncu --profile-from-start off --nvtx profiled */
#include <cuprum/cuprum.h>

int main(void) {
  cupr_device *gpu;
  cupr_stream *stream;
  cupr_module *module;
  cupr_kernel *twice;
  unsigned *x, result = 1;
  if (!cupr_has_nvtx()) puts("cuprum was built without NVTX, so a profile will have no ranges or names.");
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_stream_create(gpu, NULL, &stream));
  cupr_stream_set_name(stream, "doubling");
  CUPR_MUST(cupr_module_compile(gpu, "__global__ void twice(unsigned *x) { *x *= 2; }", NULL, &module));
  CUPR_MUST(cupr_module_kernel(module, "twice", &twice));
  CUPR_MUST(CUPR_ALLOC(stream, 1, &x));
  for (int step = 0; step < 3; step++) {
    if (step == 1) CUPR_MUST(cupr_profiler_start(gpu));
    cupr_range_push("step", 0x76b900);
    CUPR_MUST(cupr_copy(stream, x, &result, sizeof result));
    CUPR_MUST(CUPR_LAUNCH(stream, twice, CUPR_GRID(1, 1), x));
    CUPR_MUST(cupr_copy(stream, &result, x, sizeof result));
    cupr_range_pop();
    if (step == 1) CUPR_MUST(cupr_profiler_stop(gpu));
  }
  cupr_free(stream, x);
  cupr_module_destroy(module);
  cupr_stream_destroy(stream);
  printf("Three doublings give %u.\n", result);
  return result != 8;
}
