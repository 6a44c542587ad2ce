#include "stream/work.h"

static CUresult issue_launch(const launch_work *launch, CUstream stream) {
  const CUlaunchConfig config = {launch->grid[0],
                                 launch->grid[1],
                                 launch->grid[2],
                                 launch->block[0],
                                 launch->block[1],
                                 launch->block[2],
                                 launch->shared_bytes,
                                 stream,
                                 NULL,
                                 0};
  return driver_launch(&config, launch->kernel->handle, launch->values);
}

static CUresult issue_copy(const copy_work *copy, CUstream stream) {
  if (copy->route == ROUTE_UPLOAD)
    return cu.cuMemcpyHtoDAsync_v2(copy->to, (const void *)copy->from, copy->bytes, stream);
  if (copy->route == ROUTE_DOWNLOAD) return cu.cuMemcpyDtoHAsync_v2((void *)copy->to, copy->from, copy->bytes, stream);
  if (copy->route == ROUTE_PEER)
    return cu.cuMemcpyPeerAsync(copy->to, copy->to_context, copy->from, copy->from_context, copy->bytes, stream);
  return cu.cuMemcpyAsync(copy->to, copy->from, copy->bytes, stream);
}

static CUresult issue_fill(const fill_work *fill, CUstream stream) {
  if (fill->width == 1) return cu.cuMemsetD8Async(fill->to, (unsigned char)fill->value, fill->count, stream);
  if (fill->width == 2) return cu.cuMemsetD16Async(fill->to, (unsigned short)fill->value, fill->count, stream);
  return cu.cuMemsetD32Async(fill->to, fill->value, fill->count, stream);
}

const char *work_call_name(const work *item) {
  static const char *const names[] = {"cupr_launch",       "cupr_copy",         "cupr_fill",
                                      "cupr_stream_call",  "cupr_event_record", "cupr_stream_wait",
                                      "cupr_graph_launch", "cupr_graph_upload", "cupr_memory_prefetch"};
  return names[item->kind];
}

CUresult work_issue(const work *item, CUstream stream) {
  switch (item->kind) {
  case WORK_LAUNCH: return issue_launch(&item->launch, stream);
  case WORK_COPY: return issue_copy(&item->copy, stream);
  case WORK_FILL: return issue_fill(&item->fill, stream);
  case WORK_HOST_CALL: return driver_host_call(stream, item->host.function, item->host.data);
  case WORK_RECORD: return cu.cuEventRecord(item->event.event, stream);
  case WORK_WAIT:
    return cu.cuStreamWaitEvent(stream, item->event.event, item->event.external ? CU_EVENT_WAIT_EXTERNAL : 0);
  case WORK_GRAPH: return cu.cuGraphLaunch(item->graph.executable, stream);
  case WORK_PREFETCH:
    return cu.cuMemPrefetchAsync(item->prefetch.address, item->prefetch.bytes, item->prefetch.place, stream);
  case WORK_UPLOAD: return cu.cuGraphUpload(item->graph.executable, stream);
  }
  return CUDA_ERROR_INVALID_VALUE;
}
