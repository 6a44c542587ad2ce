/* Launching kernels, with checked arguments. */
#ifndef CUPRUM_LAUNCH_H
#define CUPRUM_LAUNCH_H

#include "error.h"

/** y and z of 0 mean 1. */
typedef struct cupr_dim {
  unsigned x, y, z;
} cupr_dim;

/** Give threads, or grid and block. With neither, a launch does nothing. */
typedef struct cupr_launch_config {
  size_t threads;      /* at least this many, in blocks chosen for occupancy unless block is given */
  unsigned max_blocks; /* caps grid.x, for kernels that stride */
  cupr_dim grid, block;
  size_t shared_bytes; /* dynamic shared memory for each block, up to all that the GPU has for one */
  /* What the GPU or driver can't do of the rest is CUPR_ERR_UNSUPPORTED. */
  cupr_dim cluster; /* blocks in each; `threads` is rounded up to whole clusters. Needs sm_90 */
  int priority;     /* as a stream's, for this launch alone; 0 keeps the stream's. Needs CUDA 11.8, and no graph */
  bool cooperative; /* all blocks run at once, so that they can wait for each other */
  bool early;       /* may start while the kernel before it still runs, so it must call cudaGridDependencySynchronize
                       (of <cuda_device_runtime_api.h>) before it touches any memory. Needs sm_90 */
  uint64_t reserved[3];
} cupr_launch_config;

typedef enum cupr_arg_kind {
  CUPR_ARG_STRUCT, /* passed as it is; only its size is checked */
  CUPR_ARG_SIGNED,
  CUPR_ARG_UNSIGNED,
  CUPR_ARG_FLOAT,
  CUPR_ARG_POINTER
} cupr_arg_kind;

typedef struct cupr_arg {
  const void *value; /* where the argument is; for a pointer argument, the address of the pointer */
  uint32_t bytes;
  cupr_arg_kind kind;
} cupr_arg;

/** Queues a kernel: the function under CUPR_LAUNCH, for other languages and longer lists. The arguments are read
 * before it returns. An integer converts to an integer parameter of another size when its value fits.
 * CUPR_ERR_ARGUMENT, with nothing queued: a wrong number, size or kind of arguments; a pointer to freed memory or to
 * host memory that the GPU can't reach; a grid, block or shared memory past the kernel's or the GPU's limit. */
CUPR_CHECKED cupr_status cupr_launch(cupr_stream *stream, cupr_kernel *kernel, const cupr_launch_config *config,
                                     const cupr_arg *args, size_t count);

/** CUPR_THREADS(n): at least n threads. The kernel checks its index against n. */
#define CUPR_THREADS(n) cupr_config_threads_((size_t)(n))

/** CUPR_GRID(blocks, threads): a one-dimensional grid, with this many threads in each block. */
#define CUPR_GRID(blocks, threads) cupr_config_grid_((uint64_t)(blocks), (uint64_t)(threads))

/** CUPR_CONFIG(.grid = {8, 8, 1}, .block = {16, 16, 1}): any other config, as a struct's initialiser. So in C++ the
 * fields go in their order, and sizes must be unsigned; and Clang's -Wextra wants all three of a cupr_dim. */
#define CUPR_CONFIG(...) CUPR_CONFIG_(__VA_ARGS__)

/** CUPR_LAUNCH(stream, kernel, config, ...): yields a cupr_status. Takes 0 to 32 arguments by value, literals and
 * structs too, and evaluates each once. In C, put brackets around a compound literal that holds a comma. */
#ifdef __cplusplus
#define CUPR_LAUNCH(stream, kernel, ...) ::cupr_detail::bind(__VA_ARGS__).launch(stream, kernel)
#else
#define CUPR_LAUNCH(stream, kernel, ...) cupr_launch((stream), (kernel), CUPR_CONFIG_AND_ARGS_(__VA_ARGS__))
#endif

#include "launch_macros.h"

#endif
