/* The driver's own memory pools, for sharing one cache with code that uses cudaMallocAsync. cupr_alloc is faster.
 * They need CUDA 11.2, and a GPU that has them. */
#ifndef CUPRUM_POOL_H
#define CUPRUM_POOL_H

#include "error.h"

typedef struct cupr_pool_options {
  size_t keep_bytes; /* a sync gives back what it holds past this; 0 keeps all until a trim */
  size_t most_bytes; /* 0 for no limit. The driver rounds it up. Needs CUDA 12.2 */
  uint64_t reserved[4];
} cupr_pool_options;

/** A new pool, to be ended with cupr_pool_destroy. */
CUPR_CHECKED cupr_status cupr_pool_create(cupr_device *device, const cupr_pool_options *options, cupr_pool **pool);

/** Wraps another library's pool, which must outlive the wrapper and its blocks. NULL is the GPU's default pool,
 * cudaMallocAsync's. */
CUPR_CHECKED cupr_status cupr_pool_borrow(cupr_device *device, struct CUmemPoolHandle_st *handle, cupr_pool **pool);

/** The CUmemoryPool, which stays the pool's. */
CUPR_API struct CUmemPoolHandle_st *cupr_pool_handle(const cupr_pool *pool);

/** A device block in stream order, which is checked, tracked and freed as one from cupr_alloc is. */
CUPR_CHECKED cupr_status cupr_pool_alloc(cupr_stream *stream, cupr_pool *pool, size_t bytes, void **memory);

/** cupr_peer_enable for the pool's memory. CUPR_ERR_UNSUPPORTED if it has no peer access. */
CUPR_CHECKED cupr_status cupr_pool_enable_peer(cupr_pool *pool, cupr_device *peer);

/** Gives back idle memory past keep_bytes. A block is idle once a sync has followed its free. */
CUPR_CHECKED cupr_status cupr_pool_trim(cupr_pool *pool, size_t keep_bytes);

typedef struct cupr_pool_stats {
  size_t used_bytes, peak_used_bytes, held_bytes, peak_held_bytes;
  uint64_t reserved[4];
} cupr_pool_stats;

/** The driver's figures, other code's blocks included. Needs CUDA 11.3. */
CUPR_CHECKED cupr_status cupr_pool_statistics(const cupr_pool *pool, cupr_pool_stats *stats);

/** Accepts NULL and never waits. Its blocks stay valid until they are freed. */
CUPR_API void cupr_pool_destroy(cupr_pool *pool);

#endif
