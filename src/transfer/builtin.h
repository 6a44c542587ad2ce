/* The library's own kernels, from kernels.cu. */
#ifndef TRANSFER_BUILTIN_H
#define TRANSFER_BUILTIN_H

#include "module/module.h"

typedef enum builtin { BUILTIN_FILL, BUILTIN_PIECES, BUILTIN_POST, BUILTIN_VALUE, BUILTIN_COUNT } builtin;

/* As in kernels.cu; each launch checks the size. */
typedef struct fill_pattern {
  unsigned char bytes[256];
} fill_pattern;

typedef struct piece_entry {
  uintptr_t to, from;
  size_t bytes;
} piece_entry;

/* Loads them on a device's first need, which takes the driver's PTX compiler some tens of milliseconds. */
cupr_status builtin_kernel(cupr_device *device, builtin which, cupr_kernel **kernel);

/* For a use that is optional, and must not wait for the GPU. The kernel is NULL until they are loaded. */
void builtin_load_with_next_module(cupr_device *device);
cupr_kernel *builtin_if_loaded(const cupr_device *device, builtin which);

#endif
