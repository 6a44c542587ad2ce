/* Finding kernels, and learning what a launch must know about each. */
#include "memory/cache.h"
#include "module/module.h"

#include <string.h>

/* Small blocks spread a small launch over more multiprocessors, so this size wins whenever it costs no occupancy. */
enum { PREFERRED_BLOCK = 256, LISTED_BYTES = 300 };

void kernels_free(cupr_kernel *list) {
  for (cupr_kernel *next; list; list = next) {
    next = list->next;
    free(list->name);
    free(list->parameters);
    free(list);
  }
}

static CUresult best_block(const cupr_kernel *kernel, size_t shared_bytes, unsigned *threads) {
  int grid = 0, best = 0, small_grid = 0, small = 0;
  CUresult result = cu.cuOccupancyMaxPotentialBlockSize(&grid, &best, kernel->handle, NULL, shared_bytes, 0);
  if (!result)
    result =
        cu.cuOccupancyMaxPotentialBlockSize(&small_grid, &small, kernel->handle, NULL, shared_bytes, PREFERRED_BLOCK);
  *threads = (unsigned)(small_grid * small >= grid * best ? small : best);
  if (!*threads) *threads = kernel->max_threads;
  return result;
}

CUresult kernel_best_block(const cupr_kernel *kernel, size_t shared_bytes, unsigned *threads) {
  *threads = kernel->best_block;
  return shared_bytes ? IN_CONTEXT(kernel->module->device, best_block(kernel, shared_bytes, threads)) : CUDA_SUCCESS;
}

/* The driver gives sizes but no types, and tells the count only by refusing the next index. */
static CUresult ask_parameters(cupr_kernel *kernel) {
  for (size_t offset, bytes;; kernel->count++) {
    const CUresult result = cu.cuFuncGetParamInfo(kernel->handle, kernel->count, &offset, &bytes);
    kernel->checked = result == CUDA_ERROR_INVALID_VALUE;
    if (result) return kernel->checked || result == CUDA_ERROR_NOT_SUPPORTED ? CUDA_SUCCESS : result;
    parameter *const grown = realloc(kernel->parameters, (kernel->count + 1) * sizeof *grown);
    if (!grown) return RESULT_NO_HOST_MEMORY;
    kernel->parameters = grown;
    grown[kernel->count] = (parameter){(uint32_t)bytes, PARAMETER_UNTYPED};
  }
}

static CUresult learn_parameters(cupr_kernel *kernel, const signature *declared) {
  if (!declared || !declared->understood) return cu.cuFuncGetParamInfo ? ask_parameters(kernel) : CUDA_SUCCESS;
  if (!(kernel->parameters = calloc(declared->count + 1, sizeof(parameter)))) return RESULT_NO_HOST_MEMORY;
  memcpy(kernel->parameters, declared->parameters, declared->count * sizeof(parameter));
  kernel->count = declared->count;
  kernel->checked = true;
  return CUDA_SUCCESS;
}

static CUresult learn(cupr_kernel *kernel, const signature *declared) {
  int threads = 0, shared = 0;
  CUresult result = cu.cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel->handle);
  if (!result) result = cu.cuFuncGetAttribute(&shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel->handle);
  kernel->max_threads = (unsigned)threads;
  kernel->max_shared_bytes = (size_t)shared;
  if (!result) result = best_block(kernel, 0, &kernel->best_block);
  return result ? result : learn_parameters(kernel, declared);
}

/* The module's lock is held, and its context is current. */
static CUresult find_or_add(cupr_module *module, CUfunction handle, const char *name, const signature *declared,
                            cupr_kernel **kernel) {
  for (*kernel = module->kernels; *kernel; *kernel = (*kernel)->next)
    if ((*kernel)->handle == handle) return CUDA_SUCCESS;
  cupr_kernel *const made = calloc(1, sizeof *made);
  if (!made) return RESULT_NO_HOST_MEMORY;
  size_t length;
  const char *const plain = plain_name(name, &length);
  static _Atomic uint64_t last_serial;
  *made = (cupr_kernel){.module = module, .handle = handle, .serial = ++last_serial, .name = strndup(plain, length)};
  const CUresult result = made->name ? learn(made, declared) : RESULT_NO_HOST_MEMORY;
  if (result) {
    kernels_free(made);
    return result;
  }
  made->next = module->kernels;
  *kernel = module->kernels = made;
  return CUDA_SUCCESS;
}

static CUresult look_up(cupr_module *module, CUfunction handle, const char *name, const signature *declared,
                        cupr_kernel **kernel) {
  CUresult result = handle ? CUDA_SUCCESS : cu.cuModuleGetFunction(&handle, module->handle, name);
  if (result) return result;
  os_mutex_lock(&module->lock);
  result = find_or_add(module, handle, name, declared, kernel);
  os_mutex_unlock(&module->lock);
  return result;
}

/* An exact name wins. Otherwise *matches counts the C++ kernels with this plain name. */
static const signature *declaration_of(const cupr_module *module, const char *name, size_t *matches) {
  const signature *found = NULL;
  *matches = 0;
  for (const signature *each = module->signatures; each; each = each->next) {
    if (strcmp(each->name, name) == 0) return *matches = 1, each;
    size_t length;
    const char *const plain = plain_name(each->name, &length);
    if (length != strlen(name) || memcmp(plain, name, length) != 0) continue;
    found = each;
    ++*matches;
  }
  return found;
}

static cupr_status fail_with_list(const cupr_module *module, const char *name, const char *problem) {
  char list[LISTED_BYTES] = "";
  size_t length = 0;
  for (const signature *each = module->signatures; each && length < sizeof list; each = each->next)
    length += (size_t)snprintf(list + length, sizeof list - length, "%s%s", length ? ", " : "", each->name);
  if (!length)
    return FAIL(CUPR_ERR_NOT_FOUND,
                "the module has no kernel named \"%s\". A C++ kernel's name is mangled unless it is extern \"C\"",
                name);
  return FAIL(CUPR_ERR_NOT_FOUND, "the module has %s kernel named \"%s\". It has: %s%s", problem, name, list,
              length >= sizeof list ? "..." : "");
}

cupr_status cupr_module_kernel(cupr_module *module, const char *name, cupr_kernel **kernel) {
  NEED_OUTPUT(kernel);
  NEED(module);
  NEED(name);
  size_t matches;
  const signature *const declared = declaration_of(module, name, &matches);
  if (matches > 1) return fail_with_list(module, name, "more than one");
  cupr_device *const device = module->device;
  const CUresult result =
      WITH_ROOM(device, ON_DEVICE(device, look_up(module, NULL, declared ? declared->name : name, declared, kernel)));
  return result == CUDA_ERROR_NOT_FOUND ? fail_with_list(module, name, "no")
                                        : CHECK(result, "cannot get the kernel %s", name);
}

/* Borrowed kernels live in a module of each device's that has no code, and is never destroyed. */
static CUresult borrow(cupr_device *device, CUfunction handle, cupr_kernel **kernel) {
  static cupr_module hosts[MAX_DEVICES];
  cupr_module *const host = &hosts[device->ordinal];
  ledger_lock();
  if (!host->device) {
    *host = (cupr_module){.device = device, .lock = OS_MUTEX_INIT};
    retiring_init(&host->life, device, module_dispose, false);
  }
  ledger_unlock();
  const char *name = NULL;
  if (!cu.cuFuncGetName || cu.cuFuncGetName(&name, handle)) name = "a borrowed kernel";
  return look_up(host, handle, name, NULL, kernel);
}

cupr_status cupr_kernel_borrow(cupr_device *device, struct CUfunc_st *function, cupr_kernel **kernel) {
  NEED_OUTPUT(kernel);
  NEED(device);
  NEED(function);
  return CHECK(ON_DEVICE(device, borrow(device, function, kernel)), "cannot borrow the kernel");
}

const char *kernel_name_in(resource *any, CUfunction handle) {
  if (!resource_is(any, module_dispose)) return NULL;
  cupr_module *const module = (cupr_module *)any;
  os_mutex_lock(&module->lock);
  const cupr_kernel *kernel = module->kernels;
  while (kernel && kernel->handle != handle) kernel = kernel->next;
  os_mutex_unlock(&module->lock);
  return kernel ? kernel->name : NULL;
}

struct CUfunc_st *cupr_kernel_handle(const cupr_kernel *kernel) {
  return kernel ? kernel->handle : NULL;
}
