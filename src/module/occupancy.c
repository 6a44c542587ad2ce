/* Counts of blocks are the driver's. The model adds what limits them, and stands in where there is no GPU. */
#include "module/model.h"
#include "module/module.h"

#include <limits.h>

const char *cupr_limit_name(cupr_limit limit) {
  static const char *const names[] = {"warps", "blocks", "registers", "shared_memory", "barriers"};
  return (size_t)limit < COUNT_OF(names) ? names[limit] : "other";
}

/* Returns from a public call unless the options are right. */
#define TAKE_OCCUPANCY_OPTIONS(options)                                                                                \
  do {                                                                                                                 \
    TAKE_OPTIONS(options);                                                                                             \
    if ((options)->shared_for && (options)->shared_bytes)                                                              \
      return REFUSE("%s: give shared_bytes or shared_for, not both", __func__);                                        \
  } while (0)

#define NEED_BLOCK(block)                                                                                              \
  do {                                                                                                                 \
    if (!(block)) return REFUSE("%s: a block needs at least one thread", __func__);                                    \
  } while (0)

static unsigned flags_of(const cupr_occupancy_options *options) {
  return options->no_caching_override ? CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE : 0;
}

/* From here to the public calls, the kernel's context is current. The driver counts blocks that can't be launched. */
static CUresult count_blocks(cupr_kernel *kernel, unsigned block, size_t shared, unsigned flags, unsigned *blocks) {
  int count = 0;
  const bool fits = !model_out_of_bounds(&kernel->info, block) && shared <= kernel->max_shared_bytes;
  CUresult result = fits ? kernel_allow_shared(kernel, shared) : CUDA_SUCCESS;
  if (fits && !result)
    result = cu.cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&count, kernel->handle, (int)block, shared, flags);
  *blocks = (unsigned)count;
  return result;
}

static CUresult measure(cupr_kernel *kernel, unsigned block, const cupr_occupancy_options *options,
                        cupr_occupancy *found) {
  const cupr_device *const device = kernel->module->device;
  const architecture *const gpu = architecture_numbered(device_architecture(device));
  const size_t shared = model_shared_bytes(options, block);
  unsigned blocks;
  const CUresult result = count_blocks(kernel, block, shared, flags_of(options), &blocks);
  if (result) return result;
  *found = gpu ? model_occupancy(gpu, &kernel->info, kernel->carveout, block, shared)
               : (cupr_occupancy){block, shared, .grid = 0};
  if (!gpu || found->blocks_per_multiprocessor != blocks) found->limited_by = CUPR_LIMIT_OTHER;
  found->blocks_per_multiprocessor = blocks;
  found->grid = blocks * (unsigned)device->info.multiprocessors;
  found->fraction = (double)(blocks * round_up(block, WARP_THREADS)) / device->resident_threads;
  return CUDA_SUCCESS;
}

/* The driver's callback takes no data. */
static thread_local const cupr_occupancy_options *asking;

static size_t ask_user(int block) { return min_size(model_shared_bytes(asking, (unsigned)block), INT_MAX / 2); }

static CUresult find_best(cupr_kernel *kernel, const cupr_occupancy_options *options, cupr_occupancy *found) {
  const cupr_occupancy_options *const outer = asking;
  int grid = 0, block = 0;
  const unsigned exact = kernel->info.exact_threads;
  if (options->shared_bytes > kernel->max_shared_bytes || (options->block_limit && options->block_limit < exact))
    return CUDA_SUCCESS;
  if (exact) return measure(kernel, exact, options, found);
  CUresult result = kernel_allow_shared(kernel, options->shared_for ? kernel->max_shared_bytes : options->shared_bytes);
  asking = options;
  if (!result)
    result = cu.cuOccupancyMaxPotentialBlockSizeWithFlags(
        &grid, &block, kernel->handle, options->shared_for ? ask_user : nullptr, options->shared_bytes,
        (int)min_size(options->block_limit, INT_MAX), flags_of(options));
  asking = outer;
  return result || !block ? result : measure(kernel, (unsigned)block, options, found);
}

/* *bytes comes out as SIZE_MAX if the blocks never fit. */
static CUresult find_shared(cupr_kernel *kernel, unsigned block, unsigned wanted, unsigned flags, size_t *bytes) {
  size_t low = 0, high = kernel->max_shared_bytes + 1;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    unsigned blocks;
    const CUresult result = count_blocks(kernel, block, middle, flags, &blocks);
    if (result) return result;
    if (blocks >= wanted)
      low = middle + 1;
    else
      high = middle;
  }
  *bytes = low - 1;
  return CUDA_SUCCESS;
}

CUresult kernel_largest_cluster(cupr_kernel *kernel, unsigned block, size_t shared, unsigned *largest) {
  const CUlaunchConfig config = {kernel->cluster_blocks ? kernel->info.cluster.x : 1,
                                 max_size(kernel->info.cluster.y, 1) & UINT_MAX,
                                 max_size(kernel->info.cluster.z, 1) & UINT_MAX,
                                 block,
                                 1,
                                 1,
                                 (unsigned)shared,
                                 nullptr,
                                 nullptr,
                                 0};
  int found = 0;
  CUresult result = kernel_allow_shared(kernel, shared);
  if (!result) result = cu.cuFuncSetAttribute(kernel->handle, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  if (!result) result = cu.cuOccupancyMaxPotentialClusterSize(&found, kernel->handle, &config);
  *largest = (unsigned)found;
  return result;
}

static CUresult count_clusters(cupr_kernel *kernel, unsigned block, unsigned cluster, size_t shared,
                               cupr_cluster_occupancy *found) {
  int active = 0;
  CUresult result = kernel_largest_cluster(kernel, block, shared, &found->largest);
  if (result || cluster > found->largest || !found->largest) return result;
  const cupr_dim size =
      kernel->cluster_blocks ? kernel->info.cluster : (cupr_dim){cluster ? cluster : found->largest, 1, 1};
  CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  attribute.value.clusterDim = (typeof(attribute.value.clusterDim)){size.x, size.y, size.z};
  const CUlaunchConfig config = {size.x, size.y, size.z, block, 1, 1, (unsigned)shared, nullptr, &attribute, 1};
  result = cu.cuOccupancyMaxActiveClusters(&active, kernel->handle, &config);
  found->active = (unsigned)active;
  return result;
}

#define ASK(kernel, call)                                                                                              \
  CHECK(IN_CONTEXT((kernel)->module->device, call), "cannot find the occupancy of %s", (kernel)->name)

cupr_status cupr_kernel_occupancy(cupr_kernel *kernel, unsigned block, const cupr_occupancy_options *options,
                                  cupr_occupancy *occupancy) {
  NEED_OUTPUT(occupancy);
  NEED(kernel);
  NEED_BLOCK(block);
  TAKE_OCCUPANCY_OPTIONS(options);
  return ASK(kernel, measure(kernel, block, options, occupancy));
}

cupr_status cupr_kernel_best_block(cupr_kernel *kernel, const cupr_occupancy_options *options,
                                   cupr_occupancy *occupancy) {
  NEED_OUTPUT(occupancy);
  NEED(kernel);
  TAKE_OCCUPANCY_OPTIONS(options);
  CUPR_TRY(ASK(kernel, find_best(kernel, options, occupancy)));
  return occupancy->block ? CUPR_OK
                          : REFUSE("no block of %s can have that much dynamic shared memory: its limit is %zu bytes",
                                   kernel->name, kernel->max_shared_bytes);
}

cupr_status cupr_kernel_available_shared(cupr_kernel *kernel, unsigned block, unsigned blocks_per_multiprocessor,
                                         const cupr_occupancy_options *options, size_t *bytes) {
  NEED_OUTPUT(bytes);
  NEED(kernel);
  NEED_BLOCK(block);
  TAKE_OCCUPANCY_OPTIONS(options);
  size_t found = 0;
  CUPR_TRY(ASK(kernel, find_shared(kernel, block, blocks_per_multiprocessor, flags_of(options), &found)));
  if (found == SIZE_MAX)
    return REFUSE("%u blocks of %u threads of %s do not fit a multiprocessor, even with no dynamic shared memory",
                  blocks_per_multiprocessor, block, kernel->name);
  *bytes = found;
  return CUPR_OK;
}

cupr_status cupr_kernel_clusters(cupr_kernel *kernel, unsigned block, unsigned cluster,
                                 const cupr_occupancy_options *options, cupr_cluster_occupancy *clusters) {
  NEED_OUTPUT(clusters);
  NEED(kernel);
  NEED_BLOCK(block);
  TAKE_OCCUPANCY_OPTIONS(options);
  CUPR_TRY(device_check_feature(kernel->module->device, CUPR_FEATURE_CLUSTERS));
  if (cluster && kernel->cluster_blocks && cluster != kernel->cluster_blocks)
    return REFUSE("%s was compiled for clusters of %u blocks, not %u", kernel->name, kernel->cluster_blocks, cluster);
  const size_t shared = model_shared_bytes(options, block);
  if (block > kernel->max_threads || shared > kernel->max_shared_bytes) return CUPR_OK;
  return ASK(kernel, count_clusters(kernel, block, cluster, shared, clusters));
}

static cupr_status find_architecture(const cupr_kernel_info *kernel, const architecture **gpu) {
  NEED_RESERVED_ZERO(kernel);
  if ((*gpu = architecture_numbered(kernel->architecture))) return CUPR_OK;
  char list[256] = "";
  for (size_t i = 0, length = 0; architecture_at(i); i++)
    length += (size_t)snprintf(list + length, sizeof list - length, " sm_%d", architecture_at(i)->number);
  return FAIL(CUPR_ERR_UNSUPPORTED, "sm_%d is not an architecture that cuprum knows. It knows:%s", kernel->architecture,
              list);
}

cupr_status cupr_model_occupancy(const cupr_kernel_info *kernel, unsigned block, const cupr_occupancy_options *options,
                                 cupr_occupancy *occupancy) {
  NEED_OUTPUT(occupancy);
  NEED(kernel);
  NEED_BLOCK(block);
  TAKE_OCCUPANCY_OPTIONS(options);
  const architecture *gpu;
  CUPR_TRY(find_architecture(kernel, &gpu));
  *occupancy = model_occupancy(gpu, kernel, NO_CARVEOUT, block, model_shared_bytes(options, block));
  return CUPR_OK;
}

cupr_status cupr_model_best_block(const cupr_kernel_info *kernel, const cupr_occupancy_options *options,
                                  cupr_occupancy *occupancy) {
  NEED_OUTPUT(occupancy);
  NEED(kernel);
  TAKE_OCCUPANCY_OPTIONS(options);
  const architecture *gpu;
  CUPR_TRY(find_architecture(kernel, &gpu));
  *occupancy = model_best_block(gpu, kernel, NO_CARVEOUT, options);
  return occupancy->block ? CUPR_OK
                          : REFUSE("no block can be launched on sm_%d, which allows %d registers for a thread and %u "
                                   "KiB of shared memory for a block",
                                   gpu->number, MOST_REGISTERS, gpu->block_shared_kib);
}
