/* Grids and blocks, and their limits. */
#include "launch/launch.h"

static const char AXES[] = "xyz";

static cupr_status check_block(const launch_work *launch) {
  const cupr_kernel *const kernel = launch->kernel;
  const unsigned *const block = launch->block, *const most = kernel->module->device->max_block;
  const double threads = (double)block[0] * block[1] * block[2];
  if (threads > kernel->max_threads)
    return REFUSE("cannot launch %s with %.0f threads in a block: its limit is %u", kernel->name, threads,
                  kernel->max_threads);
  for (size_t axis = 0; axis < 3; axis++)
    if (block[axis] > most[axis])
      return REFUSE("cannot launch %s with block.%c = %u: the GPU's limit is %u", kernel->name, AXES[axis], block[axis],
                    most[axis]);
  return CUPR_OK;
}

static cupr_status count_blocks(const cupr_launch_config *config, launch_work *launch, size_t *blocks) {
  cupr_kernel *const kernel = launch->kernel;
  if (config->grid.x || config->grid.y || config->grid.z)
    return REFUSE("cannot launch %s: the config gives both threads and a grid", kernel->name);
  if (config->threads > PTRDIFF_MAX)
    return REFUSE("cannot launch %s with %zu threads: the count has overflowed, or is negative", kernel->name,
                  config->threads);
  if (!launch->block[0] && !config->shared_bytes) launch->block[0] = kernel->best_block;
  if (!launch->block[0])
    CUPR_TRY(
        CHECK(IN_CONTEXT(kernel->module->device, kernel_choose_block(kernel, config->shared_bytes, &launch->block[0])),
              "cannot choose a block size for %s", kernel->name));
  CUPR_TRY(check_block(launch));
  const size_t in_block = (size_t)launch->block[0] * launch->block[1] * launch->block[2];
  *blocks = (config->threads + in_block - 1) / in_block;
  return CUPR_OK;
}

SLOW_PATH static cupr_status any_shape(const cupr_launch_config *config, launch_work *launch, launch_extras *extras) {
  cupr_kernel *const kernel = launch->kernel;
  if (config->shared_bytes > kernel->max_shared_bytes)
    return REFUSE("cannot launch %s with %zu bytes of dynamic shared memory: its limit is %zu", kernel->name,
                  config->shared_bytes, kernel->max_shared_bytes);
  if (config->shared_bytes > kernel->allowed_shared)
    CUPR_TRY(CHECK(ON_DEVICE(kernel->module->device, kernel_allow_shared(kernel, config->shared_bytes)),
                   "cannot give %s %zu bytes of shared memory", kernel->name, config->shared_bytes));
  unsigned cluster[3];
  CUPR_TRY(launch_cluster(config, kernel, cluster));
  launch->shared_bytes = (unsigned)config->shared_bytes;
  spell_out(config->grid, launch->grid);
  spell_out(config->block, launch->block);
  size_t blocks = launch->grid[0];
  if (config->threads)
    CUPR_TRY(count_blocks(config, launch, &blocks));
  else if (blocks && !launch->block[0])
    return REFUSE("cannot launch %s: the config gives a grid but no block", kernel->name);
  else
    CUPR_TRY(check_block(launch));
  if (config->threads) blocks = round_up(blocks, cluster[0]);
  if (config->max_blocks && config->max_blocks < blocks)
    blocks = config->max_blocks - (config->max_blocks < cluster[0] ? 0 : config->max_blocks % cluster[0]);
  for (size_t axis = 0; axis < 3; axis++) {
    const size_t size = axis ? launch->grid[axis] : blocks;
    if (size > kernel->module->device->max_grid[axis])
      return REFUSE(
          "cannot launch %s with grid.%c = %zu: the GPU's limit is %u blocks. Let the kernel stride, and cap the grid",
          kernel->name, AXES[axis], size, kernel->module->device->max_grid[axis]);
  }
  launch->grid[0] = (unsigned)blocks;
  return launch_add_extras(config, cluster, launch, extras);
}

/* A legal one-dimensional launch, as nearly all are, has a short way. All else, every refusal too, goes the long one.
 */
cupr_status launch_shape(const cupr_launch_config *config, launch_work *launch, launch_extras *extras) {
  const cupr_kernel *const kernel = launch->kernel;
  if (config->grid.y | config->grid.z | config->block.y | config->block.z | config->max_blocks | config->shared_bytes |
      config->threads >> 31 | config->cluster.x | config->cluster.y | config->cluster.z | (unsigned)config->priority |
      config->cooperative | config->early)
    return any_shape(config, launch, extras);
  const unsigned threads = (unsigned)config->threads,
                 block = threads && !config->block.x ? atomic_load_explicit(&kernel->best_block, memory_order_relaxed)
                                                     : config->block.x;
  if (block - 1 >= kernel->plain_threads || (threads && config->grid.x) ||
      config->grid.x > kernel->module->device->max_grid[0])
    return any_shape(config, launch, extras);
  launch->grid[0] = threads ? (threads - 1) / block + 1 : config->grid.x;
  launch->block[0] = block;
  launch->grid[1] = launch->grid[2] = launch->block[1] = launch->block[2] = 1;
  launch->shared_bytes = 0;
  return CUPR_OK;
}
