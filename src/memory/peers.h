/* Which GPUs can reach each other's memory. No lock may be held. */
#ifndef MEMORY_PEERS_H
#define MEMORY_PEERS_H

#include "base/retired.h"

/* A driver's pool, which has a list of readers of its own. Its blocks keep it. */
struct cupr_pool {
  retiring life;
  cupr_device *device;
  CUmemoryPool handle;
  bool borrowed;
  size_t most_bytes;
  _Atomic uint64_t reached_by;
};

/* Lets the reader's kernels and copies reach all of the owner's memory, present and future, but for driver pools'. */
CUresult peer_open(cupr_device *reader, cupr_device *owner);
CUresult peer_open_pool(const cupr_device *reader, cupr_pool *from);
/* Both ways, where that can be had. A copy is right either way. */
void peers_connect(cupr_device *one, cupr_device *other);

#endif
