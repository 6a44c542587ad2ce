#include "launch/launch.h"

#include "stream/stream.h"

HOT_PATH cupr_status cupr_launch(cupr_stream *stream, cupr_kernel *kernel, const cupr_launch_config *config,
                                 const cupr_arg *args, size_t count) {
  NEED_STREAM(stream);
  NEED(kernel);
  NEED(config);
  NEED_RESERVED_ZERO(config);
  if (count) NEED(args);
  if (kernel->module->device != stream->device)
    return REFUSE("cannot launch %s on a stream of GPU %d: it was loaded on GPU %d", kernel->name,
                  stream->device->ordinal, kernel->module->device->ordinal);
  CUPR_TRY(launch_check_count(kernel, count));
  work item = {.kind = WORK_LAUNCH, .launch = {.kernel = kernel, .count = (uint32_t)count}};
  LAUNCH_ROOM(room, count);
  CUPR_TRY(launch_shape(config, &item.launch));
  CUPR_TRY(launch_bind(args, &room, &item));
  if (!item.launch.grid[0]) return CUPR_OK;
  return CHECK(submit(stream, &item, NULL), "cannot launch %s", kernel->name);
}
