// Kernels that nvcc builds, on cuprum's streams and memory, from C++: by <<<>>>, and by a checked launch.
#include "example.h"

#include <numeric>
#include <vector>

template <class T> __global__ void scale(int n, T *x, T factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= factor;
}

int main() {
  const int n = 1000000, blocks = (n + 255) / 256;
  std::vector<long> host(n);
  std::iota(host.begin(), host.end(), 0);
  cupr_device *gpu;
  cupr_stream *stream, *side;
  cupr_event *scaled;
  long *x;
  CUPR_MUST(cupr_device_get(gpus_or_skip() - 1, &gpu));
  CUPR_MUST(cupr_device_push(gpu)); // the runtime, unlike cuprum, goes by the thread's current GPU
  CUPR_MUST(cupr_stream_create(gpu, nullptr, &stream));
  CUPR_MUST(cupr_stream_create(gpu, nullptr, &side));
  CUPR_MUST(cupr_event_create(gpu, nullptr, &scaled));
  CUPR_MUST(CUPR_ALLOC(stream, n, &x));
  CUPR_MUST(cupr_copy(stream, x, host.data(), n * sizeof *x));

  // On the stream that a block was allocated on, nothing more is needed.
  scale<<<blocks, 256, 0, cupr_stream_handle(stream)>>>(n, x, 2L);
  MUST(cudaGetLastError());

  // On another, declare the use, so that the block is never reused under it.
  CUPR_MUST(cupr_event_record(scaled, stream));
  CUPR_MUST(cupr_stream_wait(side, scaled));
  CUPR_MUST(cupr_memory_use(side, x));
  scale<<<blocks, 256, 0, cupr_stream_handle(side)>>>(n, x, 3L);
  MUST(cudaGetLastError());

  // A borrowed kernel gets cuprum's checks, and its choice of block size.
  cudaFunction_t function;
  cupr_kernel *borrowed;
  MUST(cudaGetFuncBySymbol(&function, reinterpret_cast<const void *>(scale<long>)));
  CUPR_MUST(cupr_kernel_borrow(gpu, function, &borrowed));
  CUPR_MUST(CUPR_LAUNCH(side, borrowed, CUPR_THREADS(n), n, x, 5L));

  CUPR_MUST(cupr_copy(side, host.data(), x, n * sizeof *x));
  for (int i = 0; i < n; i++) MUST(host[i] != 30L * i);
  cupr_free(stream, x);
  cupr_event_destroy(scaled);
  cupr_stream_destroy(side);
  cupr_stream_destroy(stream);
  CUPR_MUST(cupr_device_pop(gpu));
  puts("All three launches scaled every element.");
}
