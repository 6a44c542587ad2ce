/* Learning what a launch must know about a kernel, and its attributes. */
#include "module/mangled.h"
#include "module/model.h"
#include "module/module.h"

#include <string.h>

/* Small blocks spread a small launch over more multiprocessors, so this size wins whenever it costs no occupancy. */
enum { PREFERRED_BLOCK = 256 };

void kernels_free(cupr_kernel *list) {
  for (cupr_kernel *next; list; list = next) {
    next = list->next;
    signatures_free(list->own);
    free(list);
  }
}

/* The limit only ever goes to its maximum, so one launch can't lower it under another. Other code could lower a
 * kernel's that is not ours. */
CUresult kernel_allow_shared(cupr_kernel *kernel, size_t bytes) {
  if (bytes <= kernel->allowed_shared) return CUDA_SUCCESS;
  const CUresult result = cu.cuFuncSetAttribute(kernel->handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                (int)kernel->max_shared_bytes);
  if (!result && !kernel->module->borrowed) kernel->allowed_shared = kernel->max_shared_bytes;
  return result;
}

CUresult kernel_choose_block(cupr_kernel *kernel, size_t shared_bytes, unsigned *threads) {
  if ((*threads = kernel->info.exact_threads)) return CUDA_SUCCESS;
  int grid = 0, best = 0, small_grid = 0, small = 0;
  CUresult result =
      cu.cuOccupancyMaxPotentialBlockSizeWithFlags(&grid, &best, kernel->handle, nullptr, shared_bytes, 0, 0);
  if (!result)
    result = cu.cuOccupancyMaxPotentialBlockSizeWithFlags(&small_grid, &small, kernel->handle, nullptr, shared_bytes,
                                                          PREFERRED_BLOCK, 0);
  *threads = (unsigned)(small_grid * small >= grid * best ? small : best);
  if (!*threads) *threads = kernel->max_threads;
  return result;
}

static CUresult renew_best_block(cupr_kernel *kernel) {
  unsigned threads;
  const CUresult result = kernel_choose_block(kernel, 0, &threads);
  if (!result) kernel->best_block = threads;
  return result;
}

/* The driver gives sizes but no types, and tells the count only by refusing the next index. */
static CUresult ask_parameters(CUfunction handle, signature *own) {
  for (size_t offset, bytes;;) {
    const CUresult result = cu.cuFuncGetParamInfo(handle, own->count, &offset, &bytes);
    own->understood = result == CUDA_ERROR_INVALID_VALUE;
    if (result) return own->understood || result == CUDA_ERROR_NOT_SUPPORTED ? CUDA_SUCCESS : result;
    if (!signature_resize(own, own->count + 1)) return RESULT_NO_HOST_MEMORY;
    own->parameters[own->count - 1] = (parameter){(uint32_t)bytes, PARAMETER_UNTYPED};
  }
}

static bool take_parameters(signature *own, const parameter *parameters, uint32_t count) {
  if (!signature_resize(own, count)) return false;
  if (count) memcpy(own->parameters, parameters, count * sizeof *parameters);
  return own->understood = true;
}

/* A mangled name adds kinds to sizes, or stands alone if it has them all. */
static bool add_mangled_types(signature *own) {
  parameter types[MOST_MANGLED_PARAMETERS];
  uint32_t count, sized = 0;
  if (!mangled_parameters(own->facts.symbol, types, &count)) return true;
  for (uint32_t i = 0; i < count; i++) sized += types[i].bytes != 0;
  if (!own->understood) return sized < count || take_parameters(own, types, count);
  for (uint32_t i = 0; count == own->count && i < count; i++)
    if (types[i].bytes == own->parameters[i].bytes) own->parameters[i].kind = types[i].kind;
  return true;
}

static CUresult learn_parameters(cupr_kernel *kernel, const signature *declared) {
  signature *const own = kernel->own;
  CUresult result = CUDA_SUCCESS;
  if (declared && declared->understood)
    result = take_parameters(own, declared->parameters, declared->count) ? CUDA_SUCCESS : RESULT_NO_HOST_MEMORY;
  else if (cu.cuFuncGetParamInfo)
    result = ask_parameters(kernel->handle, own);
  if (!result && !add_mangled_types(own)) result = RESULT_NO_HOST_MEMORY;
  kernel->checked = kernel->info.checked = own->understood;
  kernel->count = kernel->info.parameters = own->understood ? own->count : 0;
  kernel->parameters = own->parameters;
  return result;
}

static CUresult learn_limits(cupr_kernel *kernel) {
  const cupr_device *const device = kernel->module->device;
  int of[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH + 1] = {};
  for (int i = 0; i <= (device->has_clusters ? CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH
                                             : CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
       i++) {
    const CUresult result = cu.cuFuncGetAttribute(&of[i], i, kernel->handle);
    if (result) return result;
  }
  cupr_kernel_info *const info = &kernel->info;
  info->architecture = of[CU_FUNC_ATTRIBUTE_BINARY_VERSION];
  info->registers = (unsigned)of[CU_FUNC_ATTRIBUTE_NUM_REGS];
  info->max_threads = kernel->max_threads = (unsigned)of[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK];
  info->shared_bytes = (size_t)of[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES];
  info->local_bytes = (size_t)of[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES];
  info->constant_bytes = (size_t)of[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES];
  info->cluster = (cupr_dim){(unsigned)of[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH],
                             (unsigned)of[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT],
                             (unsigned)of[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH]};
  kernel->cluster_blocks = info->cluster.x * info->cluster.y * info->cluster.z;
  kernel->needs_cluster = kernel->cluster_blocks || of[CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET];
  kernel->plain_threads = kernel->needs_cluster ? 0 : kernel->max_threads;
  kernel->carveout = of[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT];
  const size_t allowed = (size_t)of[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES];
  info->max_dynamic_shared_bytes = kernel->max_shared_bytes =
      max_size(allowed, device->block_shared_bytes - min_size(device->block_shared_bytes, info->shared_bytes));
  kernel->allowed_shared = kernel->module->borrowed && allowed > 48 * KIB ? 0 : allowed;
  return renew_best_block(kernel);
}

static cupr_kernel *kernel_with(const cupr_module *module, CUfunction handle) {
  cupr_kernel *kernel = module->kernels;
  while (kernel && kernel->handle != handle) kernel = kernel->next;
  return kernel;
}

CUresult kernel_find_or_add(cupr_module *module, CUfunction handle, const char *symbol, const signature *declared,
                            cupr_kernel **kernel) {
  static _Atomic uint64_t last_serial;
  if ((*kernel = kernel_with(module, handle))) return CUDA_SUCCESS;
  cupr_kernel *const made = calloc(1, sizeof *made);
  if (!made || !(made->own = signature_new(symbol, strlen(symbol)))) return free(made), RESULT_NO_HOST_MEMORY;
  made->module = module;
  made->handle = handle;
  made->serial = ++last_serial;
  made->info = made->own->facts;
  made->info.barriers = declared ? declared->facts.barriers : 0;
  made->info.exact_threads = declared ? declared->facts.exact_threads : 0;
  made->name = made->info.name;
  label_add(&made->label, made->name);
  CUresult result = learn_limits(made);
  if (result || (result = learn_parameters(made, declared))) return kernels_free(made), result;
  made->next = module->kernels;
  *kernel = module->kernels = made;
  return CUDA_SUCCESS;
}

/* Borrowed kernels live in a module of each device's that has no code, and is never destroyed. */
static CUresult borrow(cupr_device *device, CUfunction handle, cupr_kernel **kernel) {
  static cupr_module hosts[MAX_DEVICES];
  cupr_module *const host = &hosts[device->ordinal];
  ledger_lock();
  if (!host->device) {
    *host = (cupr_module){.device = device, .borrowed = true, .lock = OS_MUTEX_INIT};
    retiring_init(&host->life, device, module_dispose, false);
  }
  ledger_unlock();
  const char *name = nullptr;
  if (!cu.cuFuncGetName || cu.cuFuncGetName(&name, handle)) name = "a borrowed kernel";
  os_mutex_lock(&host->lock);
  const CUresult result = kernel_find_or_add(host, handle, name, nullptr, kernel);
  os_mutex_unlock(&host->lock);
  return result;
}

cupr_status cupr_kernel_borrow(cupr_device *device, struct CUfunc_st *function, cupr_kernel **kernel) {
  NEED_OUTPUT(kernel);
  NEED(device);
  NEED(function);
  return CHECK(ON_DEVICE(device, borrow(device, function, kernel)), "cannot borrow the kernel");
}

const char *kernel_name_in(resource *any, CUfunction handle) {
  if (!resource_is(any, module_dispose)) return nullptr;
  cupr_module *const module = (cupr_module *)any;
  os_mutex_lock(&module->lock);
  const cupr_kernel *const kernel = kernel_with(module, handle);
  os_mutex_unlock(&module->lock);
  return kernel ? kernel->name : nullptr;
}

struct CUfunc_st *cupr_kernel_handle(const cupr_kernel *kernel) { return kernel ? kernel->handle : nullptr; }

cupr_status cupr_kernel_describe(const cupr_kernel *kernel, cupr_kernel_info *info) {
  NEED_OUTPUT(info);
  NEED(kernel);
  *info = kernel->info;
  return CUPR_OK;
}

cupr_status cupr_kernel_attribute(const cupr_kernel *kernel, int attribute, int *value) {
  NEED_OUTPUT(value);
  NEED(kernel);
  const CUresult result = IN_CONTEXT(kernel->module->device, cu.cuFuncGetAttribute(value, attribute, kernel->handle));
  return result == CUDA_ERROR_INVALID_VALUE
             ? FAIL(CUPR_ERR_UNSUPPORTED, "this driver (CUDA %d.%d) does not know kernel attribute %d",
                    VERSION_PARTS(driver.own_version), attribute)
             : CHECK(result, "cannot read attribute %d of %s", attribute, kernel->name);
}

static CUresult set_attribute(cupr_kernel *kernel, int attribute, int value) {
  const CUresult result = cu.cuFuncSetAttribute(kernel->handle, attribute, value);
  if (result) return result;
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) kernel->allowed_shared = 0;
  if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) kernel->carveout = value;
  return renew_best_block(kernel);
}

cupr_status cupr_kernel_set_attribute(cupr_kernel *kernel, int attribute, int value) {
  NEED(kernel);
  if (attribute >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH && attribute <= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)
    return REFUSE("give the cluster's size of %s in each launch's config", kernel->name);
  return CHECK(ON_DEVICE(kernel->module->device, set_attribute(kernel, attribute, value)),
               "cannot set attribute %d of %s to %d", attribute, kernel->name, value);
}

SAME_NUMBER(CUPR_PREFER_EQUAL, CU_FUNC_CACHE_PREFER_EQUAL);

/* Where shared memory is carved out of the cache, the driver reads a preference as one of these carveouts. */
static CUresult prefer(cupr_kernel *kernel, cupr_cache_preference preference) {
  static const int carveouts[] = {NO_CARVEOUT, 100, 0, 50};
  const CUresult result = cu.cuFuncSetCacheConfig(kernel->handle, (CUfunc_cache)preference);
  return result ? result
                : set_attribute(kernel, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, carveouts[preference]);
}

cupr_status cupr_kernel_prefer(cupr_kernel *kernel, cupr_cache_preference preference) {
  NEED(kernel);
  if ((unsigned)preference > CUPR_PREFER_EQUAL) return REFUSE("%d is not a cupr_cache_preference", (int)preference);
  return CHECK(ON_DEVICE(kernel->module->device, prefer(kernel, preference)), "cannot set the cache preference of %s",
               kernel->name);
}
