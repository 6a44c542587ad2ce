/* Loaded modules, and their kernels. */
#ifndef MODULE_MODULE_H
#define MODULE_MODULE_H

#include "base/retired.h"
#include "module/signature.h"

#include <cuprum/module.h>

struct cupr_module {
  retiring life;
  cupr_device *device;
  CUmodule handle;
  bool borrowed;
  signature *signatures; /* NULL if there was no PTX */
  os_mutex lock;         /* guards the list of kernels */
  cupr_kernel *kernels;
};

/* Constant once made. */
struct cupr_kernel {
  cupr_kernel *next;
  cupr_module *module;
  CUfunction handle;
  uint64_t serial; /* never used again, as addresses and handles are */
  char *name;
  bool checked; /* its parameters are known */
  uint32_t count;
  parameter *parameters;
  unsigned max_threads; /* in a block */
  unsigned best_block;  /* for occupancy, with no dynamic shared memory */
  size_t max_shared_bytes;
};

/* Loads an image that has been checked. The PTX, if any, gives the kernels' parameters. `what` names the image. */
cupr_status module_load(cupr_device *device, const void *image, const char *ptx, const char *what,
                        cupr_module **module);

/* The name of a kernel that has been looked up, if its module is this resource. Else NULL. */
const char *kernel_name_in(resource *any, CUfunction handle);

CUresult module_dispose(void *owner);

void kernels_free(cupr_kernel *list);

/* The block size that CUPR_THREADS uses. */
CUresult kernel_best_block(const cupr_kernel *kernel, size_t shared_bytes, unsigned *threads);

#endif
