#include "launch/launch.h"

#include "stream/capture.h"

/* With no `take`, the taker is a stream: a direct call can be inlined. */
static cupr_status build(const cupr_device *device, cupr_kernel *kernel, const cupr_launch_config *config,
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
  launch_extras extras;
  CUPR_TRY(launch_shape(config, &item.launch, &extras));
  if (item.launch.extras && (take || stream_capturing(taker))) CUPR_TRY(launch_check_graph(&item.launch, !take));
  CUPR_TRY(launch_bind(args, &room, &item));
  return item.launch.grid[0]
             ? CHECK(take ? take(taker, &item) : submit(taker, &item, nullptr), "cannot launch %s", kernel->name)
             : CUPR_OK;
}

cupr_status launch_build(const cupr_device *device, cupr_kernel *kernel, const cupr_launch_config *config,
                         const cupr_arg *args, size_t count, work_taker *take, void *taker) {
  return build(device, kernel, config, args, count, take, taker);
}

HOT_PATH cupr_status cupr_launch(cupr_stream *stream, cupr_kernel *kernel, const cupr_launch_config *config,
                                 const cupr_arg *args, size_t count) {
  NEED_STREAM(stream);
  return build(stream->device, kernel, config, args, count, nullptr, stream);
}
