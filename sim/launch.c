/* Launches, in streams and as nodes. */
#include "graph.h"
#include "memory.h"
#include "module.h"

#include <string.h>

typedef struct launch_action {
  action base;
  CUfunction function;
  grid_run run;
  size_t bytes;
  unsigned char arguments[];
} launch_action;

/* The CPU can reach all of the device's addresses while a kernel runs, so look for stale pointers first. */
static CUresult check_launch(const action *self) {
  const launch_action *const launch = (const launch_action *)self;
  REQUIRE(function_is_loaded(launch->function) && launch->function->kernel == launch->run.kernel,
          CUDA_ERROR_INVALID_PC);
  const sim_kernel *const kernel = launch->run.kernel;
  for (size_t i = 0; i < kernel->count; i++) {
    uintptr_t address = 0;
    if (kernel->parameters[i].kind == SIM_POINTER)
      memcpy(&address, launch->arguments + parameter_offset(kernel, i), sizeof address);
    if (!in_device_space(address)) continue;
    address -= !range_valid(address, 1); /* one past the end */
    REQUIRE(range_valid(address, 1) && reaches(launch->function->module->context, address), CUDA_ERROR_ILLEGAL_ADDRESS);
  }
  return CUDA_SUCCESS;
}

static CUresult run_launch(const action *self) {
  enum { STRICTEST_ALIGNMENT = 256 };
  const launch_action *const launch = (const launch_action *)self;
  grid_run run = launch->run;
  unsigned char room[launch->bytes + STRICTEST_ALIGNMENT];
  unsigned char *const values = memcpy(room + -(uintptr_t)room % STRICTEST_ALIGNMENT, launch->arguments, launch->bytes);
  void *pointers[run.kernel->count + 1];
  for (size_t i = 0; i < run.kernel->count; i++) pointers[i] = values + parameter_offset(run.kernel, i);
  run.arguments = pointers;
  run.seed = self->seed;
  if (run.kernel->cluster.x) run.cluster = run.kernel->cluster;
  return run_grid(&run);
}

CUresult kernel_node_action(const CUDA_KERNEL_NODE_PARAMS_v1 *launch, action **made) {
  static const action_type type = {check_launch, run_launch, nullptr};
  CUfunction function = launch->func;
  NEED_FUNCTION(function);
  const sim_kernel *const kernel = function->kernel;
  const sim_dim grid = {launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                block = {launch->blockDimX, launch->blockDimY, launch->blockDimZ};
  const double threads = (double)block.x * block.y * block.z;
  REQUIRE(grid.x - 1 < INT32_MAX && grid.y - 1 < UINT16_MAX && grid.z - 1 < UINT16_MAX && threads > 0 &&
              threads <= thread_limit(function) && block.z <= MAX_BLOCK_Z &&
              launch->sharedMemBytes <= (unsigned)function->shared_limit && !launch->extra &&
              (launch->kernelParams || !kernel->count),
          CUDA_ERROR_INVALID_VALUE);
  const size_t bytes = parameter_offset(kernel, kernel->count);
  launch_action *const work = calloc(1, sizeof *work + bytes);
  REQUIRE(work, CUDA_ERROR_OUT_OF_MEMORY);
  /* Shared memory is static storage, so two kernels that use it can't overlap. */
  *work = (launch_action){{.type = &type, .bytes = sizeof *work + bytes, .exclusive = kernel->uses_shared},
                          function,
                          {function->module->code.link, kernel, grid, block, .shared_bytes = launch->sharedMemBytes},
                          bytes};
  for (size_t i = 0; i < kernel->count; i++)
    memcpy(work->arguments + parameter_offset(kernel, i), launch->kernelParams[i], kernel->parameters[i].bytes);
  *made = &work->base;
  return CUDA_SUCCESS;
}

void kernel_node_describe(const action *work, CUDA_KERNEL_NODE_PARAMS_v1 *launch) {
  const grid_run *const run = &((const launch_action *)work)->run;
  *launch = (CUDA_KERNEL_NODE_PARAMS_v1){((const launch_action *)work)->function,
                                         run->grid.x,
                                         run->grid.y,
                                         run->grid.z,
                                         run->block.x,
                                         run->block.y,
                                         run->block.z,
                                         (unsigned)run->shared_bytes,
                                         nullptr,
                                         nullptr};
}

/* A launch here never starts early or overtakes another, which CUDA allows. */
static CUresult set_attribute(action *work, CUlaunchAttributeID id, const CUlaunchAttributeValue *value) {
  launch_action *const launch = (launch_action *)work;
  grid_run *const run = &launch->run;
  const sim_dim size = {value->clusterDim.x, value->clusterDim.y, value->clusterDim.z};
  const unsigned room = MULTIPROCESSORS * resident_blocks(launch->function, run->block.x * run->block.y * run->block.z,
                                                          run->shared_bytes);
  if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
    REQUIRE(!value->cooperative || (double)run->grid.x * run->grid.y * run->grid.z <= room,
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    run->cooperative = value->cooperative;
  } else if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
    REQUIRE(!size.x || (size.y && size.z && !(run->grid.x % size.x | run->grid.y % size.y | run->grid.z % size.z) &&
                        (size_t)size.x * size.y * size.z <= min_size(largest_cluster(launch->function), room)),
            CUDA_ERROR_INVALID_CLUSTER_SIZE);
    run->cluster = size;
  }
  return CUDA_SUCCESS;
}

static CUlaunchAttributeValue get_attribute(const action *work, CUlaunchAttributeID id) {
  const grid_run *const run = &((const launch_action *)work)->run;
  return id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE
             ? (CUlaunchAttributeValue){.cooperative = run->cooperative}
             : (CUlaunchAttributeValue){.clusterDim = {run->cluster.x, run->cluster.y, run->cluster.z}};
}

CUresult kernel_node_inherit(action *next, const action *old) {
  static const CUlaunchAttributeID kept[] = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  for (size_t i = 0; i < COUNT_OF(kept); i++) {
    const CUlaunchAttributeValue value = get_attribute(old, kept[i]);
    PASS(set_attribute(next, kept[i], &value));
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUlaunchAttributeID attribute,
                                       const CUlaunchAttributeValue *value) {
  ENTER(cuGraphKernelNodeSetAttribute, NEEDS_INIT);
  return node->work.type == CU_GRAPH_NODE_TYPE_KERNEL ? set_attribute(node->work.action, attribute, value)
                                                      : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUlaunchAttributeID attribute, CUlaunchAttributeValue *value) {
  ENTER(cuGraphKernelNodeGetAttribute, NEEDS_INIT);
  REQUIRE(node->work.type == CU_GRAPH_NODE_TYPE_KERNEL, CUDA_ERROR_INVALID_VALUE);
  *value = get_attribute(node->work.action, attribute);
  return CUDA_SUCCESS;
}

static CUresult queue_launch(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
  action *work;
  PASS(kernel_node_action(&(CUDA_KERNEL_NODE_PARAMS_v1){function, config->gridDimX, config->gridDimY, config->gridDimZ,
                                                        config->blockDimX, config->blockDimY, config->blockDimZ,
                                                        config->sharedMemBytes, arguments, extra},
                          &work));
  CUresult result = CUDA_SUCCESS;
  for (unsigned i = 0; i < config->numAttrs && !result; i++)
    result = set_attribute(work, config->attrs[i].id, &config->attrs[i].value);
  return result ? (free(work), result) : stream_submit(config->hStream, CU_GRAPH_NODE_TYPE_KERNEL, work);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments,
                        void **extra) {
  ENTER(cuLaunchKernel, NEEDS_CONTEXT);
  return queue_launch(
      &(CUlaunchConfig){grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, nullptr, 0}, function,
      arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                   CUstream stream, void **arguments) {
  ENTER(cuLaunchCooperativeKernel, NEEDS_CONTEXT);
  CUlaunchAttribute cooperative = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
  return queue_launch(
      &(CUlaunchConfig){grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, &cooperative, 1},
      function, arguments, nullptr);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
  ENTER(cuLaunchKernelEx, NEEDS_CONTEXT);
  return queue_launch(config, function, arguments, extra);
}
