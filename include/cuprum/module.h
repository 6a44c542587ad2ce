/* Modules: compiled GPU code, and the kernels in it. The driver may wait for the GPU while it loads one. */
#ifndef CUPRUM_MODULE_H
#define CUPRUM_MODULE_H

#include "error.h"

typedef struct cupr_compile_options {
  const char *const *flags; /* NVRTC's, ending with NULL; the target is the GPU's unless a flag names one */
  const char *name;         /* of the source, in the compiler's messages; quoted includes are sought beside it */
  uint64_t reserved[8];
} cupr_compile_options;

/** Compiles CUDA C with NVRTC and loads it. CUPR_ERR_COMPILE has the compiler's log as its message;
 * CUPR_ERR_UNSUPPORTED means that no NVRTC fits this driver and GPU, and says how to get one. */
CUPR_CHECKED cupr_status cupr_module_compile(cupr_device *device, const char *source,
                                             const cupr_compile_options *options, cupr_module **module);

/** Loads PTX (with or without a final NUL), a cubin or a fatbin, of at most 2 GiB. The image stays the caller's.
 * A truncated or foreign image is CUPR_ERR_ARGUMENT; one for another GPU or a newer driver, CUPR_ERR_UNSUPPORTED. */
CUPR_CHECKED cupr_status cupr_module_load(cupr_device *device, const void *image, size_t bytes, cupr_module **module);

/** cupr_module_load of a file. CUPR_ERR_NOT_FOUND if it is missing, CUPR_ERR_IO if it can't be read. */
CUPR_CHECKED cupr_status cupr_module_load_file(cupr_device *device, const char *path, cupr_module **module);

/** Wraps another library's module, which must outlive the wrapper and its queued launches. */
CUPR_CHECKED cupr_status cupr_module_borrow(cupr_device *device, struct CUmod_st *handle, cupr_module **module);

/** The CUmodule, which stays the module's. */
CUPR_API struct CUmod_st *cupr_module_handle(const cupr_module *module);

/** A kernel, which belongs to its module. In source or PTX, a C++ kernel is also found by its plain name if that is
 * not overloaded. CUPR_ERR_NOT_FOUND lists the kernels that there are. */
CUPR_CHECKED cupr_status cupr_module_kernel(cupr_module *module, const char *name, cupr_kernel **kernel);

/** Accepts NULL and never waits: queued launches keep the code alive. */
CUPR_API void cupr_module_destroy(cupr_module *module);

/** Wraps a kernel that nvcc linked into the program, from cudaGetFuncBySymbol. It belongs to the device. */
CUPR_CHECKED cupr_status cupr_kernel_borrow(cupr_device *device, struct CUfunc_st *function, cupr_kernel **kernel);

/** The CUfunction, which stays the kernel's. */
CUPR_API struct CUfunc_st *cupr_kernel_handle(const cupr_kernel *kernel);

#endif
