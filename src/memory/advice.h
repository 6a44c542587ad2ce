/* Advice about where memory should live. */
#ifndef MEMORY_ADVICE_H
#define MEMORY_ADVICE_H

#include "memory/place.h"

/* Gives new memory the hint's advice, moves it, and waits. *skipped says that the platform takes no advice. */
CUresult advice_apply_hint(const backing *memory, cupr_memory_kind kind, cupr_memory_hint hint, bool *skipped);

/* What a piece of advice, or a prefetch, is about. */
typedef struct advice_target {
  cupr_device *device; /* whose context to use */
  CUdevice place;
  resource *block;
  bool takes_advice;
} advice_target;

cupr_status advice_check(const void *memory, size_t bytes, int where, advice_target *target);

#endif
