/* Ranges and names for profilers, by NVIDIA's own header. */
#include "os/process.h"
#include "stream/event.h"
#include "stream/stream.h"

#include <cuprum/profile.h>

#ifdef HAVE_NVTX
/* NVTX loads the library that a variable names, which a set-user-ID program must not do. */
#define getenv os_environment
#include <nvtx3/nvToolsExtCuda.h>

constexpr uint32_t OPAQUE = 0xff000000;

static const char *or_empty(const char *name) { return name ? name : ""; }

static nvtxEventAttributes_t attributes(const char *name, uint32_t colour) {
  return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .colorType = colour ? NVTX_COLOR_ARGB : NVTX_COLOR_UNKNOWN,
                                 .color = OPAQUE | colour,
                                 .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                 .message.ascii = or_empty(name)};
}

#define LABEL(name, colour) ((const nvtxEventAttributes_t[]){attributes(name, colour)})
#define NVTX(call, otherwise) (call)
#else
#define NVTX(call, otherwise) (otherwise)
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

bool cupr_has_nvtx(void) { return NVTX(true, false); }

void cupr_range_push(const char *name, uint32_t colour) { (void)NVTX(nvtxRangePushEx(LABEL(name, colour)), 0); }

void cupr_range_pop(void) { (void)NVTX(nvtxRangePop(), 0); }

uint64_t cupr_range_start(const char *name, uint32_t colour) { return NVTX(nvtxRangeStartEx(LABEL(name, colour)), 0); }

void cupr_range_end(uint64_t range) { (void)NVTX(nvtxRangeEnd(range), 0); }

void cupr_mark(const char *name, uint32_t colour) { (void)NVTX(nvtxMarkEx(LABEL(name, colour)), 0); }

void cupr_device_set_name(const cupr_device *device, const char *name) {
  if (device) (void)NVTX(nvtxNameCuDeviceA(device->handle, or_empty(name)), 0);
}

void cupr_stream_set_name(const cupr_stream *stream, const char *name) {
  if (stream) (void)NVTX(nvtxNameCuStreamA(stream->handle, or_empty(name)), 0);
}

void cupr_event_set_name(const cupr_event *event, const char *name) {
  if (event) (void)NVTX(nvtxNameCuEventA(event->handle, or_empty(name)), 0);
}

cupr_status cupr_profiler_start(cupr_device *device) {
  NEED(device);
  return CHECK(ON_DEVICE(device, cu.cuProfilerStart()), "cannot start profiling GPU %d", device->ordinal);
}

cupr_status cupr_profiler_stop(cupr_device *device) {
  NEED(device);
  return CHECK(ON_DEVICE(device, cu.cuProfilerStop()), "cannot stop profiling GPU %d", device->ordinal);
}
