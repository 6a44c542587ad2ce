#include "memory/advice.h"
#include "stream/capture.h"

#include <cuprum/advice.h>

cupr_status cupr_memory_prefetch(cupr_stream *stream, const void *memory, size_t bytes, int where, bool *taken) {
  if (taken) *taken = false;
  NEED_STREAM(stream);
  if (!bytes) return CUPR_OK;
  advice_target target;
  CUPR_TRY(advice_check(memory, bytes, where, &target));
  if (!target.takes_advice || stream_capturing(stream)) return CUPR_OK;
  const work item = {WORK_PREFETCH, 1, &target.block, .prefetch = {(uintptr_t)memory, bytes, target.place}};
  CUPR_TRY(CHECK(submit(stream, &item, nullptr), "cannot prefetch %p", memory));
  if (taken) *taken = true;
  return CUPR_OK;
}
