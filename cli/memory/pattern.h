/* The bytes that transfers carry, for the CPU and for kernels. No two seeds or places give the same. */
#ifndef CLI_PATTERN_H
#define CLI_PATTERN_H

#ifdef __cplusplus
#define PATTERN_FUNCTION __device__ inline
#else
#define PATTERN_FUNCTION static inline
#endif

/* A buffer is `slots` parts of `bytes` each, which start `stride` apart. The stride is a multiple of 16. */
typedef struct layout {
  unsigned long long bytes, stride, slots;
} layout;

/* Each byte differs from that of the seed before, so even one byte that did not arrive shows. */
PATTERN_FUNCTION unsigned long long pattern_word(unsigned long long seed, unsigned long long index) {
  const unsigned long long mixed = (index + (seed >> 8 << 40) + 1) * 0x9e3779b97f4a7c15ULL;
  return mixed ^ mixed >> 29 ^ (seed & 0xff) * 0x0101010101010101ULL;
}

/* The bits of a slot's nth word that belong to it. */
PATTERN_FUNCTION unsigned long long pattern_mask(unsigned long long bytes, unsigned long long nth) {
  return bytes - 8 * nth >= 8 ? ~0ULL : (1ULL << 8 * (bytes % 8)) - 1;
}

#endif
