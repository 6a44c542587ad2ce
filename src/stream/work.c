#include "stream/work.h"

static CUresult issue_launch(const launch_work *launch, CUstream stream) {
  const CUlaunchConfig config = {
      launch->grid[0],  launch->grid[1],      launch->grid[2], launch->block[0], launch->block[1],
      launch->block[2], launch->shared_bytes, stream,          nullptr,          0};
  if (launch->extras) return driver_launch_with(config, launch->extras, launch->kernel->handle, launch->values);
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

static CUresult issue_rows(const fill_work *fill, CUstream stream) {
  if (fill->width == 1)
    return cu.cuMemsetD2D8Async(fill->to, fill->pitch, (unsigned char)fill->value, fill->count, fill->rows, stream);
  if (fill->width == 2)
    return cu.cuMemsetD2D16Async(fill->to, fill->pitch, (unsigned short)fill->value, fill->count, fill->rows, stream);
  return cu.cuMemsetD2D32Async(fill->to, fill->pitch, fill->value, fill->count, fill->rows, stream);
}

static CUresult issue_value(const value_work *job, CUstream stream) {
  if (job->wide)
    return (job->waits ? cu.cuStreamWaitValue64_v2 : cu.cuStreamWriteValue64_v2)(stream, job->address, job->value,
                                                                                 job->comparison);
  return (job->waits ? cu.cuStreamWaitValue32_v2 : cu.cuStreamWriteValue32_v2)(stream, job->address,
                                                                               (uint32_t)job->value, job->comparison);
}

static CUresult issue_fill(const fill_work *fill, CUstream stream) {
  if (fill->rows) return issue_rows(fill, stream);
  if (fill->width == 1) return cu.cuMemsetD8Async(fill->to, (unsigned char)fill->value, fill->count, stream);
  if (fill->width == 2) return cu.cuMemsetD16Async(fill->to, (unsigned short)fill->value, fill->count, stream);
  return cu.cuMemsetD32Async(fill->to, fill->value, fill->count, stream);
}

void work_note_needs(const work *item, keep *kept) {
  kept->host_calls |= work_runs_host_calls(item);
  kept->outside_waits |= item->kind == WORK_WAIT || (item->kind == WORK_GRAPH && item->graph.outside_waits);
  if (work_kernels(item)) label_add(&kept->kernels, work_kernels(item)->text);
}

const char *work_call_name(const work *item) {
  static const char *const names[] = {"cupr_launch",
                                      "cupr_copy",
                                      "cupr_fill",
                                      "cupr_stream_call",
                                      "cupr_event_record",
                                      "cupr_stream_wait",
                                      "cupr_graph_launch",
                                      "cupr_graph_upload",
                                      "cupr_memory_prefetch",
                                      "cupr_copy_3d",
                                      "cupr_stream_wait_value",
                                      "cupr_pool_alloc"};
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
  case WORK_GRAPH:
    return item->graph.executable ? cu.cuGraphLaunch(item->graph.executable, stream) : CUDA_ERROR_ILLEGAL_STATE;
  case WORK_PREFETCH:
    return cu.cuMemPrefetchAsync(item->prefetch.address, item->prefetch.bytes, item->prefetch.place, stream);
  case WORK_BOX: return driver_copy_box(item->box, stream);
  case WORK_VALUE: return issue_value(&item->value, stream);
  case WORK_POOL:
    return item->pool.pool ? cu.cuMemAllocFromPoolAsync(item->pool.address, item->pool.bytes, item->pool.pool, stream)
                           : cu.cuMemFreeAsync(*item->pool.address, stream);
  case WORK_UPLOAD: return cu.cuGraphUpload(item->graph.executable, stream);
  }
  return CUDA_ERROR_INVALID_VALUE;
}
