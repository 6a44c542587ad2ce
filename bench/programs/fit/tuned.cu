/* The temporaries have fixed places, the model is one graph in which only changed nodes are patched, and the last
 * kernel writes the result straight into pinned memory. */
#include "fit.h"

#include <array>
#include <string.h>
#include <vector>

namespace {
#include "fit.cuh"

enum { SIGNAL, BACKGROUND, FIRST, SECOND, TEMPORARIES };

struct step {
  cudaGraphNode_t node;
  std::array<unsigned long long, 5> values;
};

cudaStream_t stream;
cudaGraph_t graph;
cudaGraphExec_t executable;
std::vector<step> steps;
size_t next;
double *columns[OBSERVABLES], *arrays[TEMPORARIES], *result;
int n, blocks;

template <class T> unsigned long long bits(T value) {
  unsigned long long word = 0;
  memcpy(&word, &value, sizeof value);
  return word;
}

/* Adds the next node in the first pass, and patches it in later ones. */
template <class... Parameter, class... Value> void run(void (*kernel)(Parameter...), int grid, Value... given) {
  step now = {NULL, {{bits(given)...}}};
  if (executable && now.values == steps[next++].values) return;
  void *arguments[] = {&given...};
  const cudaKernelNodeParams launch = {(void *)kernel, dim3(grid), dim3(FIT_THREADS), 0, arguments, NULL};
  if (executable) {
    steps[next - 1].values = now.values;
    MUST(cudaGraphExecKernelNodeSetParams(executable, steps[next - 1].node, &launch));
  } else {
    MUST(cudaGraphAddKernelNode(&now.node, graph, steps.empty() ? NULL : &steps.back().node, !steps.empty(), &launch));
    steps.push_back(now);
  }
}

void peak(double *out, const double *x, double mean, double width) {
  run(gaussian, blocks, n, out, x, mean, width);
  run(normalise, blocks, n, out, gaussian_area(mean, width));
}

double evaluate(const double *parameters) {
  next = 0;
  for (int i = 0; i < OBSERVABLES; i++) {
    const double *const p = parameters + i * EACH;
    double *const signal = arrays[i ? FIRST : SIGNAL], *const background = arrays[i ? FIRST : BACKGROUND];
    peak(signal, columns[i], p[MEAN], p[NARROW]);
    peak(arrays[SECOND], columns[i], p[MEAN], p[WIDE]);
    run(blend, blocks, n, signal, arrays[SECOND], p[NARROW_SHARE]);
    if (i) run(multiply, blocks, n, arrays[SIGNAL], signal);
    run(exponential, blocks, n, background, columns[i], p[SLOPE]);
    run(normalise, blocks, n, background, exponential_area(p[SLOPE]));
    if (i) run(multiply, blocks, n, arrays[BACKGROUND], background);
  }
  run(blend, blocks, n, arrays[SIGNAL], arrays[BACKGROUND], parameters[SIGNAL_SHARE]);
  run(negative_log, blocks, n, arrays[SIGNAL]);
  run(add_up, PARTIAL_SUMS, n, arrays[FIRST], arrays[SIGNAL]);
  run(add_up, 1, (int)PARTIAL_SUMS, result, arrays[FIRST]);
  if (!executable) MUST(cudaGraphInstantiate(&executable, graph, 0));
  MUST(cudaGraphLaunch(executable, stream));
  MUST(cudaStreamSynchronize(stream));
  return *result;
}
} // namespace

void fit_tuned(fit *problem) {
  n = problem->events;
  blocks = (n + FIT_THREADS - 1) / FIT_THREADS;
  const size_t stride = (size_t)blocks * FIT_THREADS;
  double *memory;
  MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  MUST(cudaMalloc(&memory, (OBSERVABLES + size_t{TEMPORARIES}) * stride * sizeof *memory));
  MUST(cudaMallocHost(&result, sizeof *result));
  MUST(cudaGraphCreate(&graph, 0));
  for (int i = 0; i < TEMPORARIES; i++) arrays[i] = memory + (OBSERVABLES + i) * stride;
  for (int i = 0; i < OBSERVABLES; i++) {
    columns[i] = memory + i * stride;
    MUST(cudaMemcpyAsync(columns[i], problem->columns[i], n * sizeof(double), cudaMemcpyHostToDevice, stream));
  }
  set_up_is_over();
  minimise(problem, evaluate);
  result_is_in();
  MUST(cudaGraphExecDestroy(executable));
  MUST(cudaGraphDestroy(graph));
  MUST(cudaFreeHost(result));
  MUST(cudaFree(memory));
  MUST(cudaStreamDestroy(stream));
}
