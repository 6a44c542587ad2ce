// The command's kernels. They use no CUDA header, so that clang builds them without the toolkit.
// After a change here or in pattern.h, run scripts/builtin-ptx to renew kernels.ptx.
#include "pattern.h"

typedef unsigned long long u64;

// Clang would copy a struct in halves, and half-used writes cross the link at a tenth of its speed.
typedef u64 quad __attribute__((vector_size(16)));

#define THREAD (blockIdx.x * (u64)blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * (u64)blockDim.x)

extern "C" __global__ void write_pattern(u64 *words, u64 count, u64 seed) {
  for (u64 i = THREAD; i < count; i += THREADS) words[i] = pattern_word(seed, i);
}

// Each thread that meets a wrong word leaves its index, so one of them stays.
extern "C" __global__ void check_pattern(const u64 *words, layout parts, u64 seed, u64 *wrong) {
  for (u64 slot = 0; slot < parts.slots; slot++)
    for (u64 nth = THREAD, first = slot * parts.stride / 8; 8 * nth < parts.bytes; nth += THREADS)
      if ((words[first + nth] ^ pattern_word(seed, first + nth)) & pattern_mask(parts.bytes, nth)) *wrong = first + nth;
}

// One launch does every slot, which keeps launches out of the time. A thread has several reads in flight.
extern "C" __global__ void copy_slots(char *to, const char *from, layout parts) {
  enum { IN_FLIGHT = 8 };
  const u64 quads = parts.bytes / sizeof(quad), threads = THREADS;
  for (u64 slot = 0; slot < parts.slots; slot++, to += parts.stride, from += parts.stride) {
    u64 i = THREAD;
    for (; i + (IN_FLIGHT - 1) * threads < quads; i += IN_FLIGHT * threads) {
      quad read[IN_FLIGHT];
#pragma unroll
      for (int k = 0; k < IN_FLIGHT; k++) read[k] = ((const quad *)from)[i + k * threads];
#pragma unroll
      for (int k = 0; k < IN_FLIGHT; k++) ((quad *)to)[i + k * threads] = read[k];
    }
    for (; i < quads; i += threads) ((quad *)to)[i] = ((const quad *)from)[i];
    if (THREAD < parts.bytes % sizeof(quad)) to[quads * sizeof(quad) + THREAD] = from[quads * sizeof(quad) + THREAD];
  }
}

// Holds its stream until gate[0] is set. If that takes too long, it sets gate[1] and gives up.
extern "C" __global__ void await_gate(volatile unsigned *gate, long long cycles) {
  for (const long long start = clock64(); !gate[0];) {
    if (clock64() - start > cycles) return (void)(gate[1] = 1);
#ifndef __NVPTX__
    __nanosleep(100000); // lets the simulator run other streams
#endif
  }
}

// Each link holds the index of the next. Testing it makes the clock wait for the read.
extern "C" __global__ void chase(const volatile unsigned *links, unsigned stride, unsigned count, unsigned *cycles,
                                 unsigned *visited) {
  long long before = clock64();
  for (unsigned i = 0, at = 0; i < count; i++) {
    at = links[at * stride];
    if (at >= count) return;
    const long long now = clock64();
    cycles[i] = (unsigned)(now - before);
    visited[i] = at;
    before = now;
  }
}

// Reads and writes back a byte of each page. With `stop`, it goes on until that is set, and only reads: the card may be
// writing.
extern "C" __global__ void touch_pages(volatile char *memory, u64 bytes, const volatile unsigned *stop) {
  do {
    for (u64 at = THREAD * 4096; at < bytes; at += THREADS * 4096)
      if (stop)
        (void)memory[at];
      else
        memory[at] = memory[at];
#ifndef __NVPTX__
    if (stop) __nanosleep(1000000);
#endif
  } while (stop && !*stop);
}
