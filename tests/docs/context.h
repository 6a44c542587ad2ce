/* What the guides' fragments of code take for granted, and the program around them. */
#include <cuprum/cuprum.h>
#include <cuprum/sim.h>

#include <sys/wait.h>
#include <unistd.h>

enum { n = 1024, width = 32, height = n / width, rows = height, columns = width };

static const char source[] =
    "__global__ void saxpy(int n, float a, const float *x, float *y) {"
    "  int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] += a * x[i]; }"
    "__global__ void step(int n, float *x) {}"
    "__global__ void resample(cudaTextureObject_t image, float *out, int n) { *out = tex2D<float>(image, 1, 1); }"
    "template <class T> __global__ void scale(T *x) { *x *= 2; }";

static cupr_device *gpu;
static cupr_stream *stream;
static cupr_module *module;
static cupr_kernel *saxpy, *step, *resample, *scale;
static cupr_ticket ticket;
static float *x, *y, pixels[n];
static size_t bytes = sizeof pixels;

typedef struct fragment {
  void (*run)(void);
  bool elsewhere;
} fragment;

static void start(void) {
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_stream_create(gpu, NULL, &stream));
  CUPR_MUST(cupr_module_compile(gpu, source, NULL, &module));
  CUPR_MUST(cupr_module_kernel(module, "saxpy", &saxpy));
  CUPR_MUST(cupr_module_kernel(module, "step", &step));
  CUPR_MUST(cupr_module_kernel(module, "resample", &resample));
  CUPR_MUST(CUPR_ALLOC(stream, n, &x));
  CUPR_MUST(CUPR_ALLOC(stream, n, &y));
  CUPR_MUST(cupr_fill(stream, x, &(float){1}, sizeof *x, n));
  CUPR_MUST(cupr_fill(stream, y, &(float){0}, sizeof *y, n));
}

/* The other process is forked before CUDA starts, and waits for the ticket. */
static int run_steps(const fragment *all, size_t count) {
  int ends[2], status = 0;
  const fragment *asked;
  if (pipe(ends)) return 1;
  if (!fork()) {
    close(ends[1]);
    if (read(ends[0], &asked, sizeof(void *)) > 0 && read(ends[0], &ticket, sizeof ticket) > 0) start(), asked->run();
    return 0;
  }
  start();
  for (asked = all; asked < all + count && !status; asked++) {
    if (!asked->elsewhere)
      asked->run();
    else if (write(ends[1], &asked, sizeof(void *)) < 0 || write(ends[1], &ticket, sizeof ticket) < 0 ||
             wait(&status) < 0)
      return 1;
    CUPR_MUST(cupr_device_sync(gpu));
  }
  return status != 0;
}

#define RUN_STEPS(...)                                                                                                 \
  int main(void) {                                                                                                     \
    static const fragment all[] = {__VA_ARGS__};                                                                       \
    return run_steps(all, sizeof all / sizeof *all);                                                                   \
  }
