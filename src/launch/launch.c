#include "launch/launch.h"

#include "stream/stream.h"

cupr_status cupr_launch(cupr_stream *stream, cupr_kernel *kernel, const cupr_launch_config *config, const cupr_arg *args, size_t count) {
  NEED_STREAM(stream);
  NEED(kernel);
  NEED(config);
  NEED_RESERVED_ZERO(config);
  if (count) NEED(args);
  if (kernel->module->device != stream->device)
    return REFUSE("cannot launch %s on a stream of GPU %d: it was loaded on GPU %d", kernel->name, stream->device->ordinal,
                  kernel->module->device->ordinal);
  work item = {.kind = WORK_LAUNCH, .launch.kernel = kernel};
  CUPR_TRY(launch_shape(config, &item.launch));
  CUPR_TRY(launch_measure(args, count, &item.launch));
  uint32_t packed[item.launch.packed_bytes / sizeof(uint32_t) + 1];
  resource *touched[count + 1];
  CUPR_TRY(launch_pack(args, packed, touched, &item));
  if (!item.launch.grid[0]) return CUPR_OK;
  return CHECK(submit(stream, &item, NULL), "cannot launch %s", kernel->name);
}
