/* One GPU reaching another's memory.
 *
 * Copies between GPUs need nothing from here: they turn peer access on where it exists, and go through the host where
 * it doesn't. So does a launch that is given another GPU's block, which is CUPR_ERR_UNSUPPORTED without peer access. */
#ifndef CUPRUM_PEER_H
#define CUPRUM_PEER_H

#include "error.h"

typedef struct cupr_peer_info {
  bool reachable;       /* kernels of the one can use the other's memory */
  bool enabled;         /* cuprum has turned that on */
  bool native_atomics;  /* over the link */
  int performance_rank; /* of the link; lower is faster */
  uint64_t reserved[4];
} cupr_peer_info;

/** How `device` reaches `peer`. Makes no context. A GPU reaches itself. */
CUPR_CHECKED cupr_status cupr_peer_describe(const cupr_device *device, const cupr_device *peer, cupr_peer_info *info);

/** Lets kernels of `device` use all of `peer`'s memory from now on, for pointers that cuprum can't see or did not
 * allocate. A driver pool's memory needs cupr_pool_enable_peer instead. */
CUPR_CHECKED cupr_status cupr_peer_enable(cupr_device *device, cupr_device *peer);

#endif
