// The library's own kernels. They use no CUDA header, so that clang builds them without the toolkit.
// After a change, run scripts/builtin-ptx to renew kernels.ptx.

typedef unsigned long long u64;

struct fill_pattern {
  unsigned char bytes[256];
};

// Clang would copy a struct in halves, and half-used requests cost most of the link's speed.
typedef u64 word __attribute__((vector_size(16)));

// Needs at least 256 threads. The stride is a whole number of periods, so each thread stores one constant word.
extern "C" __global__ void cupr_fill_kernel(unsigned char *to, u64 bytes, unsigned period, fill_pattern pattern) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
  const u64 to_aligned = -(u64)to % sizeof(word), head = to_aligned < bytes ? to_aligned : bytes;
  const u64 words = (bytes - head) / sizeof(word), tail = head + words * sizeof(word);
  if (thread < head) to[thread] = pattern.bytes[thread % period];
  if (tail + thread < bytes) to[tail + thread] = pattern.bytes[(tail + thread) % period];

  const unsigned stride = threads - threads % period;
  if (thread >= stride || thread >= words) return;
  u64 low = 0, high = 0;
  unsigned at = ((unsigned)head + thread * (unsigned)sizeof(word)) % period;
  for (unsigned i = 0; i < sizeof(word); i++, at = at + 1 == period ? 0 : at + 1) {
    low = low >> 8 | high << 56;
    high = high >> 8 | (u64)pattern.bytes[at] << 56;
  }
  for (u64 i = thread; i < words; i += stride) ((word *)(to + head))[i] = word{low, high};
}

struct piece_entry {
  u64 to, from, bytes;
};

template <class Unit> __device__ void copy_by(const piece_entry &piece, unsigned lane) {
  unsigned char *const to = (unsigned char *)piece.to;
  const unsigned char *const from = (const unsigned char *)piece.from;
  const unsigned bytes = (unsigned)piece.bytes, to_aligned = -piece.to % sizeof(Unit),
                 head = to_aligned < bytes ? to_aligned : bytes;
  const unsigned units = (bytes - head) / sizeof(Unit), tail = head + units * sizeof(Unit);
  for (unsigned i = lane; i < units; i += 32) ((Unit *)(to + head))[i] = ((const Unit *)(from + head))[i];
  if (lane < head) to[lane] = from[lane];
  if (tail + lane < bytes) to[tail + lane] = from[tail + lane];
}

// A warp for each piece, by the widest unit in which its two ends are aligned alike.
extern "C" __global__ void cupr_pieces_kernel(const piece_entry *table, unsigned count) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread / 32 >= count) return;
  const piece_entry piece = table[thread / 32];
  if ((piece.to - piece.from) % sizeof(word) == 0)
    copy_by<word>(piece, thread % 32);
  else if ((piece.to - piece.from) % sizeof(unsigned) == 0)
    copy_by<unsigned>(piece, thread % 32);
  else
    copy_by<unsigned char>(piece, thread % 32);
}

// Each thread posts four bytes in a word whose upper half says that they are there. The fence makes all that earlier
// kernels wrote visible first.
extern "C" __global__ void cupr_post_kernel(volatile u64 *mailbox, const unsigned char *from, unsigned bytes) {
  u64 letter = 1ULL << 32;
  for (unsigned i = 0, at = 4 * threadIdx.x; i < 4; i++)
    if (at + i < bytes) letter |= (u64)from[at + i] << 8 * i;
  __threadfence_system();
  mailbox[threadIdx.x] = letter;
}

template <class Word> __device__ void wait_or_write(volatile Word *word, Word value, int comparison) {
  __threadfence_system();
  if (comparison < 0) *word = value;
  for (bool met = comparison < 0; !met;) {
    const Word seen = *word;
    met = comparison == 0   ? !((seen - value) >> (8 * sizeof(Word) - 1))
          : comparison == 1 ? seen == value
          : comparison == 2 ? (seen & value) != 0
                            : ~(seen | value) != 0;
  }
  __threadfence_system();
}

// For one thread. The comparison is a cupr_comparison, or negative for a write. One kernel does both, so that a write
// never needs a load, for which the driver would wait for the waiter.
extern "C" __global__ void cupr_value_kernel(void *address, u64 value, bool wide, int comparison) {
  if (wide)
    wait_or_write((u64 *)address, value, comparison);
  else
    wait_or_write((unsigned *)address, (unsigned)value, comparison);
}
