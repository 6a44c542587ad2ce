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

/* NULL until then. */
cupr_kernel *builtin_if_loaded(const cupr_device *device, builtin which);

#endif
