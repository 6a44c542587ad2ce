/* Loading modules, and finding what is in them. */
#include "module.h"

#include "capture.h"
#include "regions.h"
#include "sanitizers.h"

#include <string.h>

static const char builtin_ptx[] = {
#embed "../src/transfer/kernels.ptx" suffix(, 0)
};
static const unsigned char builtin_object[] = {
#embed BUILTIN_OBJECT
};

static CUmodule modules;

bool function_is_loaded(CUfunction function) {
  for (CUmodule each = modules; each; each = each->next)
    if (function >= each->functions && function < each->functions + each->count) return true;
  return false;
}

/* cuprum's own kernels ship as PTX for GPUs, for which device/builtin.cpp stands in. */
static host_code code_in(const void *image) {
  host_code code = {.size = sizeof builtin_object};
  if (strcmp(image, builtin_ptx) != 0)
    code.bytes = image_read_object(image, &code.size);
  else if ((code.bytes = malloc(code.size)))
    memcpy(code.bytes, builtin_object, code.size);
  return code;
}

void write_jit_log(unsigned count, const CUjit_option *options, void *const *values, const char *text) {
  char *log = nullptr;
  size_t bytes = 0;
  for (unsigned i = 0; i < count; i++) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER) log = values[i];
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) bytes = (uintptr_t)values[i];
  }
  if (log) snprintf(log, bytes, "%s", text);
}

/* As on a GPU, one relocatable image that needs no other can be loaded. */
static CUresult link_alone(host_code *code) {
  char *ptx, *log;
  const nvrtcResult failed = link_pieces(code, 1, &ptx, &log);
  free(code->bytes);
  code->bytes = failed ? nullptr : image_read_object(ptx, &code->size);
  free(ptx);
  free(log);
  return code->bytes ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  ENTER(cuModuleLoadDataEx, NEEDS_CONTEXT);
  size_t kernels = 0;
  host_code carried = code_in(image);
  if (!carried.bytes) return write_jit_log(count, options, values, FOREIGN_IMAGE), CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (is_relocatable(carried)) PASS(link_alone(&carried));
  object code;
  REQUIRE(object_load(carried.bytes, carried.size, &code), CUDA_ERROR_INVALID_IMAGE);
  for (const sim_kernel *each = code.link->kernels; each; each = each->next) kernels++;
  CUmodule made = malloc(sizeof *made + kernels * sizeof *made->functions);
  if (!made) return object_unload(&code), CUDA_ERROR_OUT_OF_MEMORY;
  *made = (struct CUmod_st){modules, current_context(), code, 0};
  for (const sim_kernel *each = code.link->kernels; each; each = each->next) {
    made->functions[made->count] =
        (struct CUfunc_st){made, each, object_name_at(&code, (uintptr_t)each->function), DEFAULT_SHARED_BYTES, -1, 0};
    made->count += made->functions[made->count].name != nullptr;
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
  for (size_t i = regions.count; i-- > 0;)
    if (regions.items[i].module == module) erase(&regions, &regions.items[i]);
  object_unload(&module->code);
  free(module);
  sim.census.modules--;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  ENTER(cuModuleGetFunction, NEEDS_CONTEXT);
  for (*function = module->functions; *function < module->functions + module->count; ++*function)
    if (strcmp((*function)->name, name) == 0) return CUDA_SUCCESS;
  *function = nullptr;
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module) {
  ENTER(cuModuleGetFunctionCount, NEEDS_CONTEXT);
  *count = (unsigned)module->count;
  return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned count, CUmodule module) {
  ENTER(cuModuleEnumerateFunctions, NEEDS_CONTEXT);
  for (size_t i = 0; i < count && i < module->count; i++) functions[i] = &module->functions[i];
  return CUDA_SUCCESS;
}

/* It stays in the host's code, so the CPU does not fault on it. */
CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name) {
  ENTER(cuModuleGetGlobal_v2, NEEDS_CONTEXT);
  REQUIRE(*address = object_variable(&module->code, name, bytes), CUDA_ERROR_NOT_FOUND);
  /* Clang's AddressSanitizer counts a variable's red zone in its size. */
  const char *const red_zone =
      __asan_region_is_poisoned ? __asan_region_is_poisoned((void *)*address, *bytes) : nullptr;
  if (red_zone) *bytes = (uintptr_t)red_zone - *address;
  if (region_at(*address) || !*bytes) return CUDA_SUCCESS;
  return insert(&regions, (region){*address, *bytes, REGION_VARIABLE, module->context, true, .module = module});
}
