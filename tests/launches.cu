// Each of these gives a wrong result, or faults, unless it is launched in its own way.
#include <cooperative_groups.h>
#include <cuda_device_runtime_api.h>
namespace cg = cooperative_groups;

// Every block reads what every other has written.
extern "C" __global__ void sum_of_all_blocks(unsigned *each, unsigned *sums, unsigned round) {
  __shared__ unsigned own;
  if (threadIdx.x == 0) each[blockIdx.x] = own = blockIdx.x + round;
  cg::this_grid().sync();
  unsigned sum = own;
  for (unsigned i = 0; i < gridDim.x; i++) sum += each[i];
  if (threadIdx.x == blockDim.x - 1) sums[blockIdx.x] = sum;
}

__device__ void read_neighbour(unsigned *out) {
#if __CUDA_ARCH__ >= 900
  __shared__ unsigned fixed[2];
  extern __shared__ unsigned dynamic[];
  cg::cluster_group cluster = cg::this_cluster();
  fixed[1] = 1000 * blockIdx.x, dynamic[0] = blockIdx.x;
  cluster.sync();
  const unsigned next = (cluster.block_rank() + 1) % cluster.num_blocks();
  out[blockIdx.x] = *cluster.map_shared_rank(&fixed[1], next) + *cluster.map_shared_rank(dynamic, next);
  cluster.sync();
#endif
}

extern "C" __global__ void pass_around(unsigned *out) { read_neighbour(out); }

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void __cluster_dims__(4, 1, 1) pass_around_four(unsigned *out) { read_neighbour(out); }
#endif

// The first sees the flag only if the second has started beside it.
extern "C" __global__ void await_follower(volatile unsigned *flag, unsigned *seen, long long cycles) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  for (const long long start = clock64(); !*flag && clock64() - start < cycles;) continue;
  *seen = 1 + *flag;
}

extern "C" __global__ void follow(volatile unsigned *flag, const unsigned *seen, unsigned *out) {
  *flag = 1;
  __threadfence();
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  *out = *(volatile const unsigned *)seen;
}

extern "C" __global__ void crowd(unsigned *finished, long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) continue;
  if (threadIdx.x == 0) atomicAdd(finished, 1U);
}

extern "C" __global__ void look(const volatile unsigned *finished, unsigned *out) { *out = *finished; }

extern "C" __global__ void reverse_much(unsigned *values, unsigned count) {
  extern __shared__ unsigned staged[];
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) staged[i] = values[i];
  __syncthreads();
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) values[i] = staged[count - 1 - i];
}

extern "C" __global__ void tiles(unsigned *out) {
  const cg::thread_block_tile<8> tile = cg::tiled_partition<8>(cg::this_thread_block());
  out[threadIdx.x] =
      100 * tile.shfl(threadIdx.x, 1) + tile.ballot(tile.thread_rank() < 2) + 10 * tile.meta_group_rank();
}

struct alignas(128) wide {
  unsigned words[3];
};
struct large {
  unsigned words[LARGE_WORDS];
};
extern "C" __global__ void big_arguments(unsigned *out, char first, wide aligned, large many, short last) {
  out[0] = first, out[1] = aligned.words[2], out[2] = many.words[LARGE_WORDS - 1], out[3] = last;
}
