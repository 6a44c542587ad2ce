#include "frames.h"

namespace {
#include "frames.cuh"
}

void frames_plain(const frames *job) {
  const size_t bytes = sizeof(unsigned) * job->width * job->height;
  const dim3 tiles((job->width - 1) / TILE_WIDTH + 1, (job->height - 1) / TILE_HEIGHT + 1);
  unsigned *in, *out;
  MUST(cudaMalloc(&in, bytes));
  MUST(cudaMalloc(&out, bytes));
  set_up_is_over();
  for (int i = 0; i < job->count; i++) {
    MUST(cudaMemcpy(in, job->in[i], bytes, cudaMemcpyHostToDevice));
    sharpen<<<tiles, dim3(TILE_WIDTH, TILE_HEIGHT)>>>(out, in, job->width, job->height);
    MUST(cudaGetLastError());
    MUST(cudaMemcpy(job->out[i], out, bytes, cudaMemcpyDeviceToHost));
  }
  result_is_in();
  MUST(cudaFree(in));
  MUST(cudaFree(out));
}
