/* Solves a one-dimensional heat equation by conjugate gradients, twice: as written, and with two lines added that let
 * cuprum replay the loop as graphs. Each iteration allocates and frees, and the host reads the residual back. */
#include <cuprum/cuprum.h>

#include <time.h>

enum { N = 512, BLOCK = 256, STEPS_PER_TEST = 10, MOST_TESTS = 200 };

static const double CONDUCTION = 20000, TOLERANCE = 1e-20;

static const char source[] =
    "#define I (blockIdx.x * blockDim.x + threadIdx.x)\n"
    "__global__ void apply(int n, double c, const double *p, double *q) {\n"
    "  if (I < n) q[I] = (1 + 2 * c) * p[I] - c * ((I ? p[I - 1] : 0) + (I + 1 < n ? p[I + 1] : 0));\n"
    "}\n"
    "__global__ void dot(int n, const double *a, const double *b, double *sum) { // one warp, so that it is "
    "repeatable\n"
    "  double own = 0;\n"
    "  for (int i = threadIdx.x; i < n; i += 32) own += a[i] * b[i];\n"
    "  for (int step = 16; step; step /= 2) own += __shfl_down_sync(~0u, own, step);\n"
    "  if (threadIdx.x == 0) *sum = own;\n"
    "}\n"
    "__global__ void step(int n, double sign, const double *top, const double *bottom, const double *by, double *v) {\n"
    "  if (I < n) v[I] += sign * *top / *bottom * by[I];\n"
    "}\n"
    "__global__ void turn(int n, const double *top, const double *bottom, const double *r, double *p) {\n"
    "  if (I < n) p[I] = r[I] + *top / *bottom * p[I];\n"
    "}\n";

static cupr_stream *stream;
static cupr_kernel *apply, *dot, *step, *turn;

/* One step. *rr is the squared residual; its new value is in a new block. */
static cupr_status iterate(double *x, double *r, double *p, double **rr) {
  const cupr_launch_config all = CUPR_GRID(N / BLOCK, BLOCK), warp = CUPR_GRID(1, 32);
  double *q, *pq, *next;
  CUPR_TRY(CUPR_ALLOC(stream, N, &q));
  CUPR_TRY(CUPR_ALLOC(stream, 1, &pq));
  CUPR_TRY(CUPR_ALLOC(stream, 1, &next));
  CUPR_TRY(CUPR_LAUNCH(stream, apply, all, N, CONDUCTION, p, q));
  CUPR_TRY(CUPR_LAUNCH(stream, dot, warp, N, p, q, pq));
  CUPR_TRY(CUPR_LAUNCH(stream, step, all, N, 1.0, *rr, pq, p, x));
  CUPR_TRY(CUPR_LAUNCH(stream, step, all, N, -1.0, *rr, pq, q, r));
  CUPR_TRY(CUPR_LAUNCH(stream, dot, warp, N, r, r, next));
  CUPR_TRY(CUPR_LAUNCH(stream, turn, all, N, next, *rr, r, p));
  cupr_free(stream, q);
  cupr_free(stream, pq);
  cupr_free(stream, *rr);
  *rr = next;
  return CUPR_OK;
}

/* Returns the seconds that the loop took. */
static double solve(cupr_replay *replay, double solution[N]) {
  double *x, *r, *p, *rr, residual = 1;
  CUPR_MUST(CUPR_ALLOC(stream, N, &x));
  CUPR_MUST(CUPR_ALLOC(stream, N, &r));
  CUPR_MUST(CUPR_ALLOC(stream, N, &p));
  CUPR_MUST(CUPR_ALLOC(stream, 1, &rr));
  CUPR_MUST(cupr_fill(stream, x, &(double){0}, sizeof *x, N));
  for (int i = 0; i < N; i++) solution[i] = i % 7; /* the heat that goes in */
  CUPR_MUST(cupr_copy(stream, r, solution, N * sizeof *r));
  CUPR_MUST(cupr_copy(stream, p, r, N * sizeof *p));
  CUPR_MUST(CUPR_LAUNCH(stream, dot, CUPR_GRID(1, 32), N, r, r, rr));
  CUPR_MUST(cupr_stream_sync(stream));

  struct timespec start, end;
  int tests = 0;
  timespec_get(&start, TIME_UTC);
  for (; residual > TOLERANCE && tests < MOST_TESTS; tests++) {
    if (replay) CUPR_MUST(cupr_replay_begin(replay)); /* the first added line */
    for (int i = 0; i < STEPS_PER_TEST; i++) CUPR_MUST(iterate(x, r, p, &rr));
    CUPR_MUST(cupr_copy(stream, &residual, rr, sizeof residual));
    if (replay) CUPR_MUST(cupr_replay_end(replay)); /* the second */
  }
  timespec_get(&end, TIME_UTC);

  CUPR_MUST(cupr_copy(stream, solution, x, N * sizeof *x));
  cupr_free(stream, x);
  cupr_free(stream, r);
  cupr_free(stream, p);
  cupr_free(stream, rr);
  printf("%s: %d iterations, residual %.1e", replay ? "replayed" : "plain   ", tests * STEPS_PER_TEST, residual);
  return (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9;
}

int main(void) {
  static double solutions[2][N];
  cupr_driver_info driver;
  cupr_device *gpu;
  cupr_module *module;
  cupr_replay *replay;
  cupr_replay_stats stats;
  CUPR_MUST(cupr_driver_describe(&driver));
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_stream_create(gpu, NULL, &stream));
  CUPR_MUST(cupr_replay_create(stream, NULL, &replay));
  CUPR_MUST(cupr_module_compile(gpu, source, NULL, &module));
  CUPR_MUST(cupr_module_kernel(module, "apply", &apply));
  CUPR_MUST(cupr_module_kernel(module, "dot", &dot));
  CUPR_MUST(cupr_module_kernel(module, "step", &step));
  CUPR_MUST(cupr_module_kernel(module, "turn", &turn));

  for (int replayed = 0; replayed < 2; replayed++) {
    const double seconds = solve(replayed ? replay : NULL, solutions[replayed]);
    if (driver.simulated)
      puts(" (simulated, so not timed)");
    else
      printf(", %.1f ms\n", seconds * 1e3);
  }
  CUPR_MUST(cupr_replay_statistics(replay, &stats));
  int differing = 0;
  for (int i = 0; i < N; i++) differing += solutions[0][i] != solutions[1][i];
  printf("%d of %d passes were replayed, and the solutions %s.\n", (int)stats.replayed, (int)stats.passes,
         differing ? "DIFFER" : "are identical");
  cupr_replay_destroy(replay);
  cupr_module_destroy(module);
  cupr_stream_destroy(stream);
  return differing > 0;
}
