// Kernels with a wide range of needs. VALUES live at once take about as many registers.
template <int VALUES, int SHARED, int BARRIER> __device__ void work(float *data) {
  float values[VALUES];
#pragma unroll
  for (int i = 0; i < VALUES; i++) values[i] = ((volatile float *)data)[i];
  if (SHARED) {
    __shared__ char bytes[SHARED ? SHARED : 1];
    ((volatile char *)bytes)[threadIdx.x % sizeof bytes] = 1;
  }
#ifdef __CUDACC_VER_MAJOR__
  if (BARRIER) asm volatile("bar.sync %0;" ::"n"(BARRIER));
#endif
#pragma unroll
  for (int i = 0; i < VALUES; i++) ((volatile float *)data)[i] = values[VALUES - 1 - i];
}

#define KERNEL(values, shared, barrier)                                                                                \
  __global__ void k_##values##_##shared##_##barrier(float *data) { work<values, shared, barrier>(data); }
#define KERNELS(values) KERNEL(values, 0, 0) KERNEL(values, 100, 1) KERNEL(values, 5000, 0) KERNEL(values, 40000, 5)
KERNELS(1)
KERNELS(27)
KERNELS(36)
KERNELS(45)
KERNELS(62)
KERNELS(77)
KERNELS(100)
KERNELS(150)
KERNELS(220)
KERNEL(2, 0, 15)

__global__ void __launch_bounds__(128) bounded(float *data) { work<8, 0, 0>(data); }
__global__ void __launch_bounds__(1024, 2) spilling(float *data) { work<64, 0, 0>(data); }
