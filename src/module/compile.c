/* From CUDA C to a module, through NVRTC. */
#include "base/settings.h"
#include "driver/compiler.h"
#include "module/image.h"
#include "module/module.h"

#include <string.h>

enum { OUR_FLAGS = 2 };

typedef struct toolchain {
  bool found;
  compiler nvrtc;
  compiler_target target;
} toolchain;

/* A failed search is not remembered: the user may install NVRTC and try again. */
static cupr_status find_toolchain(const cupr_device *device, const toolchain **found) {
  static os_mutex lock = OS_MUTEX_INIT; /* guards the toolchains until each is found */
  static toolchain toolchains[MAX_DEVICES];
  toolchain *const tools = &toolchains[device->ordinal];
  char why[DRIVER_MESSAGE_BYTES];
  os_mutex_lock(&lock);
  if (!tools->found)
    tools->found =
        compiler_find(settings.nvrtc, 10 * device->info.major + device->info.minor, &tools->nvrtc, &tools->target, why);
  *found = tools->found ? tools : NULL;
  os_mutex_unlock(&lock);
  return *found ? CUPR_OK : FAIL(CUPR_ERR_UNSUPPORTED, "cannot compile CUDA C: %s", why);
}

/* One of the program's outputs, with a NUL after it. NULL on failure, or if it is empty: some versions give an
 * absent output a size of 1. */
static char *fetch(nvrtcProgram program, nvrtcResult (*size)(nvrtcProgram, size_t *),
                   nvrtcResult (*get)(nvrtcProgram, char *)) {
  size_t bytes = 0;
  char *const output = size && get && !size(program, &bytes) && bytes > 1 ? calloc(1, bytes + 1) : NULL;
  if (!output || !get(program, output)) return output;
  free(output);
  return NULL;
}

static cupr_status fail_with_log(const compiler *nvrtc, nvrtcProgram program, nvrtcResult result, const char *name) {
  if (result == NVRTC_ERROR_OUT_OF_MEMORY) return CHECK(RESULT_NO_HOST_MEMORY, "cannot compile %s", name);
  if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
    return FAIL(CUPR_ERR_UNSUPPORTED,
                "cannot compile %s: %s can't open libnvrtc-builtins.so.%d.%d. Install NVRTC again, or add that file's "
                "folder to LD_LIBRARY_PATH",
                name, nvrtc->path, VERSION_PARTS(nvrtc->version));
  char *const log = program ? fetch(program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog) : NULL;
  error_set(CUDA_SUCCESS, "%s did not compile (NVRTC %d.%d, result %d):", name, VERSION_PARTS(nvrtc->version), result);
  if (log) error_append(log);
  free(log);
  return CUPR_ERR_COMPILE;
}

static nvrtcResult compile(const toolchain *tools, nvrtcProgram program, const char *const *user_flags) {
  size_t count = 0;
  bool names_target = false;
  for (; user_flags && user_flags[count]; count++)
    names_target |= !strncmp(user_flags[count], "-arch", 5) || !strncmp(user_flags[count], "--gpu-architecture", 18);
  const char **const flags = calloc(count + OUR_FLAGS, sizeof(char *));
  if (!flags) return NVRTC_ERROR_OUT_OF_MEMORY;
  if (count) memcpy(flags, user_flags, count * sizeof(char *));
  char target[32];
  snprintf(target, sizeof target, "-arch=%s_%d", tools->target.cubin ? "sm" : "compute", tools->target.architecture);
  if (!names_target) flags[count++] = target;
  if ((flags[count] = compiler_no_cache_flag(&tools->nvrtc))) count++;
  const nvrtcResult result = tools->nvrtc.nvrtcCompileProgram(program, (int)count, flags);
  free(flags);
  return result;
}

static cupr_status load_output(cupr_device *device, const compiler *nvrtc, nvrtcProgram program, const char *name,
                               cupr_module **module) {
  char *const ptx = fetch(program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX);
  char *const cubin = fetch(program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN);
  const cupr_status status =
      ptx ? module_load(device, cubin ? cubin : ptx, ptx, name, module)
          : FAIL(CUPR_ERR_COMPILE,
                 "the compiler gave no PTX for %s. Leave out flags such as -dlto, which ask for another output", name);
  free(cubin);
  free(ptx);
  return status;
}

cupr_status cupr_module_compile(cupr_device *device, const char *source, const cupr_compile_options *options,
                                cupr_module **module) {
  NEED_OUTPUT(module);
  NEED(device);
  NEED(source);
  TAKE_OPTIONS(options);
  const char *const name = options->name ? options->name : "source.cu";
  CUPR_TRY(CHECK(device_barred(device), "cannot compile %s", name));
  const toolchain *tools;
  CUPR_TRY(find_toolchain(device, &tools));
  const compiler *const nvrtc = &tools->nvrtc;
  nvrtcProgram program = NULL;
  nvrtcResult result = nvrtc->nvrtcCreateProgram(&program, skip_byte_order_mark(source), name, 0, NULL, NULL);
  if (!result) result = compile(tools, program, options->flags);
  const cupr_status status =
      result ? fail_with_log(nvrtc, program, result, name) : load_output(device, nvrtc, program, name, module);
  if (program) nvrtc->nvrtcDestroyProgram(&program);
  return status;
}
