#include "fit.h"

#include <stdint.h>

namespace {
#include "fit.cuh"

cudaStream_t stream;
double *columns[OBSERVABLES];
int n, blocks;

double *temporary(int count) {
  double *array;
  MUST(cudaMallocAsync(&array, count * sizeof *array, stream));
  return array;
}

double *peak(const double *x, double mean, double width) {
  double *const out = temporary(n);
  gaussian<<<blocks, FIT_THREADS, 0, stream>>>(n, out, x, mean, width);
  normalise<<<blocks, FIT_THREADS, 0, stream>>>(n, out, gaussian_area(mean, width));
  return out;
}

double *slope(const double *x, double rate) {
  double *const out = temporary(n);
  exponential<<<blocks, FIT_THREADS, 0, stream>>>(n, out, x, rate);
  normalise<<<blocks, FIT_THREADS, 0, stream>>>(n, out, exponential_area(rate));
  return out;
}

double *mixture(double *a, double *b, double share) {
  blend<<<blocks, FIT_THREADS, 0, stream>>>(n, a, b, share);
  MUST(cudaFreeAsync(b, stream));
  return a;
}

double *product(double *a, double *b) {
  if (!a) return b;
  multiply<<<blocks, FIT_THREADS, 0, stream>>>(n, a, b);
  MUST(cudaFreeAsync(b, stream));
  return a;
}

double evaluate(const double *parameters) {
  double *signal = NULL, *background = NULL, result;
  for (int i = 0; i < OBSERVABLES; i++) {
    const double *const p = parameters + i * EACH;
    double *const narrow = peak(columns[i], p[MEAN], p[NARROW]);
    signal = product(signal, mixture(narrow, peak(columns[i], p[MEAN], p[WIDE]), p[NARROW_SHARE]));
    background = product(background, slope(columns[i], p[SLOPE]));
  }
  double *const model = mixture(signal, background, parameters[SIGNAL_SHARE]), *const sums = temporary(PARTIAL_SUMS);
  negative_log<<<blocks, FIT_THREADS, 0, stream>>>(n, model);
  add_up<<<PARTIAL_SUMS, FIT_THREADS, 0, stream>>>(n, sums, model);
  add_up<<<1, FIT_THREADS, 0, stream>>>(PARTIAL_SUMS, model, sums);
  MUST(cudaGetLastError());
  MUST(cudaMemcpyAsync(&result, model, sizeof result, cudaMemcpyDeviceToHost, stream));
  MUST(cudaFreeAsync(model, stream));
  MUST(cudaFreeAsync(sums, stream));
  MUST(cudaStreamSynchronize(stream));
  return result;
}
} // namespace

void fit_plain(fit *problem) {
  n = problem->events;
  blocks = (n + FIT_THREADS - 1) / FIT_THREADS;
  cudaMemPool_t pool;
  uint64_t keep = UINT64_MAX; /* or else each sync gives the temporaries back to the system */
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
  MUST(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (int i = 0; i < OBSERVABLES; i++) {
    columns[i] = temporary(n);
    MUST(cudaMemcpyAsync(columns[i], problem->columns[i], n * sizeof(double), cudaMemcpyHostToDevice, stream));
  }
  set_up_is_over();
  minimise(problem, evaluate);
  result_is_in();
  for (double *column : columns) MUST(cudaFreeAsync(column, stream));
  MUST(cudaStreamDestroy(stream));
}
