/* Modules: GPU code that is loaded on one GPU, with its kernels and variables. The driver may wait for the GPU while it
 * loads one. Each is ended with cupr_module_destroy. */
#ifndef CUPRUM_MODULE_H
#define CUPRUM_MODULE_H

#include "compile.h"

/** An image for another GPU or a newer driver is CUPR_ERR_UNSUPPORTED. The image stays the caller's. */
CUPR_CHECKED cupr_status cupr_module_load_image(cupr_device *device, const cupr_image *image, cupr_module **module);

/** These four are cupr_compile, cupr_compile_file, cupr_image_read and cupr_image_read_file, and then that. */
CUPR_CHECKED cupr_status cupr_module_compile(cupr_device *device, const char *source,
                                             const cupr_compile_options *options, cupr_module **module);
CUPR_CHECKED cupr_status cupr_module_compile_file(cupr_device *device, const char *path,
                                                  const cupr_compile_options *options, cupr_module **module);
CUPR_CHECKED cupr_status cupr_module_load(cupr_device *device, const void *image, size_t bytes, cupr_module **module);
CUPR_CHECKED cupr_status cupr_module_load_file(cupr_device *device, const char *path, cupr_module **module);

/** Links images that were built as relocatable, and loads the result. CUPR_ERR_COMPILE has the linker's log. */
CUPR_CHECKED cupr_status cupr_module_link(cupr_device *device, cupr_image *const *images, size_t count,
                                          cupr_module **module);

/** Wraps another library's module, which must outlive the wrapper and its queued launches. */
CUPR_CHECKED cupr_status cupr_module_borrow(cupr_device *device, struct CUmod_st *handle, cupr_module **module);

/** The CUmodule, which stays the module's. */
CUPR_API struct CUmod_st *cupr_module_handle(const cupr_module *module);

/** A kernel, by its symbol, by one of the module's name expressions, or by its name ("k", "ns::k") if that is not
 * overloaded; a fatbin's plain names need CUDA 12.4. CUPR_ERR_NOT_FOUND lists the kernels that there are. */
CUPR_CHECKED cupr_status cupr_module_kernel(cupr_module *module, const char *name, cupr_kernel **kernel);

/** Fills in up to `capacity` kernels, and sets *count to how many there are in all. For a fatbin or a borrowed module
 * it needs CUDA 12.4. */
CUPR_CHECKED cupr_status cupr_module_kernels(cupr_module *module, cupr_kernel **kernels, size_t capacity,
                                             size_t *count);

/** A __device__, __constant__ or __managed__ variable, by its symbol or a name expression. Copies, fills and launches
 * check its bounds, and keep the module alive for their work. `bytes` may be NULL. */
CUPR_CHECKED cupr_status cupr_module_variable(cupr_module *module, const char *name, void **address, size_t *bytes);

/** Accepts NULL and never waits: queued work and graphs keep the code and its variables alive. */
CUPR_API void cupr_module_destroy(cupr_module *module);

#endif
