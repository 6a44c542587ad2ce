// The parts of CUDA C that the simulator must act out. A string with "__global__ void not_a_kernel() {" stays a string.

template <class T> __device__ T *dynamic_memory() {
  extern __shared__ __align__(16) unsigned char bytes[];
  return reinterpret_cast<T *>(bytes);
}

extern __shared__ int first[], second[];
extern __shared__ int first[], second[];

__constant__ char text[] = "__shared__ }";

__launch_bounds__(128) __global__ void features(int *__restrict__ out) {
  static __shared__ int total;
  __shared__ unsigned static wraps;
  const int t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  const unsigned mask = t < 64 ? 0xffffffffU : 0xffffU;
  int *const row = out + 12 * t, *const staged = dynamic_memory<int>();
  if (t == 0) total = 0, wraps = 0;
  row[0] = __shfl_sync(mask, (unsigned char)t, 3) + (__float2int_rn(3e9f) - 2147483647);
  row[1] = (int)__shfl_down_sync(mask, (double)t, 2, 16);
  row[2] = __shfl_up_sync(mask, t, 1, 8);
  row[3] = __shfl_xor_sync(mask, t, 5);
  row[4] = (int)__ballot_sync(mask, t % 2 == 0);
  row[5] = __all_sync(mask, t >= 60) && __any_sync(mask, t == 70);
  row[6] = __syncthreads_count(t % 3 == 0);
  atomicAdd(&total, t);
  atomicInc(&wraps, 1000U);
  staged[t] = t;
  __syncthreads();
  row[7] = total;
  const int unix = 79 - t;
  row[8] = first[unix] + second[0];
  row[9] = (int)wraps;
  const float4 v = make_float4((float)t, 4, 0, 1);
  row[10] = (int)rintf(fmaxf(v.x, v.z) + sqrt(v.y) * expf(v.z));
  row[11] = __popc(t) + min(7, (int)sizeof text);
}

__global__ void early_return(int *out) {
  __shared__ int count;
  if (threadIdx.x >= 64) return;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);
  __syncthreads();
  *out = count;
}

__global__ void no_barrier(int *out) {
  __shared__ int staged[64];
  staged[threadIdx.x] = threadIdx.x + 1;
  out[threadIdx.x] = staged[63 - threadIdx.x];
}
