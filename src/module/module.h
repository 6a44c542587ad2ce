/* Loaded modules, and their kernels. */
#ifndef MODULE_MODULE_H
#define MODULE_MODULE_H

#include "base/buffer.h"
#include "base/retired.h"
#include "module/signature.h"

#include <cuprum/module.h>

struct cupr_module {
  retiring life;
  cupr_device *device;
  CUmodule handle;
  bool borrowed;
  buffer names;  /* as an image's */
  os_mutex lock; /* guards the rest */
  bool listed;   /* the signatures are of all its kernels */
  signature *signatures;
  cupr_kernel *kernels;
  struct variable *variables;
};

/* Constant once made, but for what is atomic. */
struct cupr_kernel {
  cupr_module *module;
  CUfunction handle;
  uint64_t serial; /* never used again, as addresses and handles are */
  const char *name;
  bool checked; /* its parameters are known */
  uint32_t count;
  const parameter *parameters;
  unsigned max_threads;        /* in a block */
  unsigned plain_threads;      /* the same, or 0 if its launches need more than a grid and a block */
  _Atomic unsigned best_block; /* for occupancy, with no dynamic shared memory */
  unsigned cluster_blocks;     /* that it was compiled for, or 0 */
  bool needs_cluster;
  size_t max_shared_bytes;      /* dynamic */
  atomic_size_t allowed_shared; /* what the driver is known to allow now */
  atomic_int carveout;
  label label;
  cupr_kernel_info info;
  signature *own; /* holds its names and parameters */
  cupr_kernel *next;
};

/* The name of a kernel that has been looked up, if its module is this resource. Else NULL. */
const char *kernel_name_in(resource *any, CUfunction handle);
CUresult module_dispose(void *owner);
void kernels_free(cupr_kernel *list);
/* Frees the blocks that stand for its variables. Each holds the module until its own work is over. */
void variables_end(cupr_module *module);

/* The context is current for these. The first needs the module's lock too. `declared` may be NULL. */
CUresult kernel_find_or_add(cupr_module *module, CUfunction handle, const char *symbol, const signature *declared,
                            cupr_kernel **kernel);
/* The block size that CUPR_THREADS uses. */
CUresult kernel_choose_block(cupr_kernel *kernel, size_t shared_bytes, unsigned *threads);
/* For up to max_shared_bytes. */
CUresult kernel_allow_shared(cupr_kernel *kernel, size_t bytes);
/* Also allows clusters past the size that every GPU takes. */
CUresult kernel_largest_cluster(cupr_kernel *kernel, unsigned block, size_t shared, unsigned *largest);

#endif
