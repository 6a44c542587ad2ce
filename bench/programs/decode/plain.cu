#include "decode.h"

#include <cublas_v2.h>
#include <sys/mman.h>

namespace {
#include "step.cuh"
}

void decode_plain(decode *job) {
  layer_weights *weights;
  decoder_state *state;
  const size_t bytes = LAYERS * sizeof *weights;
  MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  MUST(cublasCreate(&blas));
  MUST(cublasSetStream(blas, stream));
  MUST(cudaMalloc(&weights, bytes));
  MUST(cudaMalloc(&state, sizeof *state));
  MUST(cudaMemsetAsync(state, 0, sizeof *state, stream));
  void *const mapped = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, job->file, 0);
  MUST(mapped == MAP_FAILED);
  MUST(cudaMemcpyAsync(weights, mapped, bytes, cudaMemcpyHostToDevice, stream));
  munmap(mapped, bytes);
  set_up_is_over();
  for (int i = 0; i < job->count; i++) {
    step(weights, state, i);
    MUST(cudaMemcpyAsync(&job->tokens[i], &state->token, sizeof(int), cudaMemcpyDeviceToHost, stream));
    MUST(cudaStreamSynchronize(stream));
  }
  result_is_in();
  MUST(cublasDestroy(blas));
  MUST(cudaFree(weights));
  MUST(cudaFree(state));
  MUST(cudaStreamDestroy(stream));
}
