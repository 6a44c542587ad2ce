// Built by nvcc and linked into test_linked, as a user's own kernels are.
__global__ void __launch_bounds__(256) scale(float *values, int count, float factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] *= factor;
}

extern "C" CUfunc_st *linked_scale() {
  cudaFunction_t function = nullptr;
  return cudaGetFuncBySymbol(&function, reinterpret_cast<const void *>(scale)) ? nullptr : function;
}

extern "C" int linked_blocks(int block) {
  int blocks = 0;
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, scale, block, 0) ? -1 : blocks;
}
