/* How a multiprocessor shares itself out among blocks. It needs no driver, and the simulator uses it too. */
#ifndef MODULE_MODEL_H
#define MODULE_MODEL_H

#include <cuprum/occupancy.h>

enum { WARP_THREADS = 32, MOST_BLOCK_THREADS = 1024, MOST_REGISTERS = 255, NO_CARVEOUT = -1 };

/* One multiprocessor. */
typedef struct architecture {
  int number; /* 90 for sm_90 */
  unsigned warps, blocks, barriers_for_a_block;
  unsigned shared_kib, block_shared_kib, block_registers;
} architecture;

/* The nth by rising number, or NULL past the last. */
const architecture *architecture_at(size_t nth);
/* NULL if it is not known. */
const architecture *architecture_numbered(int number);

static inline bool model_out_of_bounds(const cupr_kernel_info *kernel, unsigned block) {
  return (kernel->max_threads && block > kernel->max_threads) ||
         (kernel->exact_threads && block != kernel->exact_threads);
}

static inline size_t model_shared_bytes(const cupr_occupancy_options *options, unsigned block) {
  return options->shared_for ? options->shared_for(block, options->data) : options->shared_bytes;
}

/* All but the grid. `carveout` is the percentage of shared memory that the kernel prefers to have. */
cupr_occupancy model_occupancy(const architecture *gpu, const cupr_kernel_info *kernel, int carveout, unsigned block,
                               size_t dynamic_shared);
/* Its block is 0 if none can be launched. */
cupr_occupancy model_best_block(const architecture *gpu, const cupr_kernel_info *kernel, int carveout,
                                const cupr_occupancy_options *options);

#endif
