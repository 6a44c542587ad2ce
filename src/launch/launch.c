#include "launch/launch.h"

#include "stream/stream.h"

cupr_status launch_build(const cupr_device *device, cupr_kernel *kernel, const cupr_launch_config *config,
                         const cupr_arg *args, size_t count, work_taker *take, void *taker) {
  if (!kernel || !config || (count && !args))
    return REFUSE("cannot launch: `%s` is NULL", !kernel ? "kernel" : !config ? "config" : "args");
  NEED_RESERVED_ZERO(config);
  if (kernel->module->device != device)
    return REFUSE("cannot launch %s on GPU %d: it was loaded on GPU %d", kernel->name, device->ordinal,
                  kernel->module->device->ordinal);
  CUPR_TRY(launch_check_count(kernel, count));
  work item = {.kind = WORK_LAUNCH, .launch = {.kernel = kernel, .count = (uint32_t)count}};
  LAUNCH_ROOM(room, count);
  CUPR_TRY(launch_shape(config, &item.launch));
  CUPR_TRY(launch_bind(args, &room, &item));
  return item.launch.grid[0] ? CHECK(take(taker, &item), "cannot launch %s", kernel->name) : CUPR_OK;
}

/* Its own function, so that it is inlined too. */
HOT_PATH static CUresult submit_launch(void *stream, const work *item) { return submit(stream, item, NULL); }

HOT_PATH cupr_status cupr_launch(cupr_stream *stream, cupr_kernel *kernel, const cupr_launch_config *config,
                                 const cupr_arg *args, size_t count) {
  NEED_STREAM(stream);
  return launch_build(stream->device, kernel, config, args, count, submit_launch, stream);
}
