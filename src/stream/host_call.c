#include "stream/host_call.h"

#include "stream/stream.h"

typedef struct owned_data {
  retiring life;
  void (*release)(void *);
  void *data;
} owned_data;

static CUresult dispose(void *owner) {
  const owned_data owned = *(owned_data *)owner;
  free(owner);
  if (owned.release) owned.release(owned.data);
  return CUDA_SUCCESS;
}

CUresult host_call_build(cupr_device *device, void (*function)(void *), void *data, void (*release)(void *),
                         work_taker *take, void *taker) {
  if (!release) return take(taker, &(work){.kind = WORK_HOST_CALL, .host = {function, data}});
  retired_collect_prompt(device);
  owned_data *const owned = calloc(1, sizeof *owned);
  if (!owned) return RESULT_NO_HOST_MEMORY;
  retiring_init(&owned->life, device, dispose, true);
  resource *const touched[] = {&owned->life.resource};
  const CUresult result = take(taker, &(work){WORK_HOST_CALL, 1, touched, .host = {function, data}});
  if (!result) owned->release = release;
  owned->data = data;
  retiring_end(&owned->life);
  return result;
}

cupr_status cupr_stream_call_owning(cupr_stream *stream, void (*function)(void *), void *data,
                                    void (*release)(void *)) {
  NEED_STREAM(stream);
  NEED(function);
  return CHECK(host_call_build(stream->device, function, data, release, submit_to, stream), "cannot queue a host call");
}

cupr_status cupr_stream_call(cupr_stream *stream, void (*function)(void *), void *data) {
  return cupr_stream_call_owning(stream, function, data, nullptr);
}
