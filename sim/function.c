/* Kernels' attributes and occupancy. The host's code has no registers of a GPU's, so each kernel counts as using 32,
 * and its static shared memory is not counted. */
#include "module.h"

#include "module/model.h"

enum { REGISTERS = 32 };

static cupr_kernel_info needs_of(CUfunction function) {
  return (cupr_kernel_info){.registers = REGISTERS, .max_threads = thread_limit(function)};
}

unsigned resident_blocks(CUfunction function, unsigned block, size_t shared_bytes) {
  const cupr_kernel_info needs = needs_of(function);
  if (shared_bytes > (size_t)function->shared_limit) return 0;
  return model_occupancy(architecture_numbered(sim_architecture()), &needs, function->carveout, block, shared_bytes)
      .blocks_per_multiprocessor;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  ENTER(cuFuncGetAttribute, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  const sim_dim cluster = function->kernel->cluster;
  const int values[] = {[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = (int)thread_limit(function),
                        [CU_FUNC_ATTRIBUTE_NUM_REGS] = REGISTERS,
                        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = sim_architecture(),
                        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = function->shared_limit,
                        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = function->carveout,
                        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = (int)cluster.x,
                        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT] = cluster.x ? (int)cluster.y : 0,
                        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = cluster.x ? (int)cluster.z : 0,
                        [CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] = function->large_clusters};
  REQUIRE((size_t)attribute < (sim.version >= 11080 ? COUNT_OF(values) : CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET),
          CUDA_ERROR_INVALID_VALUE);
  *value = values[attribute];
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  ENTER(cuFuncSetAttribute, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0 &&
      value <= sim_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN))
    function->shared_limit = value;
  else if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && value >= NO_CARVEOUT && value <= 100)
    function->carveout = value;
  else if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED && sim.version >= 11080)
    function->large_clusters = value != 0;
  else
    return CUDA_ERROR_INVALID_VALUE;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference) {
  ENTER(cuFuncSetCacheConfig, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  return (unsigned)preference <= CU_FUNC_CACHE_PREFER_EQUAL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
  ENTER(cuFuncGetName, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  *name = function->name;
  return CUDA_SUCCESS;
}

size_t parameter_offset(const sim_kernel *kernel, size_t index) {
  size_t offset = 0;
  for (size_t i = 0; i < index; i++)
    offset = round_up(offset, kernel->parameters[i].alignment) + kernel->parameters[i].bytes;
  return index < kernel->count ? round_up(offset, kernel->parameters[index].alignment) : offset;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes) {
  ENTER(cuFuncGetParamInfo, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  REQUIRE(index < function->kernel->count, CUDA_ERROR_INVALID_VALUE);
  *offset = parameter_offset(function->kernel, index);
  *bytes = function->kernel->parameters[index].bytes;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function, int block,
                                                              size_t shared_bytes, unsigned flags) {
  ENTER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  REQUIRE(block > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE, CUDA_ERROR_INVALID_VALUE);
  *blocks = (int)resident_blocks(function, (unsigned)block, shared_bytes);
  return CUDA_SUCCESS;
}

typedef struct shared_need {
  CUoccupancyB2DSize callback;
  size_t bytes, limit;
} shared_need;

/* The callback is the program's, and may call the driver. */
static size_t shared_needed(unsigned block, void *data) {
  const shared_need *const need = data;
  pthread_mutex_unlock(&sim.lock);
  const size_t bytes = need->callback ? need->callback((int)block) : need->bytes;
  pthread_mutex_lock(&sim.lock);
  return bytes > need->limit ? SIZE_MAX : bytes;
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *block, CUfunction function,
                                                   CUoccupancyB2DSize shared_for, size_t shared_bytes, int block_limit,
                                                   unsigned flags) {
  ENTER(cuOccupancyMaxPotentialBlockSizeWithFlags, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  REQUIRE(block_limit >= 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE, CUDA_ERROR_INVALID_VALUE);
  const cupr_kernel_info needs = needs_of(function);
  const cupr_occupancy_options options = {.shared_for = shared_needed,
                                          .data =
                                              &(shared_need){shared_for, shared_bytes, (size_t)function->shared_limit},
                                          .block_limit = (unsigned)block_limit};
  const cupr_occupancy best =
      model_best_block(architecture_numbered(sim_architecture()), &needs, function->carveout, &options);
  *block = (int)best.block;
  *grid = MULTIPROCESSORS * (int)best.blocks_per_multiprocessor;
  return CUDA_SUCCESS;
}

static unsigned blocks_on_gpu(CUfunction function, const CUlaunchConfig *config) {
  return MULTIPROCESSORS *
         resident_blocks(function, config->blockDimX * config->blockDimY * config->blockDimZ, config->sharedMemBytes);
}

CUresult cuOccupancyMaxPotentialClusterSize(int *blocks, CUfunction function, const CUlaunchConfig *config) {
  ENTER(cuOccupancyMaxPotentialClusterSize, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  const sim_dim own = function->kernel->cluster;
  *blocks = (int)(own.x ? (size_t)own.x * own.y * own.z
                        : min_size(largest_cluster(function), blocks_on_gpu(function, config)));
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function, const CUlaunchConfig *config) {
  ENTER(cuOccupancyMaxActiveClusters, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  REQUIRE(config->numAttrs == 1 && config->attrs->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
          CUDA_ERROR_INVALID_CLUSTER_SIZE);
  const CUlaunchAttributeValue *const size = &config->attrs->value;
  *clusters = (int)(blocks_on_gpu(function, config) / (size->clusterDim.x * size->clusterDim.y * size->clusterDim.z));
  return CUDA_SUCCESS;
}
