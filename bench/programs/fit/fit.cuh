#define EACH_EVENT for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)

__global__ void gaussian(int n, double *out, const double *x, double mean, double width) {
  EACH_EVENT out[i] = exp(-0.5 * (x[i] - mean) * (x[i] - mean) / (width * width));
}

__global__ void exponential(int n, double *out, const double *x, double slope) {
  EACH_EVENT out[i] = exp(slope * x[i]);
}

__global__ void normalise(int n, double *density, double area) { EACH_EVENT density[i] /= area; }

__global__ void blend(int n, double *a, const double *b, double share) {
  EACH_EVENT a[i] = share * a[i] + (1 - share) * b[i];
}

__global__ void multiply(int n, double *a, const double *b) { EACH_EVENT a[i] *= b[i]; }

__global__ void negative_log(int n, double *density) { EACH_EVENT density[i] = -log(density[i]); }

/* One sum for each block. */
__global__ void add_up(int n, double *sums, const double *terms) {
  __shared__ double partial[256];
  double own = 0;
  EACH_EVENT own += terms[i];
  partial[threadIdx.x] = own;
  for (unsigned half = blockDim.x / 2; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (!threadIdx.x) sums[blockIdx.x] = partial[0];
}
