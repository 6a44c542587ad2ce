/* What each CUresult means. */
#include "driver/driver.h"

#define MEANING(name, value, status, text) {#name, text, value, CUPR_##status},

static const result_meaning meanings[] = {
    {nullptr,
     "this process was forked after CUDA had started, and CUDA does not survive that. Fork before the first call, or "
     "exec in the child",
     RESULT_FORKED, CUPR_ERR_FORKED},
    {nullptr, "out of host memory", RESULT_NO_HOST_MEMORY, CUPR_ERR_OUT_OF_MEMORY},
    {nullptr,
     "it must follow work on a stream that other code is capturing. End that capture first, or sync the stream before "
     "it begins",
     RESULT_UNORDERED, CUPR_ERR_CAPTURE},
    {nullptr, "the driver is too old for it", RESULT_OLD_DRIVER, CUPR_ERR_UNSUPPORTED},
    {nullptr, "it would pass the limit that cupr_memory_set_limit has set", RESULT_PAST_LIMIT, CUPR_ERR_OUT_OF_MEMORY},
    DRIVER_RESULTS(MEANING)};

const result_meaning *result_meaning_of(CUresult result) {
  static const result_meaning other = {"CUresult", "the driver failed", 0, CUPR_ERR_DRIVER};
  for (size_t i = 0; i < sizeof meanings / sizeof *meanings; i++)
    if (meanings[i].code == result) return &meanings[i];
  return &other;
}
