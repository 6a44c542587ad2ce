// Each kernel reads at the points that it is given.
#define POINT const float4 p = points[threadIdx.x]

extern "C" __global__ void read_2d(cudaTextureObject_t texture, const float4 *points, float *out) {
  POINT;
  out[threadIdx.x] = tex2D<float>(texture, p.x, p.y);
}

extern "C" __global__ void read_1d(cudaTextureObject_t texture, const float4 *points, float *out) {
  POINT;
  out[threadIdx.x] = tex1D<float>(texture, p.x);
}

extern "C" __global__ void read_3d(cudaTextureObject_t texture, const float4 *points, float *out) {
  POINT;
  out[threadIdx.x] = tex3D<float>(texture, p.x, p.y, p.z);
}

extern "C" __global__ void read_layer(cudaTextureObject_t texture, const float4 *points, float *out) {
  POINT;
  out[threadIdx.x] = tex2DLayered<float>(texture, p.x, p.y, (int)p.z);
}

extern "C" __global__ void fetch_shorts(cudaTextureObject_t texture, const float4 *points, float *out) {
  POINT;
  const short2 pair = tex1Dfetch<short2>(texture, (int)p.x);
  out[threadIdx.x] = 1000.0f * pair.x + pair.y;
}

struct canvas {
  cudaSurfaceObject_t surface;
  float gain;
};
extern "C" __global__ void brighten(canvas on) {
  const float before = surf2Dread<float>(on.surface, 4 * threadIdx.x, threadIdx.y);
  surf2Dwrite(before * on.gain, on.surface, 4 * threadIdx.x, threadIdx.y);
}
