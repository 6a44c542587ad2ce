/* What an address is: cuprum's or another library's, and anywhere in its block. */
#ifndef CUPRUM_POINTER_H
#define CUPRUM_POINTER_H

#include "memory.h"

typedef struct cupr_pointer_info {
  cupr_memory_kind kind;    /* memory that other code has registered reads as pinned: CUDA does not tell them apart */
  cupr_device *device;      /* NULL for pageable memory that is not cuprum's */
  struct CUctx_st *context; /* the device's primary one, for memory that has none of its own, such as a driver pool's */
  void *base;               /* of the block; NULL, with no bytes, if that is not known */
  size_t bytes;
  void *on_host, *on_device; /* the same byte as the CPU and as kernels address it; NULL where they can't */
  bool ours;                 /* a live block from cupr_alloc or cupr_alloc_dedicated */
  bool hint_skipped;         /* the platform could not honour its hint */
  cupr_memory_hint hint;
  uint64_t reserved[4];
} cupr_pointer_info;

/** Plain host memory, and NULL, are of the pageable kind. A block that cuprum knows to be freed is CUPR_ERR_ARGUMENT.
 */
CUPR_CHECKED cupr_status cupr_pointer_describe(const void *pointer, cupr_pointer_info *info);

/** One field of that each, so they are NULL, with no error, for plain host memory. They work on every driver. */
CUPR_CHECKED cupr_status cupr_device_of(const void *pointer, cupr_device **device);
CUPR_CHECKED cupr_status cupr_context_of(const void *pointer, struct CUctx_st **context);

/** The GPU's live blocks of every kind, by rising address: for finding leaks. Fills in up to `capacity` entries, and
 * sets *count to how many there are in all. */
CUPR_CHECKED cupr_status cupr_memory_list(cupr_device *device, cupr_pointer_info *blocks, size_t capacity,
                                          size_t *count);

#endif
