/* The checks of copies and fills, which graph nodes share. */
#ifndef TRANSFER_TRANSFER_H
#define TRANSFER_TRANSFER_H

#include "memory/place.h"
#include "stream/work.h"

static inline bool copy_crosses_gpus(const place *to, const place *from) {
  return to->block && to->kind == CUPR_MEMORY_DEVICE && place_is_remote(from, to->device);
}

/* Asking the system whether pageable memory is there takes 2 us. */
static inline bool copy_worth_probing(const place *to, const place *from, size_t bytes) {
  return bytes >= 16 * MIB || (on_host(to) && on_host(from));
}

/* For two ends that places_find has seen, and at least one byte. */
cupr_status copy_check(cupr_device *device, place *to, place *from, size_t bytes);

/* For ends that are not pageable. */
CUresult copy_build(const place *to, const place *from, size_t bytes, work_taker *take, void *taker);

typedef struct checked_fill {
  place target;
  size_t bytes, period; /* the pattern repeats after `period` bytes */
  const unsigned char *pattern;
  bool by_kernel; /* even if a memset would do */
} checked_fill;

static inline bool fits_memset(uintptr_t to, size_t period) {
  return (period == 1 || period == 2 || period == 4) && to % period == 0;
}

/* Nothing but `bytes` is set if that is 0. */
cupr_status fill_check(cupr_device *device, void *to, const void *pattern, size_t pattern_bytes, size_t count,
                       checked_fill *fill);

/* For a target that is not pageable. Refuses a fill that is more than one piece of work. */
cupr_status fill_build(cupr_device *device, const checked_fill *fill, work_taker *take, void *taker);

cupr_status refuse_pageable_in_graph(cupr_status status);

#endif
