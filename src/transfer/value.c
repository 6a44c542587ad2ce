/* Waiting for and writing a word: by the stream itself where it can, else by a kernel. */
#include "stream/capture.h"
#include "transfer/builtin.h"
#include "transfer/transfer.h"

#include <cuprum/pointer.h>
#include <cuprum/value.h>
#include <inttypes.h>

SAME_NUMBER(CUPR_AT_LEAST, CU_STREAM_WAIT_VALUE_GEQ);
SAME_NUMBER(CUPR_EQUAL, CU_STREAM_WAIT_VALUE_EQ);
SAME_NUMBER(CUPR_ANY_BIT_SET, CU_STREAM_WAIT_VALUE_AND);
SAME_NUMBER(CUPR_ANY_BIT_CLEAR, CU_STREAM_WAIT_VALUE_NOR);

static cupr_status find_word(cupr_device *device, place *word, const value_work *job, size_t bytes) {
  if (bytes != sizeof(uint32_t) && bytes != sizeof(uint64_t)) return REFUSE("a word has 4 or 8 bytes, not %zu", bytes);
  /* A negative int arrives with its sign extended. */
  if (!job->wide && job->value > UINT32_MAX && job->value < (uint64_t)INT32_MIN)
    return REFUSE("%" PRIu64 " does not fit a word of 4 bytes", job->value);
  places_find(word, 1);
  CUPR_TRY(place_check_range(device, word, bytes, "the word"));
  if (word->address % bytes)
    return REFUSE("the word at %p is not aligned to its %zu bytes", (void *)word->address, bytes);
  if (word->kind == CUPR_MEMORY_PAGEABLE)
    return REFUSE("a stream can't wait for or write pageable memory. Use pinned memory");
  if (place_is_remote(word, device))
    return CHECK(place_open_remote(word, device), "the word is on GPU %d, and the stream on GPU %d",
                 word->device->ordinal, device->ordinal);
  if (word->block) return CUPR_OK;
  cupr_pointer_info info;
  CUPR_TRY(cupr_pointer_describe((void *)word->address, &info));
  word->address = (uintptr_t)info.on_device;
  return CUPR_OK;
}

/* Loading cuprum's kernels later could wait for this very wait. */
static cupr_status prepare_to_wait(cupr_stream *stream, bool capturing) {
  timeline *const line = stream->line;
  cupr_kernel *kernel;
  CUPR_TRY(builtin_kernel(stream->device, BUILTIN_VALUE, &kernel));
  if (capturing) {
    graphs_wait_for_values = true;
    return CUPR_OK;
  }
  const CUresult result = timeline_send_all(line);
  return CHECK(result ? result : timeline_fence_firmly(line), "cannot queue a wait for a word");
}

static cupr_status queue_by_kernel(cupr_stream *stream, value_work job) {
  cupr_kernel *kernel;
  CUPR_TRY(builtin_kernel(stream->device, BUILTIN_VALUE, &kernel));
  CUPR_TRY(CUPR_LAUNCH(stream, kernel, CUPR_GRID(1, 1), job.address, job.value, job.wide,
                       job.waits ? (int)job.comparison : -1));
  /* Whoever is signalled is out of a replay's sight, so it must not hold this back. */
  return CHECK(timeline_send((use){stream->line, stream->line->issued}), "cannot queue work on a word");
}

static cupr_status queue(cupr_stream *stream, value_work job, size_t bytes) {
  place word = {.address = job.address};
  job.wide = bytes == sizeof(uint64_t);
  CUPR_TRY(find_word(stream->device, &word, &job, bytes));
  job.address = word.address;
  const bool capturing = stream_capturing(stream);
  if (job.waits) CUPR_TRY(prepare_to_wait(stream, capturing));
  if (word.kind == CUPR_MEMORY_MANAGED || capturing || !gpu_has(stream->device->handle, CUPR_FEATURE_VALUES))
    CUPR_TRY(queue_by_kernel(stream, job));
  else
    CUPR_TRY(CHECK(submit(stream, &(work){WORK_VALUE, 1, &word.block, .value = job}, nullptr),
                   "cannot queue work on a word"));
  if (job.waits) stream->line->value_wait = stream->line->issued;
  return CUPR_OK;
}

cupr_status cupr_stream_wait_value(cupr_stream *stream, const volatile void *word, size_t word_bytes,
                                   cupr_comparison comparison, uint64_t value) {
  NEED_STREAM(stream);
  if ((unsigned)comparison > CUPR_ANY_BIT_CLEAR) return REFUSE("%d is not a cupr_comparison", (int)comparison);
  return queue(stream, (value_work){(uintptr_t)word, value, .waits = true, .comparison = comparison}, word_bytes);
}

cupr_status cupr_stream_write_value(cupr_stream *stream, volatile void *word, size_t word_bytes, uint64_t value) {
  NEED_STREAM(stream);
  return queue(stream, (value_work){.address = (uintptr_t)word, .value = value}, word_bytes);
}
