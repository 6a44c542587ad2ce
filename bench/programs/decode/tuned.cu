/* All cores read the file into pinned buffers, beside the DMA out of them. Each step is captured to update a graph,
 * while the GPU still runs the step before it. */
#include "decode.h"

#include <algorithm>
#include <cublas_v2.h>
#include <unistd.h>

namespace {
#include "step.cuh"

enum { BUFFERS = 2, BUFFER = 16 << 20, PIECE = 256 << 10 };

void load(char *to, int file, size_t bytes, char *pinned) {
  cudaEvent_t emptied[BUFFERS];
  for (cudaEvent_t &each : emptied) MUST(cudaEventCreateWithFlags(&each, cudaEventDisableTiming));
  for (size_t start = 0; start < bytes; start += BUFFER) {
    const size_t turn = start / BUFFER % BUFFERS, length = std::min<size_t>(BUFFER, bytes - start);
    char *const buffer = pinned + turn * BUFFER;
    MUST(cudaEventSynchronize(emptied[turn]));
#pragma omp parallel for schedule(dynamic)
    for (size_t at = 0; at < length; at += PIECE) {
      const ssize_t piece = std::min<size_t>(PIECE, length - at);
      MUST(pread(file, buffer + at, piece, start + at) != piece);
    }
    MUST(cudaMemcpyAsync(to + start, buffer, length, cudaMemcpyHostToDevice, stream));
    MUST(cudaEventRecord(emptied[turn], stream));
  }
  for (cudaEvent_t each : emptied) MUST(cudaEventDestroy(each));
}

/* cuBLAS picks other kernels as the shapes grow, and then an update can fail. */
void prepare(cudaGraphExec_t *executable, const layer_weights *weights, decoder_state *state, int position,
             int *token) {
  cudaGraph_t graph;
  cudaGraphExecUpdateResultInfo info;
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  step(weights, state, position);
  MUST(cudaMemcpyAsync(token, &state->token, sizeof *token, cudaMemcpyDeviceToHost, stream));
  MUST(cudaStreamEndCapture(stream, &graph));
  if (!*executable || cudaGraphExecUpdate(*executable, graph, &info)) {
    cudaGetLastError();
    if (*executable) MUST(cudaGraphExecDestroy(*executable));
    MUST(cudaGraphInstantiate(executable, graph, 0));
  }
  MUST(cudaGraphDestroy(graph));
}
} // namespace

void decode_tuned(decode *job) {
  layer_weights *weights;
  decoder_state *state;
  char *pinned;
  cudaGraphExec_t executables[2] = {};
  cudaEvent_t decoded[2];
  MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  MUST(cublasCreate(&blas));
  MUST(cublasSetStream(blas, stream));
  MUST(cudaMalloc(&weights, LAYERS * sizeof *weights));
  MUST(cudaMalloc(&state, sizeof *state));
  MUST(cudaMallocHost(&pinned, BUFFERS * BUFFER));
  MUST(cudaMemsetAsync(state, 0, sizeof *state, stream));
  for (cudaEvent_t &each : decoded) MUST(cudaEventCreateWithFlags(&each, cudaEventDisableTiming));
  load((char *)weights, job->file, LAYERS * sizeof *weights, pinned);
  set_up_is_over();
  int *const tokens = (int *)pinned;
  for (int i = 0; i <= job->count; i++) {
    if (i < job->count) {
      prepare(&executables[i % 2], weights, state, i, &tokens[i % 2]);
      MUST(cudaGraphLaunch(executables[i % 2], stream));
      MUST(cudaEventRecord(decoded[i % 2], stream));
    }
    if (!i) continue;
    MUST(cudaEventSynchronize(decoded[(i - 1) % 2]));
    job->tokens[i - 1] = tokens[(i - 1) % 2];
  }
  result_is_in();
  for (int i = 0; i < 2; i++) {
    if (executables[i]) MUST(cudaGraphExecDestroy(executables[i]));
    MUST(cudaEventDestroy(decoded[i]));
  }
  MUST(cublasDestroy(blas));
  MUST(cudaFreeHost(pinned));
  MUST(cudaFree(weights));
  MUST(cudaFree(state));
  MUST(cudaStreamDestroy(stream));
}
