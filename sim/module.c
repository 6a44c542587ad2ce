/* Modules, and launching their kernels. */
#include "graph.h"
#include "kernel.h"
#include "memory.h"

#include <string.h>

static const char builtin_ptx[] = {
#include "kernels.ptx.inc"
};
static const char builtin_source[] = {
#include "kernels.cu.inc"
};

struct CUfunc_st {
  CUmodule module;
  const sim_kernel *kernel;
  const char *name;
};

struct CUmod_st {
  CUmodule next;
  CUcontext context;
  object code;
  size_t count;
  struct CUfunc_st functions[];
};

static CUmodule modules;

static bool is_loaded(CUfunction function) {
  for (CUmodule each = modules; each; each = each->next)
    if (function >= each->functions && function < each->functions + each->count) return true;
  return false;
}

/* cuprum's own kernels ship as PTX for GPUs. Here they are built from their source, like any others. */
static const char *builtin_image(void) {
  static char *image;
  char *log = NULL;
  if (!image) compile_source(builtin_source, "kernels.cu", 0, NULL, &image, &log);
  free(log);
  return image;
}

static CUresult refuse_image(unsigned count, const CUjit_option *options, void **values) {
  char *log = NULL;
  size_t bytes = 0;
  for (unsigned i = 0; i < count; i++) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER) log = values[i];
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) bytes = (uintptr_t)values[i];
  }
  if (log)
    snprintf(log, bytes,
             "The simulator runs only what it has compiled from source, with the host's C++ compiler. This image needs "
             "a GPU.");
  return CUDA_ERROR_NO_BINARY_FOR_GPU;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  ENTER(cuModuleLoadDataEx, NEEDS_CONTEXT);
  if (strcmp(image, builtin_ptx) == 0) image = builtin_image();
  size_t size, kernels = 0;
  char *const bytes = image ? image_read_object(image, &size) : NULL;
  if (!bytes) return refuse_image(count, options, values);
  object code;
  REQUIRE(object_load(bytes, size, &code), CUDA_ERROR_INVALID_IMAGE);
  for (const sim_kernel *each = code.link->kernels; each; each = each->next) kernels++;
  CUmodule made = malloc(sizeof *made + kernels * sizeof *made->functions);
  if (!made) return object_unload(&code), CUDA_ERROR_OUT_OF_MEMORY;
  *made = (struct CUmod_st){modules, current_context(), code, 0};
  for (const sim_kernel *each = code.link->kernels; each; each = each->next) {
    made->functions[made->count] = (struct CUfunc_st){made, each, object_name_of(&code, each)};
    made->count += made->functions[made->count].name != NULL;
  }
  *module = modules = made;
  sim.census.modules++;
  return CUDA_SUCCESS;
}

/* Nothing promises that this waits for queued launches, so it does not: they fault. */
CUresult cuModuleUnload(CUmodule module) {
  ENTER(cuModuleUnload, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  CUmodule *link = &modules;
  while (*link && *link != module) link = &(*link)->next;
  REQUIRE(*link, CUDA_ERROR_INVALID_HANDLE);
  *link = module->next;
  object_unload(&module->code);
  free(module);
  sim.census.modules--;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  ENTER(cuModuleGetFunction, NEEDS_CONTEXT);
  for (*function = module->functions; *function < module->functions + module->count; ++*function)
    if (strcmp((*function)->name, name) == 0) return CUDA_SUCCESS;
  *function = NULL;
  return CUDA_ERROR_NOT_FOUND;
}

#define NEED_FUNCTION(function)                                                                                        \
  REQUIRE(is_loaded(function) && (function)->module->context == current_context(), CUDA_ERROR_INVALID_HANDLE)

static unsigned thread_limit(CUfunction function) {
  return function->kernel->max_threads ? function->kernel->max_threads : MAX_THREADS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  ENTER(cuFuncGetAttribute, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK           ? (int)thread_limit(function)
           : attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? DEFAULT_SHARED_BYTES
                                                                          : 0;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
  ENTER(cuFuncGetName, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  *name = function->name;
  return CUDA_SUCCESS;
}

/* With an index of the count, gives the size of them all. */
static size_t parameter_offset(const sim_kernel *kernel, size_t index) {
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

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction function, CUoccupancyB2DSize shared_for,
                                          size_t shared_bytes, int block_limit) {
  ENTER(cuOccupancyMaxPotentialBlockSize, NEEDS_CONTEXT);
  NEED_FUNCTION(function);
  const size_t threads =
      block_limit > 0 ? min_size((size_t)block_limit, thread_limit(function)) : thread_limit(function);
  if (shared_for) shared_bytes = shared_for((int)threads);
  *block = (int)threads;
  *grid = MULTIPROCESSORS *
          (int)min_size(RESIDENT_THREADS / round_up(threads, SIM_WARP), SIM_SHARED_BYTES / max_size(shared_bytes, 1));
  return CUDA_SUCCESS;
}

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
  REQUIRE(is_loaded(launch->function) && launch->function->kernel == launch->run.kernel, CUDA_ERROR_INVALID_PC);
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
  return run_grid(&run);
}

CUresult kernel_node_action(const CUDA_KERNEL_NODE_PARAMS_v1 *launch, action **made) {
  static const action_type type = {check_launch, run_launch, NULL};
  CUfunction function = launch->func;
  NEED_FUNCTION(function);
  const sim_kernel *const kernel = function->kernel;
  const sim_dim grid = {launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                block = {launch->blockDimX, launch->blockDimY, launch->blockDimZ};
  const double threads = (double)block.x * block.y * block.z;
  REQUIRE(grid.x - 1 < INT32_MAX && grid.y - 1 < UINT16_MAX && grid.z - 1 < UINT16_MAX && threads > 0 &&
              threads <= thread_limit(function) && block.z <= MAX_BLOCK_Z &&
              launch->sharedMemBytes <= DEFAULT_SHARED_BYTES && !launch->extra &&
              (launch->kernelParams || !kernel->count),
          CUDA_ERROR_INVALID_VALUE);
  const size_t bytes = parameter_offset(kernel, kernel->count);
  launch_action *const work = calloc(1, sizeof *work + bytes);
  REQUIRE(work, CUDA_ERROR_OUT_OF_MEMORY);
  /* Shared memory is static storage, so two kernels that use it can't overlap. */
  *work = (launch_action){{.type = &type, .bytes = sizeof *work + bytes, .exclusive = kernel->uses_shared},
                          function,
                          {function->module->code.link, kernel, grid, block, launch->sharedMemBytes, NULL, 0},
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
                                         NULL,
                                         NULL};
}

static CUresult queue_launch(const CUDA_KERNEL_NODE_PARAMS_v1 *launch, CUstream stream) {
  action *work;
  PASS(kernel_node_action(launch, &work));
  return stream_submit(stream, CU_GRAPH_NODE_TYPE_KERNEL, work);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments,
                        void **extra) {
  ENTER(cuLaunchKernel, NEEDS_CONTEXT);
  return queue_launch(&(CUDA_KERNEL_NODE_PARAMS_v1){function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                                    shared_bytes, arguments, extra},
                      stream);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
  ENTER(cuLaunchKernelEx, NEEDS_CONTEXT);
  REQUIRE(!config->numAttrs, CUDA_ERROR_NOT_SUPPORTED);
  return queue_launch(&(CUDA_KERNEL_NODE_PARAMS_v1){function, config->gridDimX, config->gridDimY, config->gridDimZ,
                                                    config->blockDimX, config->blockDimY, config->blockDimZ,
                                                    config->sharedMemBytes, arguments, extra},
                      config->hStream);
}
