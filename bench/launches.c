/* One checked launch beside the driver's bare one. */
#include "harness.h"

enum { LAUNCHES = 100 }; /* few enough that the driver's queue never fills, which would hide the host's share */

static cupr_kernel *kernel;
static float *x, *y;
static uint64_t launched;

static void run_driver(void *) {
  CUfunction function = cupr_kernel_handle(kernel);
  int n = 1;
  float a = 1;
  void *arguments[] = {&n, &a, &x, &y};
  for (int i = 0; i < LAUNCHES; i++)
    MUST(DRIVER(cuLaunchKernel)(function, 1, 1, 1, 256, 1, 1, 0, baseline_stream, arguments, nullptr));
  launched += LAUNCHES;
}

static void run_ours(void *) {
  for (int i = 0; i < LAUNCHES; i++) CUPR_MUST(CUPR_LAUNCH(stream, kernel, CUPR_THREADS(1), 1, 1.0f, x, y));
  launched += LAUNCHES;
}

static void run_driver_to_the_end(void *unused) {
  run_driver(unused);
  MUST(cudaStreamSynchronize(baseline_stream));
}

static void run_ours_to_the_end(void *unused) {
  run_ours(unused);
  CUPR_MUST(cupr_stream_sync(stream));
}

/* Sets this thread's context: `data` is one, or NULL for a program that never uses the runtime. */
static void settle(void *context) {
  CUPR_MUST(cupr_device_sync(gpu));
  MUST(DRIVER(cuCtxSetCurrent)(context));
}

void bench_launches(void) {
  kernel = compile_kernel("__global__ void saxpy(int n, float a, const float *x, float *y) {"
                          "  if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x]; }",
                          "saxpy");
  CUcontext context;
  CUPR_MUST(cupr_device_context(gpu, &context));
  CUPR_MUST(CUPR_ALLOC(stream, 1, &x));
  CUPR_MUST(CUPR_ALLOC(stream, 1, &y));
  CUPR_MUST(cupr_fill(stream, x, &(float){1}, sizeof *x, 1));
  CUPR_MUST(cupr_fill(stream, y, &(float){}, sizeof *y, 1));
  contender all[] = {{.run = run_driver_to_the_end, .data = context},
                     {.run = run_ours_to_the_end, .data = context},
                     {.run = run_ours_to_the_end},
                     {.run = run_driver, .data = context},
                     {.run = run_ours, .data = context}};
  for (size_t i = 0; i < COUNT_OF(all); i++) all[i].prepare = settle;
  race(all, COUNT_OF(all), 1001);
  settle(context);
  float total;
  CUPR_MUST(cupr_copy(stream, &total, y, sizeof total));
  MUST((uint64_t)total != launched);
  print_heading("One launch with four arguments", "cuLaunchKernel");
  print_row("in a chain, to its end", &all[0], &all[1], LAUNCHES, MICROSECONDS, 0.97);
  print_row("  with no context current", &all[0], &all[2], LAUNCHES, MICROSECONDS, 0.97);
  print_row("the call alone", &all[3], &all[4], LAUNCHES, MICROSECONDS, 0.97);
  cupr_free(stream, x);
  cupr_free(stream, y);
}
