/* Loops of small kernels: a replay region beside plain launches, beside capturing and updating a graph in each pass,
 * and beside the limit, a graph that never changes. Each pass ends with a sync, as a solver's test of its result does.
 */
#include "harness.h"

#include <cublas_v2.h>

enum { THREADS = 32, KERNELS = 4, SAMPLES = 101, SIDE = 16, BLAS_EVERY = 4 };

typedef enum way { EAGER, RECAPTURE, FIXED_GRAPH, PLAIN, REPLAY } way;

typedef struct loop {
  size_t length, changing;
  size_t passes; /* in a sample */
  bool blas, shuffled;
  double think_seconds; /* the host's own work between launches */
} loop;

typedef struct runner {
  loop loop;
  way way;
  unsigned pass;
  uint64_t shuffle;
  cupr_stream *stream;
  cupr_replay *replay;
  cudaStream_t handle;
  cudaGraphExec_t executable;
  cublasHandle_t blas;
} runner;

/* All ways work on the same memory: where an address lies in the GPU's cache moves a small kernel's time by a tenth. */
static unsigned *totals;
static float *matrices;
static unsigned added; /* what each of the totals should be */

static cupr_kernel *kernels[KERNELS], *busy;

static void think(double seconds) {
  for (const double start = wall_seconds(); wall_seconds() - start < seconds;) continue;
}

static void body(runner *r) {
  const loop *const shape = &r->loop;
  const size_t stride = shape->length / shape->changing;
  for (size_t i = 0, until_change = 0; i < shape->length; i++) {
    unsigned amount = until_change ? 1 : r->pass;
    until_change = until_change ? until_change - 1 : stride - 1;
    if (shape->shuffled) r->shuffle = r->shuffle * 6364136223846793005 + 1;
    cupr_kernel *const kernel =
        shape->think_seconds > 0 ? busy : kernels[(shape->shuffled ? r->shuffle >> 60 : i) % KERNELS];
    if (shape->blas && i % BLAS_EVERY == BLAS_EVERY - 1) {
      const float scale = (float)amount, zero = 0, *const a = matrices;
      MUST(cublasSgemv(r->blas, CUBLAS_OP_N, SIDE, SIDE, &scale, a, SIDE, a, 1, &zero, matrices + (size_t)SIDE * SIDE,
                       1));
      continue;
    }
    if (r->way >= PLAIN)
      CUPR_MUST(CUPR_LAUNCH(r->stream, kernel, CUPR_GRID(1, THREADS), totals, amount));
    else
      MUST(DRIVER(cuLaunchKernel)(cupr_kernel_handle(kernel), 1, 1, 1, THREADS, 1, 1, 0, r->handle,
                                  (void *[]){&totals, &amount}, nullptr));
    added += amount;
    if (shape->think_seconds > 0) think(shape->think_seconds);
  }
}

static void capture_and_update(runner *r) {
  cudaGraph_t graph;
  cudaGraphExecUpdateResultInfo info;
  MUST(cudaStreamBeginCapture(r->handle, cudaStreamCaptureModeThreadLocal));
  body(r);
  MUST(cudaStreamEndCapture(r->handle, &graph));
  MUST(r->executable ? cudaGraphExecUpdate(r->executable, graph, &info)
                     : cudaGraphInstantiate(&r->executable, graph, 0));
  MUST(cudaGraphLaunch(r->executable, r->handle));
  MUST(cudaGraphDestroy(graph));
}

static void run_passes(void *data) {
  runner *const r = data;
  for (size_t i = 0; i < r->loop.passes; i++, r->pass++) {
    if (r->way == REPLAY) CUPR_MUST(cupr_replay_begin(r->replay));
    if (r->way == RECAPTURE || (r->way == FIXED_GRAPH && !r->executable))
      capture_and_update(r);
    else if (r->way == FIXED_GRAPH)
      MUST(cudaGraphLaunch(r->executable, r->handle));
    else
      body(r);
    if (r->way == REPLAY) CUPR_MUST(cupr_replay_end(r->replay));
    MUST(r->way >= PLAIN ? (int)cupr_stream_sync(r->stream) : (int)cudaStreamSynchronize(r->handle));
  }
}

static runner start(loop shape, way how) {
  runner r = {.loop = shape, .way = how, .handle = baseline_stream};
  CUPR_MUST(cupr_stream_create(gpu, nullptr, &r.stream));
  CUPR_MUST(cupr_replay_create(r.stream, &(cupr_replay_options){.foreign_work = shape.blas}, &r.replay));
  if (!shape.blas) return r;
  MUST(cublasCreate(&r.blas));
  MUST(cublasSetStream(r.blas, how >= PLAIN ? cupr_stream_handle(r.stream) : baseline_stream));
  return r;
}

/* One more pass, from known values. */
static void check_and_stop(runner *r) {
  unsigned total;
  float product;
  CUPR_MUST(cupr_fill(stream, totals, &(unsigned){}, sizeof *totals, THREADS));
  CUPR_MUST(cupr_fill(stream, matrices, &(float){0.5f}, sizeof *matrices, (size_t)2 * SIDE * SIDE));
  CUPR_MUST(cupr_stream_sync(stream));
  added = 0;
  run_passes(r);
  CUPR_MUST(cupr_copy(stream, &total, totals + THREADS - 1, sizeof total));
  CUPR_MUST(cupr_copy(stream, &product, matrices + (size_t)SIDE * SIDE, sizeof product));
  MUST(r->way != FIXED_GRAPH && total != added);
  MUST(r->blas && product < 1);
  if (r->blas) MUST(cublasDestroy(r->blas));
  if (r->executable) MUST(cudaGraphExecDestroy(r->executable));
  cupr_replay_destroy(r->replay);
  cupr_stream_destroy(r->stream);
}

/* A target for each baseline; a negative one leaves that baseline out. */
static void compare(const char *label, loop shape, const double targets[REPLAY]) {
  static const char *const names[REPLAY] = {nullptr, "  beside capture and update", "  beside a fixed graph",
                                            "  beside cuprum with no region"};
  static contender all[REPLAY + 1];
  runner runners[REPLAY + 1];
  size_t count = 0;
  for (int how = EAGER; how <= REPLAY; how++)
    if (how == REPLAY || targets[how] >= 0) {
      runners[count] = start(shape, (way)how);
      all[count] = (contender){.run = run_passes, .data = &runners[count]};
      count++;
    }
  race(all, count, shape.think_seconds > 0 ? SAMPLES / 4 : SAMPLES);
  for (size_t i = 0; i + 1 < count; i++)
    print_row(i ? names[runners[i].way] : label, &all[i], &all[count - 1], (double)(shape.length * shape.passes),
              MICROSECONDS, targets[runners[i].way]);
  for (size_t i = 0; i < count; i++) check_and_stop(&runners[i]);
}

void bench_loops(void) {
  cupr_module *module;
  CUPR_MUST(cupr_module_compile(
      gpu,
      "#define KERNEL(name) __global__ void name(unsigned *data, unsigned amount) { data[threadIdx.x] += amount; }\n"
      "KERNEL(a) KERNEL(b) KERNEL(c) KERNEL(d)",
      nullptr, &module));
  for (size_t i = 0; i < KERNELS; i++) CUPR_MUST(cupr_module_kernel(module, (char[]){(char)('a' + i), 0}, &kernels[i]));
  busy = compile_kernel(
      "__global__ void busy(unsigned *data, unsigned amount) {"
      "  for (long long start = clock64(); clock64() - start < 100000;) {} data[threadIdx.x] += amount; }",
      "busy");
  CUPR_MUST(CUPR_ALLOC(stream, THREADS, &totals));
  CUPR_MUST(CUPR_ALLOC(stream, 2 * SIDE * SIDE, &matrices));
  print_heading("Loops, for each kernel", "cuLaunchKernel");
  compare("200 kernels, 10 changing", (loop){200, 10, 4, .blas = false}, (double[]){3, 1.4, 0, -1});
  compare("200 kernels, all changing", (loop){200, 200, 4, .blas = false}, (double[]){2.5, 0, -1, -1});
  compare("200 calls, 50 of them cuBLAS", (loop){200, 10, 4, .blas = true}, (double[]){0, 0.95, -1, -1});
  compare("3 kernels, all changing", (loop){3, 3, 100, .blas = false}, (double[]){0.95, -1, -1, -1});
  compare("20 kernels, all changing", (loop){20, 20, 20, .blas = false}, (double[]){0.95, -1, -1, -1});
  compare("2000 kernels, 100 changing", (loop){2000, 100, 1, .blas = false}, (double[]){0.95, -1, 0, -1});
  compare("4 calls, 1 of them cuBLAS", (loop){4, 1, 100, .blas = true}, (double[]){0.95, -1, -1, -1});
  compare("200 kernels that never repeat", (loop){200, 10, 4, .shuffled = true}, (double[]){0, -1, -1, 0.91});
  compare("20 kernels that never repeat", (loop){20, 1, 20, .shuffled = true}, (double[]){0, -1, -1, 0.91});
  compare("200 with cuBLAS that never repeat", (loop){200, 10, 4, .blas = true, .shuffled = true},
          (double[]){0, -1, -1, 0.91});
  compare("8 long kernels beside host work", (loop){8, 8, 10, .think_seconds = 50e-6}, (double[]){0.95, -1, -1, -1});
  cupr_free(stream, totals);
  cupr_free(stream, matrices);
  cupr_module_destroy(module);
}
