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
  CUPR_MEMORY_MANAGED,    /* migrates between the GPU and the host */
  CUPR_MEMORY_PINNED,     /* host memory that is mapped for every GPU: kernels take its own address */
  CUPR_MEMORY_REGISTERED, /* the same, always made by registering ordinary pages */
  CUPR_MEMORY_PAGEABLE    /* ordinary host memory */
} cupr_memory_kind;

/** For managed and pageable memory. Numbered as perftest's --cuda_mem_hints, with the same effects. A hint that the
 * platform can't honour is skipped, which cupr_pointer_describe tells. */
typedef enum cupr_memory_hint {
  CUPR_HINT_NONE,
  CUPR_HINT_HOST,       /* mapped for both sides, preferred on the host, and moved there */
  CUPR_HINT_DEVICE,     /* the same, on the GPU */
  CUPR_HINT_READ_MOSTLY /* each reader gets a copy, the GPU at once */
} cupr_memory_hint;

/** A block that has a hint, or is write-combined or shareable, is a driver allocation of its own, and is not cached. */
typedef struct cupr_memory_options {
  cupr_memory_kind kind;
  cupr_memory_hint hint;
  size_t alignment;    /* a power of two, up to 1 GiB */
  bool write_combined; /* for pinned memory that the CPU only writes: reading it is very slow */
  bool shareable;      /* for device memory that other processes or devices will see: whole 2 MiB pages, zeroed */
  uint64_t reserved[4];
} cupr_memory_options;

/** A block from the cache, in stream order, with undefined contents; zero bytes give NULL. Memory that the CPU can
 * touch is ready for it on return. The block may outlive its stream, and be freed on any stream. A cached block
 * waits only when memory has run out. It is CUPR_ERR_OUT_OF_MEMORY only after the cache has been given back. */
CUPR_CHECKED cupr_status cupr_alloc(cupr_stream *stream, size_t bytes, const cupr_memory_options *options,
                                    void **memory);

/** cupr_alloc for count elements, refusing a size that overflows. `pointer` is the address of a pointer of any type. */
CUPR_CHECKED cupr_status cupr_alloc_array(cupr_stream *stream, size_t count, size_t element_bytes,
                                          const cupr_memory_options *options, void *pointer);

/* In C, the array makes a pointer to void an error, where sizeof alone would give 1. */
#ifdef __cplusplus
#define CUPR_ELEMENT_(pointer) **(pointer)
#else
#define CUPR_ELEMENT_(pointer) __typeof__ (**(pointer))[1]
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

/** A dedicated block of device memory whose size can change, up to most_bytes, while its address stays. Only addresses
 * are set aside for the rest, so most_bytes may exceed the GPU. Even zero bytes give an address. Needs CUDA 10.2. */
CUPR_CHECKED cupr_status cupr_alloc_growable(cupr_device *device, size_t bytes, size_t most_bytes, void **memory);
/** Changes its size, and keeps its contents. Growing never waits, and is ready on every stream; queued work may go on
 * using the block. Shrinking waits as cupr_release does, and is refused while a graph, texture or tensor holds it. */
CUPR_CHECKED cupr_status cupr_memory_resize(void *memory, size_t bytes);

/** Frees either sort without a stream. Like cudaFree, it is safe against all work queued on the device, other
 * libraries' too, and may wait for it. A dedicated block really goes back to the driver. */
CUPR_API cupr_status cupr_release(const void *memory);

/** Hands cached memory back to the driver, after waiting for the work that still uses it. */
CUPR_CHECKED cupr_status cupr_memory_trim(cupr_device *device);

/** Pins memory that you already have, for every GPU, so that copies of it are asynchronous and kernels can reach it. */
CUPR_CHECKED cupr_status cupr_memory_register(cupr_device *device, void *memory, size_t bytes);

/** Undoes that, after waiting for all work on the GPUs. The memory must not be freed before. */
CUPR_API cupr_status cupr_memory_unregister(void *memory);

/** The most that cuprum may hold of one kind, cached memory included, which comes in steps of 2 MiB; 0 for no limit.
 * Past it, allocation acts as it does when memory has run out. Live blocks stay, whatever the limit. */
CUPR_CHECKED cupr_status cupr_memory_set_limit(cupr_device *device, cupr_memory_kind kind, size_t bytes);

typedef struct cupr_memory_stats {
  size_t used_bytes;           /* asked for, and not yet freed */
  size_t peak_bytes;           /* the most that used_bytes has been */
  size_t held_bytes;           /* taken from the driver */
  size_t cached_bytes;         /* held, and in no live block */
  size_t blocks;               /* live */
  uint64_t driver_allocations; /* how often the driver was asked for more */
  size_t limit_bytes;
  uint64_t reserved[7];
} cupr_memory_stats;

/** The allocator's figures for one kind of memory, dedicated blocks included. */
CUPR_CHECKED cupr_status cupr_memory_statistics(cupr_device *device, cupr_memory_kind kind, cupr_memory_stats *stats);

#endif
