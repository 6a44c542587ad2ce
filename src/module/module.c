/* Loading and unloading modules. */
#include "module/module.h"

#include "memory/cache.h"
#include "module/image.h"
#include "os/file.h"

#include <errno.h>
#include <string.h>

enum { LOG_BYTES = 4096 };

CUresult module_dispose(void *owner) {
  cupr_module *const module = owner;
  const CUresult result =
      module->handle && !module->borrowed ? ON_DEVICE(module->device, cu.cuModuleUnload(module->handle)) : CUDA_SUCCESS;
  kernels_free(module->kernels);
  signatures_free(module->signatures);
  free(module);
  return result;
}

static cupr_module *new_module(cupr_device *device) {
  cupr_module *const module = calloc(1, sizeof *module);
  if (!module) return NULL;
  module->device = device;
  retiring_init(&module->life, device, module_dispose, false);
  os_mutex_init(&module->lock);
  return module;
}

static CUresult load(const void *image, char log[LOG_BYTES], CUmodule *handle) {
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(uintptr_t)(LOG_BYTES - 1)};
  const CUresult result = cu.cuModuleLoadDataEx(handle, image, COUNT_OF(options), options, values);
  if (result) *handle = NULL;
  return result;
}

cupr_status module_load(cupr_device *device, const void *image, const char *ptx, const char *what,
                        cupr_module **module) {
  CUPR_TRY(CHECK(device_barred(device), "cannot load %s", what));
  retired_collect(device, false); /* loading makes the driver wait for the GPU anyway */
  char log[LOG_BYTES] = "";
  cupr_module *const made = new_module(device);
  CUresult result = made && (!ptx || signatures_parse(ptx, &made->signatures)) ? CUDA_SUCCESS : RESULT_NO_HOST_MEMORY;
  if (!result) result = WITH_ROOM(device, ON_DEVICE(device, load(image, log, &made->handle)));
  if (!result) {
    *module = made;
    return CUPR_OK;
  }
  if (made) module_dispose(made);
  const cupr_status status = CHECK(result, "cannot load %s on GPU %d (sm_%d%d)", what, device->ordinal,
                                   device->info.major, device->info.minor);
  if (*log) error_append(log);
  return status;
}

/* A NUL follows the bytes. */
static cupr_status check_and_load(cupr_device *device, const char *image, size_t bytes, const char *what,
                                  cupr_module **module) {
  const char *const start = skip_byte_order_mark(image);
  image_format format;
  const char *const fault = image_check(start, bytes - (size_t)(start - image), &format);
  if (fault) return REFUSE("cannot load %s: %s", what, fault);
  return module_load(device, start, format == IMAGE_PTX ? start : NULL, what, module);
}

cupr_status cupr_module_load(cupr_device *device, const void *image, size_t bytes, cupr_module **module) {
  NEED_OUTPUT(module);
  NEED(device);
  NEED(image);
  if (bytes > MAX_IMAGE_BYTES) return REFUSE("cannot load an image of %zu bytes: the limit is 2 GiB", bytes);
  char *const copy = malloc(bytes + 1); /* aligned, and ended, as the driver needs */
  if (!copy) return CHECK(RESULT_NO_HOST_MEMORY, "cannot load the image");
  memcpy(copy, image, bytes);
  copy[bytes] = '\0';
  const cupr_status status = check_and_load(device, copy, bytes, "the image", module);
  free(copy);
  return status;
}

cupr_status cupr_module_load_file(cupr_device *device, const char *path, cupr_module **module) {
  NEED_OUTPUT(module);
  NEED(device);
  NEED(path);
  char *image;
  size_t bytes;
  const int error = os_read_file(path, MAX_IMAGE_BYTES, &image, &bytes);
  if (error == EFBIG) return REFUSE("cannot load %s: it is past the limit of 2 GiB", path);
  if (error)
    return FAIL(error == ENOENT   ? CUPR_ERR_NOT_FOUND
                : error == ENOMEM ? CUPR_ERR_OUT_OF_MEMORY
                                  : CUPR_ERR_IO,
                "cannot read %s: %s. Check the path%s", path, os_error_text(error),
                path[0] == '/' ? "" : ", which is relative to the working directory");
  const cupr_status status = check_and_load(device, image, bytes, path, module);
  free(image);
  return status;
}

cupr_status cupr_module_borrow(cupr_device *device, struct CUmod_st *handle, cupr_module **module) {
  NEED_OUTPUT(module);
  NEED(device);
  NEED(handle);
  CUPR_TRY(CHECK(device_barred(device), "cannot borrow a module"));
  if (!(*module = new_module(device))) return CHECK(RESULT_NO_HOST_MEMORY, "cannot borrow a module");
  (*module)->handle = handle;
  (*module)->borrowed = true;
  return CUPR_OK;
}

struct CUmod_st *cupr_module_handle(const cupr_module *module) {
  return module ? module->handle : NULL;
}

void cupr_module_destroy(cupr_module *module) {
  if (module && !process_barred()) retiring_end(&module->life);
}
