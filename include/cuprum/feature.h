/* What this driver and GPU can do. Whatever is not listed here works on every driver from CUDA 9.0. */
#ifndef CUPRUM_FEATURE_H
#define CUPRUM_FEATURE_H

#include "error.h"

/** The numbers never change, and new ones come last. */
typedef enum cupr_feature {
  CUPR_FEATURE_MANAGED_ADVICE,
  CUPR_FEATURE_COOPERATIVE,
  CUPR_FEATURE_UUIDS,
  CUPR_FEATURE_POINTER_DEVICE,
  CUPR_FEATURE_HOST_FUNCTIONS,
  CUPR_FEATURE_GRAPHS,
  CUPR_FEATURE_CAPTURE,
  CUPR_FEATURE_GRAPH_UPDATES,
  CUPR_FEATURE_REPLAY,
  CUPR_FEATURE_GROWABLE,
  CUPR_FEATURE_MAPPED_CACHE,
  CUPR_FEATURE_COOPERATIVE_NODES,
  CUPR_FEATURE_EVENT_NODES,
  CUPR_FEATURE_GRAPH_UPLOAD,
  CUPR_FEATURE_POOLS,
  CUPR_FEATURE_POOL_STATISTICS,
  CUPR_FEATURE_CAPTURE_EDITS,
  CUPR_FEATURE_FOREIGN_GRAPHS,
  CUPR_FEATURE_DISABLING,
  CUPR_FEATURE_DMA_BUF,
  CUPR_FEATURE_VALUES,
  CUPR_FEATURE_LAUNCH_ATTRIBUTES,
  CUPR_FEATURE_CLUSTERS,
  CUPR_FEATURE_POOL_LIMITS,
  CUPR_FEATURE_EARLY_NODES,
  CUPR_FEATURE_CONDITIONALS,
  CUPR_FEATURE_LISTING,
  CUPR_FEATURE_PARAMETER_SIZES,
  CUPR_FEATURE_PCIE_MAPPING,
  CUPR_FEATURE_DRIVER_LOG
} cupr_feature;

/** "graphs", "dma_buf" and so on. NULL past the last, so a loop from 0 finds them all. Needs no driver. */
CUPR_API const char *cupr_feature_name(cupr_feature feature);

typedef enum cupr_support {
  CUPR_SUPPORT_NONE,     /* its calls are CUPR_ERR_UNSUPPORTED */
  CUPR_SUPPORT_FALLBACK, /* its calls work, in another way */
  CUPR_SUPPORT_NATIVE
} cupr_support;

/** The texts are constant. */
typedef struct cupr_feature_info {
  const char *what;
  int since;            /* the first driver that has it, as 1000 * major + 10 * minor */
  const char *gpu;      /* what it needs of the GPU or platform, or NULL */
  const char *fallback; /* what happens without it, or NULL if it is refused */
  cupr_support support;
  bool gpu_lacks; /* the driver has it, but this GPU does not */
  uint64_t reserved[4];
} cupr_feature_info;

/** Makes no context. A feature that this version of cuprum does not know is CUPR_ERR_ARGUMENT. */
CUPR_CHECKED cupr_status cupr_feature_describe(const cupr_device *device, cupr_feature feature,
                                               cupr_feature_info *info);

/** Whether the feature's calls work, natively or by a fallback. */
CUPR_API bool cupr_device_has(const cupr_device *device, cupr_feature feature);

#endif
