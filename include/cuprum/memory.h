/* Memory: plain pointers, aligned to at least 256 bytes.
 *
 * The library sees which streams each block is used on, and never reuses a block under queued work, so a block may be
 * freed right after its last use is queued. Ordering a reader after a writer on another stream stays your job. */
#ifndef CUPRUM_MEMORY_H
#define CUPRUM_MEMORY_H

#include "error.h"

/** Numbered as perftest's --cuda_mem_type. */
typedef enum cupr_memory_kind {
  CUPR_MEMORY_DEVICE,
  CUPR_MEMORY_MANAGED,
  CUPR_MEMORY_PINNED,
  CUPR_MEMORY_REGISTERED,
  CUPR_MEMORY_PAGEABLE
} cupr_memory_kind;

/** Numbered as perftest's --cuda_mem_hints. */
typedef enum cupr_memory_hint {
  CUPR_HINT_NONE,
  CUPR_HINT_HOST,
  CUPR_HINT_DEVICE,
  CUPR_HINT_READ_MOSTLY
} cupr_memory_hint;

typedef struct cupr_memory_options {
  cupr_memory_kind kind;
  cupr_memory_hint hint;
  size_t alignment; /* a power of two, up to 1 GiB */
  uint64_t reserved[4];
} cupr_memory_options;

/** A block from the cache, in stream order, with undefined contents; zero bytes give NULL. Memory that the CPU can
 * touch is ready for it on return. The block may outlive its stream, and be freed on any stream. Waits only when
 * memory has run out, and is CUPR_ERR_OUT_OF_MEMORY only after the cache has been given back. */
CUPR_CHECKED cupr_status cupr_alloc(cupr_stream *stream, size_t bytes, const cupr_memory_options *options,
                                    void **memory);

/** cupr_alloc for count elements, refusing a size that overflows. `pointer` is the address of a pointer of any type. */
CUPR_CHECKED cupr_status cupr_alloc_array(cupr_stream *stream, size_t count, size_t element_bytes,
                                          const cupr_memory_options *options, void *pointer);

/* In C, the array makes a pointer to void an error, where sizeof alone would give 1. */
#ifdef __cplusplus
#define CUPR_ELEMENT_(pointer) **(pointer)
#else
#define CUPR_ELEMENT_(pointer) __typeof__(**(pointer))[1]
#endif

/** CUPR_ALLOC(stream, count, &typed_pointer): count elements of device memory. */
#define CUPR_ALLOC(stream, count, pointer)                                                                             \
  cupr_alloc_array((stream), (size_t)(count), sizeof(CUPR_ELEMENT_(pointer)), NULL, (pointer))

/** Retires a block of either sort once its queued uses, and all that this stream has queued, are done. Never waits.
 * NULL memory does nothing. Anything but the start of a live block is CUPR_ERR_ARGUMENT. */
CUPR_API cupr_status cupr_free(cupr_stream *stream, const void *memory);

/** Declares a use that the library can't see, such as a raw launch on another stream or a pointer inside a struct.
 * Call it before queuing that work: it covers all that the stream queues until the block is freed. Any address in the
 * block will do; memory that is not cuprum's is ignored. */
CUPR_CHECKED cupr_status cupr_memory_use(cupr_stream *stream, const void *memory);

/** A driver allocation of its own, ready on every stream: for long-lived data, RDMA and other processes. */
CUPR_CHECKED cupr_status cupr_alloc_dedicated(cupr_device *device, size_t bytes, const cupr_memory_options *options,
                                              void **memory);

/** Frees either sort without a stream. Like cudaFree, it is safe against all work queued on the device, other
 * libraries' too, and may wait for it. A dedicated block really goes back to the driver. */
CUPR_API cupr_status cupr_release(const void *memory);

/** Hands cached memory back to the driver, after waiting for the work that still uses it. */
CUPR_CHECKED cupr_status cupr_memory_trim(cupr_device *device);

typedef struct cupr_memory_stats {
  size_t used_bytes;           /* asked for, and not yet freed */
  size_t peak_bytes;           /* the most that used_bytes has been */
  size_t held_bytes;           /* taken from the driver */
  size_t cached_bytes;         /* held, and in no live block */
  size_t blocks;               /* live */
  uint64_t driver_allocations; /* how often the driver was asked for more */
  uint64_t reserved[8];
} cupr_memory_stats;

/** The allocator's figures for one kind of memory, dedicated blocks included. */
CUPR_CHECKED cupr_status cupr_memory_statistics(cupr_device *device, cupr_memory_kind kind, cupr_memory_stats *stats);

#endif
