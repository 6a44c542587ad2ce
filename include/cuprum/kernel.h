/* Kernels: what each needs of the GPU, and its preferences. A kernel belongs to its module. */
#ifndef CUPRUM_KERNEL_H
#define CUPRUM_KERNEL_H

#include "launch.h"

/** Wraps a kernel that nvcc linked into the program, from cudaGetFuncBySymbol. It belongs to the device, so
 * its code must stay loaded from then on. For a module that will be unloaded, use cupr_module_borrow. */
CUPR_CHECKED cupr_status cupr_kernel_borrow(cupr_device *device, struct CUfunc_st *function, cupr_kernel **kernel);

/** The CUfunction, which stays the kernel's. */
CUPR_API struct CUfunc_st *cupr_kernel_handle(const cupr_kernel *kernel);

/** The names last as long as the kernel, or the image. */
typedef struct cupr_kernel_info {
  const char *name, *symbol; /* as the source has it, and mangled */
  int architecture;          /* of its machine code: 90 for sm_90 */
  unsigned registers;        /* for each thread */
  unsigned barriers;         /* 0 if it has none, or that is not known */
  unsigned max_threads;      /* in a block */
  unsigned exact_threads;    /* if it was compiled for blocks of one size; else 0 */
  size_t shared_bytes;       /* static, for each block */
  size_t local_bytes;        /* for each thread: its stack, with what registers spill */
  /* The rest is known only once it is loaded. */
  size_t constant_bytes;
  size_t max_dynamic_shared_bytes; /* that a launch may ask for */
  cupr_dim cluster;                /* from __cluster_dims__, or zeros */
  bool checked;                    /* its parameters are known, so its arguments are checked */
  unsigned parameters;
  uint64_t reserved[4];
} cupr_kernel_info;

/** What the kernel needs of the GPU, and whether its arguments are checked. */
CUPR_CHECKED cupr_status cupr_kernel_describe(const cupr_kernel *kernel, cupr_kernel_info *info);

/** Any attribute, by its CUfunction_attribute number. CUPR_ERR_UNSUPPORTED if this driver does not know it. */
CUPR_CHECKED cupr_status cupr_kernel_attribute(const cupr_kernel *kernel, int attribute, int *value);

/** A launch raises the limits on shared memory and cluster size by itself, so those two need no call. */
CUPR_CHECKED cupr_status cupr_kernel_set_attribute(cupr_kernel *kernel, int attribute, int value);

typedef enum cupr_cache_preference {
  CUPR_PREFER_NONE,
  CUPR_PREFER_SHARED,
  CUPR_PREFER_L1,
  CUPR_PREFER_EQUAL
} cupr_cache_preference;

/** How the kernel would like a multiprocessor's memory split between shared memory and the L1 cache. It is a hint. */
CUPR_CHECKED cupr_status cupr_kernel_prefer(cupr_kernel *kernel, cupr_cache_preference preference);

#endif
