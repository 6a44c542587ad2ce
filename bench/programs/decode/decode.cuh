/* Each block has 256 threads, one for each element of a vector. */

/* Gives each thread the sum, or the largest, of all threads' values. */
__device__ float across_block(float value, bool largest) {
  __shared__ float of_warp[8];
  for (int gap = 16; gap; gap /= 2) {
    const float other = __shfl_xor_sync(~0u, value, gap);
    value = largest ? fmaxf(value, other) : value + other;
  }
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = of_warp[0];
  for (int i = 1; i < 8; i++) value = largest ? fmaxf(value, of_warp[i]) : value + of_warp[i];
  return value;
}

__global__ void embed(float *x, float kept, const float *embeddings, const int *token) {
  x[threadIdx.x] = kept * x[threadIdx.x] + embeddings[*token * blockDim.x + threadIdx.x];
}

__global__ void rms_norm(float *y, const float *x) {
  const float own = x[threadIdx.x];
  y[threadIdx.x] = own * rsqrtf(across_block(own * own, false) / blockDim.x + 1e-6f);
}

/* The query and the key. */
__global__ void rotate(float *qkv, int position) {
  const float angle = position * exp2f(-0.1f * (threadIdx.x % 128)), a = qkv[2 * threadIdx.x],
              b = qkv[2 * threadIdx.x + 1];
  qkv[2 * threadIdx.x] = a * cosf(angle) - b * sinf(angle);
  qkv[2 * threadIdx.x + 1] = a * sinf(angle) + b * cosf(angle);
}

__global__ void remember(float *keys, float *values, const float *qkv, int position) {
  keys[position * blockDim.x + threadIdx.x] = qkv[blockDim.x + threadIdx.x];
  values[position * blockDim.x + threadIdx.x] = qkv[2 * blockDim.x + threadIdx.x];
}

__global__ void softmax(float *scores, int count) {
  float most = -1e30f, sum = 0;
  for (int i = threadIdx.x; i < count; i += blockDim.x) most = fmaxf(most, scores[i]);
  most = across_block(most, true);
  for (int i = threadIdx.x; i < count; i += blockDim.x) sum += scores[i] = expf((scores[i] - most) / 16);
  sum = across_block(sum, false);
  for (int i = threadIdx.x; i < count; i += blockDim.x) scores[i] /= sum;
}

__global__ void accumulate(float *x, const float *z) { x[threadIdx.x] += z[threadIdx.x]; }

__global__ void gate(float *hidden) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  hidden[i] *= hidden[gridDim.x * blockDim.x + i] / (1 + expf(-hidden[i]));
}

/* Each block picks the last of its best words: of the candidates, if there are any. */
__global__ void pick(int *best, const float *logits, const int *candidates, int count) {
  int own = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const int word = candidates ? candidates[i] : i;
    if (logits[word] > logits[own]) own = word;
  }
  const bool leads = logits[own] == across_block(logits[own], true);
  best[blockIdx.x] = (int)across_block(leads ? own : 0, true);
}
