// The kernels that several test programs use.

typedef unsigned long long u64;

#define EACH(i, count)                                                                                                 \
  for (u64 i = blockIdx.x * (u64)blockDim.x + threadIdx.x; i < (count); i += gridDim.x * (u64)blockDim.x)

extern "C" __global__ void wait_for_gate(volatile int *gate, long long cycles) {
  const long long start = clock64();
  while (!gate[0]) {
    if (clock64() - start > cycles) {
      gate[1] = 1;
      return;
    }
#if __CUDA_ARCH__ >= 700
    __nanosleep(200000);
#endif
  }
}

extern "C" __global__ void store(unsigned char *to, u64 count, unsigned char value) { EACH(i, count) to[i] = value; }

extern "C" __global__ void add(unsigned *to, u64 count, unsigned value) { EACH(i, count) to[i] += value; }

extern "C" __global__ void move(unsigned char *to, const unsigned char *from, u64 count) {
  EACH(i, count) to[i] = from[i];
}

extern "C" __global__ void sum(const unsigned char *from, u64 count, u64 *total) {
  u64 own = 0;
  EACH(i, count) own += from[i];
  atomicAdd(total, own);
}

struct span {
  unsigned char *start;
  u64 count;
};

extern "C" __global__ void store_through(span to, unsigned char value) { EACH(i, to.count) to.start[i] = value; }

extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) { EACH(i, (u64)n) y[i] += a * x[i]; }

extern "C" __global__ void nothing() {}

extern "C" __global__ void crash() { __trap(); }

extern "C" __global__ void integers(long long *out, char a, short b, int c, long long d, unsigned char e, unsigned f,
                                    bool g) {
  out[0] = (signed char)a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f, out[6] = g;
}

struct padded {
  char c;
  double d;
  short s;
};

extern "C" __global__ void aligned(double *out, int4 v, char c, double d, short s, padded p) {
  out[0] = v.x, out[1] = v.y, out[2] = v.z, out[3] = v.w, out[4] = c, out[5] = d, out[6] = s;
  out[7] = p.c, out[8] = p.d, out[9] = p.s;
}

#define EIGHT(x) int x##0, int x##1, int x##2, int x##3, int x##4, int x##5, int x##6, int x##7
#define LIST(x) x##0, x##1, x##2, x##3, x##4, x##5, x##6, x##7
extern "C" __global__ void many(int *out, EIGHT(a), EIGHT(b), EIGHT(c), int d0, int d1, int d2, int d3, int d4, int d5,
                                int d6) {
  const int all[] = {LIST(a), LIST(b), LIST(c), d0, d1, d2, d3, d4, d5, d6};
  for (int i = 0; i < 31; i++) out[i] = all[i];
}

// Gives the grid's and the block's sizes, and counts the threads.
extern "C" __global__ void shape(unsigned *out) {
  if (atomicAdd(out + 6, 1U) != 0) return;
  out[0] = gridDim.x, out[1] = gridDim.y, out[2] = gridDim.z, out[3] = blockDim.x, out[4] = blockDim.y,
  out[5] = blockDim.z;
}

extern "C" __global__ void __launch_bounds__(128) bounded(unsigned *count) { atomicAdd(count, 1U); }

extern "C" __global__ void reverse(int *values) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

// Does not commute with itself or with anything else, so any wrong order shows.
extern "C" __global__ void mix(unsigned *to, const unsigned *from, unsigned count, unsigned salt) {
  EACH(i, count) to[i] = to[i] * 33 + (from[i] ^ salt) + gridDim.x;
}

extern "C" __global__ void mix_again(unsigned *to, const unsigned *from, unsigned count, unsigned salt) {
  EACH(i, count) to[i] = to[i] * 35 + (from[i] ^ salt) + gridDim.x;
}
