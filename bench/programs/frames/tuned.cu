/* Three frames are in flight, each with its own stream and pinned buffer, so that both directions of the link work
 * while all cores fill and empty the buffers. */
#include "frames.h"

#include <algorithm>
#include <string.h>

namespace {
#include "frames.cuh"

enum { IN_FLIGHT = 3, PIECE = 128 << 10 };

struct lane {
  cudaStream_t stream;
  unsigned *pinned, *in, *out;
};

void copy_on_all_cores(void *to, const void *from, size_t bytes) {
#pragma omp parallel for schedule(dynamic)
  for (size_t at = 0; at < bytes; at += PIECE)
    memcpy((char *)to + at, (const char *)from + at, std::min<size_t>(PIECE, bytes - at));
}
} // namespace

void frames_tuned(const frames *job) {
  const size_t bytes = sizeof(unsigned) * job->width * job->height;
  const dim3 tiles((job->width - 1) / TILE_WIDTH + 1, (job->height - 1) / TILE_HEIGHT + 1);
  lane lanes[IN_FLIGHT];
  for (lane &each : lanes) {
    MUST(cudaStreamCreateWithFlags(&each.stream, cudaStreamNonBlocking));
    MUST(cudaMallocHost(&each.pinned, bytes));
    MUST(cudaMalloc(&each.in, bytes));
    MUST(cudaMalloc(&each.out, bytes));
  }
  set_up_is_over();
  for (int i = 0; i < job->count + IN_FLIGHT; i++) {
    const lane &own = lanes[i % IN_FLIGHT];
    MUST(cudaStreamSynchronize(own.stream));
    if (i >= IN_FLIGHT) copy_on_all_cores(job->out[i - IN_FLIGHT], own.pinned, bytes);
    if (i >= job->count) continue;
    copy_on_all_cores(own.pinned, job->in[i], bytes);
    MUST(cudaMemcpyAsync(own.in, own.pinned, bytes, cudaMemcpyHostToDevice, own.stream));
    sharpen<<<tiles, dim3(TILE_WIDTH, TILE_HEIGHT), 0, own.stream>>>(own.out, own.in, job->width, job->height);
    MUST(cudaGetLastError());
    MUST(cudaMemcpyAsync(own.pinned, own.out, bytes, cudaMemcpyDeviceToHost, own.stream));
  }
  result_is_in();
  for (lane &each : lanes) {
    MUST(cudaFreeHost(each.pinned));
    MUST(cudaFree(each.in));
    MUST(cudaFree(each.out));
    MUST(cudaStreamDestroy(each.stream));
  }
}
