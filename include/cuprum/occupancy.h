/* Occupancy: how many blocks of a kernel a multiprocessor runs at once, and what stops it from running more. */
#ifndef CUPRUM_OCCUPANCY_H
#define CUPRUM_OCCUPANCY_H

#include "kernel.h"

typedef struct cupr_occupancy_options {
  size_t shared_bytes;                              /* dynamic, for each block */
  size_t (*shared_for)(unsigned block, void *data); /* instead, where that depends on the block's threads */
  void *data;
  unsigned block_limit;     /* the most threads in a best block */
  bool no_caching_override; /* CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE */
  uint64_t reserved[4];
} cupr_occupancy_options;

/** Where several allow equally few blocks, the limit is the first of them. */
typedef enum cupr_limit {
  CUPR_LIMIT_WARPS,
  CUPR_LIMIT_BLOCKS,
  CUPR_LIMIT_REGISTERS,
  CUPR_LIMIT_SHARED_MEMORY,
  CUPR_LIMIT_BARRIERS,
  CUPR_LIMIT_OTHER /* one that the model lacks, or a GPU that it does not know */
} cupr_limit;

/** "registers", "shared_memory" and so on. Never NULL. */
CUPR_API const char *cupr_limit_name(cupr_limit limit);

typedef struct cupr_occupancy {
  unsigned block;                     /* threads in each */
  size_t shared_bytes;                /* dynamic, for each */
  unsigned blocks_per_multiprocessor; /* 0 if it can't be launched so */
  unsigned grid;   /* the smallest that fills the GPU, and the largest that can be cooperative; 0 from the model */
  double fraction; /* of a multiprocessor's warps that are in use */
  cupr_limit limited_by;
  unsigned allowed_by[CUPR_LIMIT_OTHER]; /* the blocks that each limit alone allows; UINT32_MAX if it sets none */
  uint64_t reserved[4];
} cupr_occupancy;

/** With blocks of this many threads. */
CUPR_CHECKED cupr_status cupr_kernel_occupancy(cupr_kernel *kernel, unsigned block,
                                               const cupr_occupancy_options *options, cupr_occupancy *occupancy);

/** With the largest block that gives the most threads. CUPR_ERR_ARGUMENT if no block can be launched. */
CUPR_CHECKED cupr_status cupr_kernel_best_block(cupr_kernel *kernel, const cupr_occupancy_options *options,
                                                cupr_occupancy *occupancy);

/** The most dynamic shared memory with which this many blocks still fit a multiprocessor. The driver's own figure
 * leaves out what it reserves for each block. CUPR_ERR_ARGUMENT if they do not fit even with none. */
CUPR_CHECKED cupr_status cupr_kernel_available_shared(cupr_kernel *kernel, unsigned block,
                                                      unsigned blocks_per_multiprocessor,
                                                      const cupr_occupancy_options *options, size_t *bytes);

typedef struct cupr_cluster_occupancy {
  unsigned largest; /* blocks in a cluster; only up to 8 is sure to work on every GPU that has clusters */
  unsigned
      active; /* on the whole GPU: clusters of the given size, or else of the kernel's own, or else of the largest */
  uint64_t reserved[4];
} cupr_cluster_occupancy;

/** Needs CUDA 11.8, and a GPU with clusters. `cluster` counts blocks, and may be 0. */
CUPR_CHECKED cupr_status cupr_kernel_clusters(cupr_kernel *kernel, unsigned block, unsigned cluster,
                                              const cupr_occupancy_options *options, cupr_cluster_occupancy *clusters);

/** The first two by cuprum's own model, with no GPU or driver. They read the architecture, registers, barriers,
 * max_threads (0 for no bound), exact_threads and shared_bytes of `kernel`. CUPR_ERR_UNSUPPORTED lists the
 * architectures that are known. */
CUPR_CHECKED cupr_status cupr_model_occupancy(const cupr_kernel_info *kernel, unsigned block,
                                              const cupr_occupancy_options *options, cupr_occupancy *occupancy);
CUPR_CHECKED cupr_status cupr_model_best_block(const cupr_kernel_info *kernel, const cupr_occupancy_options *options,
                                               cupr_occupancy *occupancy);

#endif
