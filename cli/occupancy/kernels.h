/* Finding what a file's kernels need, with no GPU. */
#ifndef CLI_OCCUPANCY_KERNELS_H
#define CLI_OCCUPANCY_KERNELS_H

#include "command.h"

typedef struct kernel_needs {
  cupr_kernel_info info;
  bool spills_known; /* a cubin does not tell them from the rest of the stack */
  size_t spill_store_bytes, spill_load_bytes;
} kernel_needs;

typedef struct kernel_list {
  cupr_image *image; /* holds the names */
  kernel_needs *kernels;
  size_t count;
} kernel_list;

/* `target` is called if the file must be compiled, and gives a name such as sm_90. `flags` ends with NULL, and has room
 * for one more. Exits on failure. */
kernel_list read_kernels(const char *path, const char *(*target)(void), const char **flags,
                         const char *const *name_expressions);

#endif
