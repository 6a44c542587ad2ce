/* Finding a module's kernels and variables by name. */
#include "memory/dedicated.h"
#include "module/image.h"
#include "module/mangled.h"
#include "module/module.h"

#include <string.h>

enum { LISTED_BYTES = 300 };

/* From here to the public calls, the module's lock is held and its context is current. */

static CUresult add_listed(CUfunction handle, signature **list) {
  const char *symbol;
  const CUresult result = cu.cuFuncGetName(&symbol, handle);
  return result || signature_find_or_add(list, symbol) ? result : RESULT_NO_HOST_MEMORY;
}

static CUresult ask_for_list(cupr_module *module) {
  unsigned count = 0;
  if (module->listed || !driver_has(CUPR_FEATURE_LISTING)) return CUDA_SUCCESS;
  CUresult result = cu.cuModuleGetFunctionCount(&count, module->handle);
  CUfunction *const handles = calloc(count + 1, sizeof(CUfunction));
  if (!result && count)
    result = handles ? cu.cuModuleEnumerateFunctions(handles, count, module->handle) : RESULT_NO_HOST_MEMORY;
  for (unsigned i = 0; i < count && !result; i++) result = add_listed(handles[i], &module->signatures);
  free(handles);
  module->listed = !result;
  return result;
}

/* An exact symbol wins. Otherwise *matches counts the C++ kernels with this plain name. */
static const signature *declaration_of(const cupr_module *module, const char *name, size_t *matches) {
  const signature *found = nullptr;
  *matches = 0;
  for (const signature *each = module->signatures; each; each = each->next) {
    if (strcmp(each->facts.symbol, name) == 0) return *matches = 1, each;
    const bool named = strchr(name, ':') ? mangled_is_named(each->facts.symbol, name) : !strcmp(each->facts.name, name);
    if (!named || (found && strcmp(found->facts.symbol, each->facts.symbol) == 0)) continue;
    found = each;
    ++*matches;
  }
  return found;
}

static CUresult get_kernel(cupr_module *module, const char *symbol, const signature *declared, cupr_kernel **kernel) {
  CUfunction handle;
  const CUresult result = cu.cuModuleGetFunction(&handle, module->handle, symbol);
  return result ? result : kernel_find_or_add(module, handle, symbol, declared, kernel);
}

static CUresult find_kernel(cupr_module *module, const char *name, size_t *matches, cupr_kernel **kernel) {
  const CUresult result = ask_for_list(module);
  const signature *const declared = declaration_of(module, name, matches);
  if (result || *matches > 1) return result ? result : CUDA_ERROR_NOT_FOUND;
  return get_kernel(module, declared ? declared->facts.symbol : name, declared, kernel);
}

/* A linker keeps one of a kernel that it is given twice. */
static CUresult list_kernels(cupr_module *module, cupr_kernel **kernels, size_t capacity, size_t *count) {
  CUresult result = ask_for_list(module);
  size_t matches;
  *count = 0;
  for (const signature *each = module->signatures; each && !result; each = each->next)
    if (declaration_of(module, each->facts.symbol, &matches) == each && (*count)++ < capacity)
      result = get_kernel(module, each->facts.symbol, each, &kernels[*count - 1]);
  return result;
}

/* A block that stands for a variable. */
typedef struct variable {
  struct variable *next;
  void *address;
} variable;

static CUresult find_variable(cupr_module *module, const char *symbol, void **address, size_t *bytes) {
  CUdeviceptr base;
  driver_pointer pointer;
  CUresult result = cu.cuModuleGetGlobal_v2(&base, bytes, module->handle, symbol);
  if (result) return result;
  *address = (void *)base;
  const variable *known = module->variables;
  while (known && known->address != *address) known = known->next;
  if (known || module->borrowed || !*bytes || (result = driver_describe_pointer(base, &pointer))) return result;
  variable *const made = malloc(sizeof *made);
  const backing memory = {module->device, BACKING_VARIABLE, base, *bytes};
  result = made ? dedicated_stand_in(&memory, pointer.managed ? CUPR_MEMORY_MANAGED : CUPR_MEMORY_DEVICE, 0,
                                     &module->life.resource)
                : RESULT_NO_HOST_MEMORY;
  if (result) return free(made), result;
  *made = (variable){module->variables, *address};
  module->variables = made;
  return CUDA_SUCCESS;
}

void variables_end(cupr_module *module) {
  for (variable *each = module->variables, *next; each; each = next) {
    next = each->next;
    dedicated_end_stand_in(each->address);
    free(each);
  }
}

/* A trim could unload another module, but never this one, so the lock may stay held. */
#define IN_MODULE(module, call)                                                                                        \
  __extension__({                                                                                                      \
    CUresult done = device_barred((module)->device);                                                                   \
    if (!done) {                                                                                                       \
      os_mutex_lock(&(module)->lock);                                                                                  \
      done = WITH_ROOM((module)->device, ON_DEVICE((module)->device, call));                                           \
      os_mutex_unlock(&(module)->lock);                                                                                \
    }                                                                                                                  \
    done;                                                                                                              \
  })

static const char *symbol_for(const cupr_module *module, const char *name) {
  const char *const symbol = names_look_up(reader_of(&module->names), name);
  return symbol ? symbol : name;
}

static cupr_status fail_with_list(cupr_module *module, const char *name, size_t matches) {
  char list[LISTED_BYTES] = "";
  size_t length = 0;
  os_mutex_lock(&module->lock);
  for (const signature *each = module->signatures; each && length < sizeof list; each = each->next)
    length += (size_t)snprintf(list + length, sizeof list - length, "%s%s", length ? ", " : "", each->facts.symbol);
  os_mutex_unlock(&module->lock);
  const char *const hint = strchr(name, '<') ? "A template must be among the name_expressions when it is compiled. "
                           : !length         ? "A C++ kernel's name is mangled unless it is extern \"C\". "
                                             : "";
  return FAIL(CUPR_ERR_NOT_FOUND, "the module has %s kernel named \"%s\". %sIt has: %s%s",
              matches > 1 ? "more than one" : "no", name, hint,
              length           ? list
              : module->listed ? "none"
                               : "no list of them",
              length >= sizeof list ? "..." : "");
}

cupr_status cupr_module_kernel(cupr_module *module, const char *name, cupr_kernel **kernel) {
  NEED_OUTPUT(kernel);
  NEED(module);
  NEED(name);
  size_t matches = 0;
  const CUresult result = IN_MODULE(module, find_kernel(module, symbol_for(module, name), &matches, kernel));
  return result == CUDA_ERROR_NOT_FOUND ? fail_with_list(module, name, matches)
                                        : CHECK(result, "cannot get the kernel %s", name);
}

cupr_status cupr_module_kernels(cupr_module *module, cupr_kernel **kernels, size_t capacity, size_t *count) {
  NEED_OUTPUT(count);
  NEED(module);
  if (capacity) NEED(kernels);
  if (!driver_has(CUPR_FEATURE_LISTING) && !module->listed) return error_lacks(CUPR_FEATURE_LISTING);
  const CUresult result = IN_MODULE(module, list_kernels(module, kernels, capacity, count));
  if (result) *count = 0;
  return CHECK(result, "cannot list the module's kernels");
}

cupr_status cupr_module_variable(cupr_module *module, const char *name, void **address, size_t *bytes) {
  if (bytes) *bytes = 0;
  NEED_OUTPUT(address);
  NEED(module);
  NEED(name);
  void *found = nullptr;
  size_t size = 0;
  const CUresult result = IN_MODULE(module, find_variable(module, symbol_for(module, name), &found, &size));
  if (result == CUDA_ERROR_NOT_FOUND)
    return FAIL(CUPR_ERR_NOT_FOUND,
                "the module has no variable named \"%s\". One that is static, or in a namespace or template, "
                "must be among the name_expressions when it is compiled, as \"&name\"",
                name);
  CUPR_TRY(CHECK(result, "cannot get the variable %s", name));
  *address = found;
  if (bytes) *bytes = size;
  return CUPR_OK;
}
