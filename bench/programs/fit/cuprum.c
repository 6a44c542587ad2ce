#include "fit.h"

#include <cuprum/cuprum.h>

static const char source[] = {
#embed "fit.cuh" suffix(, 0)
};

static cupr_stream *stream;
static cupr_replay *replay;
static cupr_kernel *gaussian, *exponential, *normalise, *blend, *multiply, *negative_log, *add_up;
static cupr_launch_config each_event;
static double *columns[OBSERVABLES];
static int n;

static double *temporary(int count) {
  double *array;
  CUPR_MUST(CUPR_ALLOC(stream, count, &array));
  return array;
}

static double *peak(const double *x, double mean, double width) {
  double *const out = temporary(n);
  CUPR_MUST(CUPR_LAUNCH(stream, gaussian, each_event, n, out, x, mean, width));
  CUPR_MUST(CUPR_LAUNCH(stream, normalise, each_event, n, out, gaussian_area(mean, width)));
  return out;
}

static double *slope(const double *x, double rate) {
  double *const out = temporary(n);
  CUPR_MUST(CUPR_LAUNCH(stream, exponential, each_event, n, out, x, rate));
  CUPR_MUST(CUPR_LAUNCH(stream, normalise, each_event, n, out, exponential_area(rate)));
  return out;
}

static double *mixture(double *a, double *b, double share) {
  CUPR_MUST(CUPR_LAUNCH(stream, blend, each_event, n, a, b, share));
  cupr_free(stream, b);
  return a;
}

static double *product(double *a, double *b) {
  if (!a) return b;
  CUPR_MUST(CUPR_LAUNCH(stream, multiply, each_event, n, a, b));
  cupr_free(stream, b);
  return a;
}

static double evaluate(const double *parameters) {
  double *signal = nullptr, *background = nullptr, result;
  CUPR_MUST(cupr_replay_begin(replay));
  for (size_t i = 0; i < OBSERVABLES; i++) {
    const double *const p = parameters + i * EACH;
    double *const narrow = peak(columns[i], p[MEAN], p[NARROW]);
    signal = product(signal, mixture(narrow, peak(columns[i], p[MEAN], p[WIDE]), p[NARROW_SHARE]));
    background = product(background, slope(columns[i], p[SLOPE]));
  }
  double *const model = mixture(signal, background, parameters[SIGNAL_SHARE]), *const sums = temporary(PARTIAL_SUMS);
  CUPR_MUST(CUPR_LAUNCH(stream, negative_log, each_event, n, model));
  CUPR_MUST(CUPR_LAUNCH(stream, add_up, CUPR_GRID(PARTIAL_SUMS, FIT_THREADS), n, sums, model));
  CUPR_MUST(CUPR_LAUNCH(stream, add_up, CUPR_GRID(1, FIT_THREADS), PARTIAL_SUMS, model, sums));
  CUPR_MUST(cupr_copy(stream, &result, model, sizeof result));
  cupr_free(stream, model);
  cupr_free(stream, sums);
  CUPR_MUST(cupr_replay_end(replay));
  return result;
}

void fit_cuprum(fit *problem) {
  cupr_device *gpu;
  cupr_module *module;
  n = problem->events;
  each_event = CUPR_CONFIG(.threads = (size_t)n, .block.x = FIT_THREADS);
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_stream_create(gpu, nullptr, &stream));
  CUPR_MUST(cupr_replay_create(stream, nullptr, &replay));
  CUPR_MUST(cupr_module_compile(gpu, source, nullptr, &module));
  CUPR_MUST(cupr_module_kernel(module, "gaussian", &gaussian));
  CUPR_MUST(cupr_module_kernel(module, "exponential", &exponential));
  CUPR_MUST(cupr_module_kernel(module, "normalise", &normalise));
  CUPR_MUST(cupr_module_kernel(module, "blend", &blend));
  CUPR_MUST(cupr_module_kernel(module, "multiply", &multiply));
  CUPR_MUST(cupr_module_kernel(module, "negative_log", &negative_log));
  CUPR_MUST(cupr_module_kernel(module, "add_up", &add_up));
  for (int i = 0; i < OBSERVABLES; i++) {
    columns[i] = temporary(n);
    CUPR_MUST(cupr_copy(stream, columns[i], problem->columns[i], (size_t)n * sizeof(double)));
  }
  set_up_is_over();
  minimise(problem, evaluate);
  result_is_in();
  for (int i = 0; i < OBSERVABLES; i++) cupr_free(stream, columns[i]);
  cupr_replay_destroy(replay);
  cupr_module_destroy(module);
  cupr_stream_destroy(stream);
}
