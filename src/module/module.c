/* Linking, loading and unloading modules. */
#include "module/module.h"

#include "memory/cache.h"
#include "module/image.h"

enum { LOG_BYTES = 4096 };

CUresult module_dispose(void *owner) {
  cupr_module *const module = owner;
  const CUresult result =
      module->handle && !module->borrowed ? ON_DEVICE(module->device, cu.cuModuleUnload(module->handle)) : CUDA_SUCCESS;
  kernels_free(module->kernels);
  signatures_free(module->signatures);
  free(module->names.bytes);
  free(module);
  return result;
}

/* It knows what the images know. NULL without memory. */
static cupr_module *new_module(cupr_device *device, const cupr_image *const *images, size_t count) {
  cupr_module *const module = calloc(1, sizeof *module);
  if (!module) return nullptr;
  module->device = device;
  module->listed = count;
  retiring_init(&module->life, device, module_dispose, false);
  os_mutex_init(&module->lock);
  for (const cupr_image *const *each = images; each < images + count; each++) {
    module->listed &= (*each)->info.format != CUPR_IMAGE_FATBIN &&
                      ((*each)->info.ptx || (*each)->kernels || (*each)->info.format == CUPR_IMAGE_LIBRARY);
    buffer_add(&module->names, (*each)->names.at, (size_t)((*each)->names.end - (*each)->names.at));
    if (module->names.failed || !image_add_signatures(*each, &module->signatures))
      return module_dispose(module), nullptr;
  }
  return module;
}

/* The driver writes to `values` too. */
typedef struct error_log {
  CUjit_option options[2];
  void *values[2];
  char text[LOG_BYTES];
} error_log;

static error_log *start_log(error_log *log) {
  *log = (error_log){{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
                     {log->text, (void *)(uintptr_t)(LOG_BYTES - 1)},
                     ""};
  return log;
}

static CUresult load(const void *code, error_log *log, CUmodule *handle) {
  const CUresult result = cu.cuModuleLoadDataEx(handle, code, COUNT_OF(log->options), log->options, log->values);
  if (result) *handle = nullptr;
  return result;
}

static CUresult link_and_load(const cupr_image *const *images, size_t count, error_log *log, CUmodule *handle) {
  static const CUjitInputType types[] = {CU_JIT_INPUT_PTX, CU_JIT_INPUT_CUBIN, CU_JIT_INPUT_FATBINARY,
                                         CU_JIT_INPUT_LIBRARY};
  CUlinkState linker;
  void *cubin;
  size_t bytes;
  CUresult result = cu.cuLinkCreate_v2(COUNT_OF(log->options), log->options, log->values, &linker);
  if (result) return result;
  for (const cupr_image *const *each = images; each < images + count && !result; each++) {
    const cupr_image_info *const info = &(*each)->info;
    result = cu.cuLinkAddData_v2(linker, types[info->format], (*each)->code,
                                 info->bytes + (info->format == CUPR_IMAGE_PTX), (*each)->what, 0, nullptr, nullptr);
  }
  if (!result) result = cu.cuLinkComplete(linker, &cubin, &bytes);
  if (!result) result = load(cubin, log, handle);
  cu.cuLinkDestroy(linker);
  return result;
}

static cupr_status make_module(cupr_device *device, const cupr_image *const *images, size_t count, bool links,
                               cupr_module **module) {
  const char *const verb = links ? "link" : "load", *const others = count > 1 ? " with the other images" : "";
  CUPR_TRY(CHECK(device_barred(device), "cannot %s %s", verb, images[0]->what));
  retired_collect(device, false); /* loading makes the driver wait for the GPU anyway */
  error_log log = {.text = ""};
  cupr_module *const made = new_module(device, images, count);
  const CUresult result =
      !made ? RESULT_NO_HOST_MEMORY
            : WITH_ROOM(device, ON_DEVICE(device, links ? link_and_load(images, count, start_log(&log), &made->handle)
                                                        : load(images[0]->code, start_log(&log), &made->handle)));
  if (!result) {
    void (*const also)(cupr_device *) = atomic_exchange(&device->after_load, nullptr);
    if (also) also(device);
    return *module = made, CUPR_OK;
  }
  if (made) module_dispose(made);
  cupr_status status = CHECK(result, "cannot %s %s%s on GPU %d (sm_%d)", verb, images[0]->what, others, device->ordinal,
                             device_architecture(device));
  /* The linker's codes say nothing, but its log does. */
  if (links && *log.text && status != CUPR_ERR_UNSUPPORTED)
    status = FAIL(CUPR_ERR_COMPILE, "cannot link %s%s, which must all be relocatable:", images[0]->what, others);
  if (*log.text) error_append(log.text);
  return status;
}

cupr_status cupr_module_load_image(cupr_device *device, const cupr_image *image, cupr_module **module) {
  NEED_OUTPUT(module);
  NEED(device);
  NEED(image);
  if (image->info.format == CUPR_IMAGE_LIBRARY)
    return REFUSE("cannot load %s: it is a library, which cupr_module_link takes", image->what);
  return make_module(device, &image, 1, false, module);
}

cupr_status cupr_module_link(cupr_device *device, cupr_image *const *images, size_t count, cupr_module **module) {
  NEED_OUTPUT(module);
  NEED(device);
  NEED(images);
  for (size_t i = 0; i < count; i++) NEED(images[i]);
  return count ? make_module(device, (const cupr_image *const *)images, count, true, module)
               : REFUSE("cannot link no images");
}

/* Returns from a public call, with the module of an image that the expression makes in `made`. */
#define LOAD_FROM(make_image)                                                                                          \
  NEED_OUTPUT(module);                                                                                                 \
  NEED(device);                                                                                                        \
  cupr_image *made;                                                                                                    \
  CUPR_TRY(make_image);                                                                                                \
  const cupr_status status = cupr_module_load_image(device, made, module);                                             \
  cupr_image_destroy(made);                                                                                            \
  return status

cupr_status cupr_module_compile(cupr_device *device, const char *source, const cupr_compile_options *options,
                                cupr_module **module) {
  LOAD_FROM(cupr_compile(device, source, options, &made));
}

cupr_status cupr_module_compile_file(cupr_device *device, const char *path, const cupr_compile_options *options,
                                     cupr_module **module) {
  LOAD_FROM(cupr_compile_file(device, path, options, &made));
}

cupr_status cupr_module_load(cupr_device *device, const void *image, size_t bytes, cupr_module **module) {
  LOAD_FROM(cupr_image_read(image, bytes, &made));
}

cupr_status cupr_module_load_file(cupr_device *device, const char *path, cupr_module **module) {
  LOAD_FROM(cupr_image_read_file(path, &made));
}

cupr_status cupr_module_borrow(cupr_device *device, struct CUmod_st *handle, cupr_module **module) {
  NEED_OUTPUT(module);
  NEED(device);
  NEED(handle);
  CUPR_TRY(CHECK(device_barred(device), "cannot borrow a module"));
  if (!(*module = new_module(device, &(const cupr_image *){nullptr}, 0)))
    return CHECK(RESULT_NO_HOST_MEMORY, "cannot borrow a module");
  (*module)->handle = handle;
  (*module)->borrowed = true;
  return CUPR_OK;
}

struct CUmod_st *cupr_module_handle(const cupr_module *module) { return module ? module->handle : nullptr; }

void cupr_module_destroy(cupr_module *module) {
  if (!module || process_barred()) return;
  variables_end(module);
  retiring_end(&module->life);
}
