#include "module/model.h"

#include "base/numbers.h"

enum { REGISTERS = 65536, REGISTER_UNIT = 256, SCHEDULERS = 4 };

// clang-format off
static const architecture known[] = {
  /* sm  warps  blocks  barriers  shared  for a block  registers for a block */
  {  50,    64,     32,        0,     64,          48,  65536},
  {  52,    64,     32,        0,     96,          48,  65536},
  {  53,    64,     32,        0,     64,          48,  32768},
  {  60,    64,     32,        0,     64,          48,  65536},
  {  61,    64,     32,        0,     96,          48,  65536},
  {  62,    64,     32,        0,     64,          48,  32768},
  {  70,    64,     32,        0,     96,          96,  65536},
  {  72,    64,     32,        0,     96,          96,  65536},
  {  75,    32,     16,        0,     64,          64,  65536},
  {  80,    64,     32,        0,    164,         163,  65536},
  {  86,    48,     16,        0,    100,          99,  65536},
  {  87,    48,     16,        0,    164,         163,  65536},
  {  88,    48,     16,        0,    100,          99,  65536},
  {  89,    48,     24,        0,    100,          99,  65536},
  {  90,    64,     32,        2,    228,         227,  65536},
  { 100,    64,     32,        2,    228,         227,  65536},
  { 101,    48,     24,        1,    228,         227,  65536},
  { 103,    64,     32,        2,    228,         227,  65536},
  { 110,    48,     24,        1,    228,         227,  65536},
  { 120,    48,     24,        1,    100,          99,  65536},
  { 121,    48,     24,        1,    100,          99,  65536}};
// clang-format on

const architecture *architecture_at(size_t nth) { return nth < COUNT_OF(known) ? &known[nth] : nullptr; }

const architecture *architecture_numbered(int number) {
  for (size_t i = 0; i < COUNT_OF(known); i++)
    if (known[i].number == number) return &known[i];
  return nullptr;
}

/* Each scheduler has a share of the registers, and a warp's must all be in one. sm_60 has two larger shares, yet
 * launches only what its siblings can. */
static unsigned by_registers(const architecture *gpu, unsigned registers, unsigned warps) {
  const size_t for_a_warp = round_up((size_t)registers * WARP_THREADS, REGISTER_UNIT);
  const size_t shares = gpu->number == 60 ? 2 : SCHEDULERS;
  if (registers > MOST_REGISTERS || for_a_warp * round_up(warps, SCHEDULERS) > gpu->block_registers) return 0;
  return registers ? (unsigned)(REGISTERS / shares / for_a_warp * shares / warps) : UINT32_MAX;
}

/* From sm_70 on, shared memory is carved out of the L1 cache, in one of a few sizes. */
static size_t carved_out(const architecture *gpu, size_t wanted) {
  static const unsigned sizes_kib[] = {0, 8, 16, 32, 64, 100, 132, 164, 196};
  for (size_t i = gpu->number == 75 ? 3 : 0; gpu->number >= 70 && i < COUNT_OF(sizes_kib); i++)
    if (sizes_kib[i] * KIB >= wanted && sizes_kib[i] < gpu->shared_kib) return sizes_kib[i] * KIB;
  return gpu->shared_kib * KIB;
}

/* From sm_80 on, the driver takes 1 KiB of each block's. */
static unsigned by_shared_memory(const architecture *gpu, size_t fixed, size_t dynamic, int carveout) {
  const size_t most = gpu->block_shared_kib * KIB, whole = gpu->shared_kib * KIB;
  if (fixed > most || dynamic > most - fixed) return 0;
  const size_t taken = gpu->number >= 80 ? round_up(fixed + dynamic + KIB, 128) : round_up(fixed + dynamic, 256);
  const size_t preferred = carveout == NO_CARVEOUT ? whole : whole * (size_t)carveout / 100;
  return taken ? (unsigned)(carved_out(gpu, max_size(preferred, taken)) / taken) : UINT32_MAX;
}

cupr_occupancy model_occupancy(const architecture *gpu, const cupr_kernel_info *kernel, int carveout, unsigned block,
                               size_t dynamic_shared) {
  const unsigned warps = (block - 1) / WARP_THREADS + 1;
  cupr_occupancy found = {.block = block, .shared_bytes = dynamic_shared};
  unsigned *const allowed = found.allowed_by;
  allowed[CUPR_LIMIT_WARPS] = block <= MOST_BLOCK_THREADS ? gpu->warps / warps : 0;
  allowed[CUPR_LIMIT_BLOCKS] = gpu->blocks;
  allowed[CUPR_LIMIT_REGISTERS] = by_registers(gpu, kernel->registers, warps);
  allowed[CUPR_LIMIT_SHARED_MEMORY] = by_shared_memory(gpu, kernel->shared_bytes, dynamic_shared, carveout);
  allowed[CUPR_LIMIT_BARRIERS] = gpu->barriers_for_a_block && kernel->barriers
                                     ? gpu->blocks * gpu->barriers_for_a_block / kernel->barriers
                                     : UINT32_MAX;
  for (unsigned limit = 0; limit < CUPR_LIMIT_OTHER; limit++)
    if (allowed[limit] < allowed[found.limited_by]) found.limited_by = (cupr_limit)limit;
  /* Past its launch bounds a kernel can't start at all. */
  if (model_out_of_bounds(kernel, block) && allowed[found.limited_by]) allowed[found.limited_by = CUPR_LIMIT_WARPS] = 0;
  found.blocks_per_multiprocessor = allowed[found.limited_by];
  found.fraction = (double)found.blocks_per_multiprocessor * warps / gpu->warps;
  return found;
}

cupr_occupancy model_best_block(const architecture *gpu, const cupr_kernel_info *kernel, int carveout,
                                const cupr_occupancy_options *options) {
  size_t most = MOST_BLOCK_THREADS;
  if (kernel->max_threads) most = min_size(most, kernel->max_threads);
  if (kernel->exact_threads) most = min_size(most, kernel->exact_threads);
  if (options->block_limit) most = min_size(most, options->block_limit);
  cupr_occupancy best = {};
  for (size_t whole_warps = round_up(most, WARP_THREADS); whole_warps; whole_warps -= WARP_THREADS) {
    const unsigned block = (unsigned)min_size(whole_warps, most);
    const size_t shared = model_shared_bytes(options, block);
    const cupr_occupancy tried = model_occupancy(gpu, kernel, carveout, block, shared);
    if (tried.blocks_per_multiprocessor * block > best.blocks_per_multiprocessor * best.block) best = tried;
  }
  return best;
}
