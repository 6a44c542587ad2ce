/* Loaded modules and their kernels. */
#ifndef SIM_MODULE_H
#define SIM_MODULE_H

#include "kernel.h"

struct CUfunc_st {
  CUmodule module;
  const sim_kernel *kernel;
  const char *name;
  int shared_limit, carveout, large_clusters;
};

struct CUmod_st {
  CUmodule next;
  CUcontext context;
  object code;
  size_t count;
  struct CUfunc_st functions[];
};

bool function_is_loaded(CUfunction function);
#define NEED_FUNCTION(function)                                                                                        \
  REQUIRE(function_is_loaded(function) && (function)->module->context == current_context(), CUDA_ERROR_INVALID_HANDLE)

static inline unsigned thread_limit(CUfunction function) {
  return function->kernel->max_threads ? function->kernel->max_threads : MAX_THREADS;
}
static inline unsigned largest_cluster(CUfunction function) { return function->large_clusters ? 16 : 8; }

/* With an index of the count, gives the size of them all. */
size_t parameter_offset(const sim_kernel *kernel, size_t index);
/* On one multiprocessor. */
unsigned resident_blocks(CUfunction function, unsigned block, size_t shared_bytes);
/* Writes the text where the options want errors. */
void write_jit_log(unsigned count, const CUjit_option *options, void *const *values, const char *text);

#define FOREIGN_IMAGE                                                                                                  \
  "The simulator runs only what it has compiled from source, with the host's C++ compiler. This image needs a GPU."

#endif
