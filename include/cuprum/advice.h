/* Where managed memory should live: the single operations behind cupr_memory_options' hints.
 *
 * They take managed memory, and pageable memory where the GPU can reach that; other kinds are CUPR_ERR_ARGUMENT. Advice
 * never changes a result, so where the platform can't take it (WSL, many Jetsons) it is skipped, and *taken is false.
 * `taken` may be NULL. Advice covers whole pages, so give it for blocks that have a hint or are dedicated: a cached
 * block shares its pages, and passes them on. */
#ifndef CUPRUM_ADVICE_H
#define CUPRUM_ADVICE_H

#include "error.h"

/** Places: a GPU's ordinal, or one of these. */
enum { CUPR_HOST = -1, CUPR_NOWHERE = -2 };

typedef enum cupr_advice {
  CUPR_ADVICE_READ_MOSTLY = 1, /* each reader gets a copy. This and its opposite ignore the place */
  CUPR_ADVICE_NOT_READ_MOSTLY,
  CUPR_ADVICE_PREFER, /* keep it at the place */
  CUPR_ADVICE_NO_PREFERENCE,
  CUPR_ADVICE_ACCESSED_BY, /* keep it mapped for the place, wherever it is */
  CUPR_ADVICE_NOT_ACCESSED_BY
} cupr_advice;

/** Takes effect at once. */
CUPR_CHECKED cupr_status cupr_memory_advise(const void *memory, size_t bytes, cupr_advice advice, int place,
                                            bool *taken);

/** Moves the pages in stream order. CUDA can't capture this, so in a capture it is skipped. */
CUPR_CHECKED cupr_status cupr_memory_prefetch(cupr_stream *stream, const void *memory, size_t bytes, int place,
                                              bool *taken);

/** What holds for every page of a range. */
typedef struct cupr_advice_info {
  bool read_mostly;
  int preferred, last_prefetch; /* places */
  bool accessed_by_host;
  uint64_t accessed_by_gpus; /* a bit for each ordinal */
  uint64_t reserved[4];
} cupr_advice_info;

/** Reads the advice back. CUDA tells it for managed memory only. */
CUPR_CHECKED cupr_status cupr_memory_advice(const void *memory, size_t bytes, cupr_advice_info *info);

#endif
