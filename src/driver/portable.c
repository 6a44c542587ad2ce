#include "driver/portable.h"

#include "driver/features.h"

#include <stdatomic.h>

int driver_attribute(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  return cu.cuDeviceGetAttribute(&value, attribute, device) ? 0 : value;
}

bool driver_uuid(CUdevice device, CUuuid *uuid) {
  /* Only the second form tells MIG instances apart. */
  CUresult (*const get)(CUuuid *, CUdevice) = cu.cuDeviceGetUuid_v2 ? cu.cuDeviceGetUuid_v2 : cu.cuDeviceGetUuid;
  return get && get(uuid, device) == CUDA_SUCCESS;
}

/* The newer call is 1% faster. */
CUresult driver_priority(int *priority, int *number) {
  int least = 0, greatest = 0;
  const CUresult result = cu.cuCtxGetStreamPriorityRange(&least, &greatest);
  *priority = *priority < 0 ? 0 : *priority > least - greatest ? least - greatest : *priority;
  *number = least - *priority;
  return result;
}

CUresult driver_launch(const CUlaunchConfig *config, CUfunction function, void **arguments) {
  if (cu.cuLaunchKernelEx) return cu.cuLaunchKernelEx(config, function, arguments, nullptr);
  return cu.cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                           config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream, arguments,
                           nullptr);
}

enum { MOST_LAUNCH_ATTRIBUTES = 4 };

/* Returns how many there are. */
static unsigned list_attributes(const launch_extras *extras, CUlaunchAttribute attributes[MOST_LAUNCH_ATTRIBUTES]) {
  CUlaunchAttribute *next = attributes;
  if (extras->cooperative) *next++ = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
  if (extras->cluster[0])
    *next++ = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                  .value.clusterDim = {extras->cluster[0], extras->cluster[1], extras->cluster[2]}};
  if (extras->early)
    *next++ = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                  .value.programmaticStreamSerializationAllowed = 1};
  if (extras->has_priority)
    *next++ = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_PRIORITY, .value.priority = extras->priority};
  return (unsigned)(next - attributes);
}

/* Without the newer call, the checks have let through nothing but cooperation. */
__attribute__((noinline)) CUresult driver_launch_with(CUlaunchConfig config, const launch_extras *extras,
                                                      CUfunction function, void **arguments) {
  CUlaunchAttribute attributes[MOST_LAUNCH_ATTRIBUTES];
  config.attrs = attributes;
  config.numAttrs = list_attributes(extras, attributes);
  if (cu.cuLaunchKernelEx) return cu.cuLaunchKernelEx(&config, function, arguments, nullptr);
  return cu.cuLaunchCooperativeKernel(function, config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
                                      config.blockDimY, config.blockDimZ, config.sharedMemBytes, config.hStream,
                                      arguments);
}

/* The first form refuses a graph with an edge that lets a kernel start early. */
CUresult driver_graph_edges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count) {
  if (!cu.cuGraphGetEdges_v2) return cu.cuGraphGetEdges(graph, from, to, count);
  CUgraphEdgeData *const kinds = from ? calloc(*count + 1, sizeof *kinds) : nullptr;
  const CUresult result = from && !kinds ? RESULT_NO_HOST_MEMORY : cu.cuGraphGetEdges_v2(graph, from, to, kinds, count);
  free(kinds);
  return result;
}

/* Driver 580 garbles an array's rows from byte 32768 on, unless both ends are aligned alike. So those go in strips. */
CUresult driver_copy_box(const CUDA_MEMCPY3D_PEER *box, CUstream stream) {
  enum { STRIP_BYTES = 16384, SAFE_ALIGNMENT = 256 };
  const size_t offsets = box->dstXInBytes | box->dstDevice | box->srcXInBytes | box->srcDevice |
                         (box->Height > 1 || box->Depth > 1 ? box->dstPitch | box->srcPitch : 0);
  const size_t most = (box->dstArray || box->srcArray) && offsets % SAFE_ALIGNMENT ? STRIP_BYTES : box->WidthInBytes;
  CUDA_MEMCPY3D_PEER strip = *box;
  CUresult result = CUDA_SUCCESS;
  for (size_t left = box->WidthInBytes; left && !result; left -= strip.WidthInBytes) {
    strip.WidthInBytes = left < most ? left : most;
    result = (box->dstContext ? cu.cuMemcpy3DPeerAsync : cu.cuMemcpy3DAsync_v2)(&strip, stream);
    strip.dstXInBytes += most;
    strip.srcXInBytes += most;
  }
  return result;
}

typedef struct host_call {
  CUhostFn function;
  void *data;
} host_call;

/* A stream callback runs even after a fault; a host function does not. */
static void run_host_call(CUstream, CUresult status, void *data) {
  const host_call call = *(host_call *)data;
  free(data);
  if (status == CUDA_SUCCESS) call.function(call.data);
}

CUresult driver_host_call(CUstream stream, CUhostFn function, void *data) {
  if (cu.cuLaunchHostFunc) return cu.cuLaunchHostFunc(stream, function, data);
  host_call *const call = malloc(sizeof *call);
  if (!call) return RESULT_NO_HOST_MEMORY;
  *call = (host_call){function, data};
  const CUresult result = cu.cuStreamAddCallback(stream, run_host_call, call, 0);
  if (result) free(call);
  return result;
}

bool driver_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = cu.cuStreamIsCapturing ? cu.cuStreamIsCapturing(stream, &status) : CUDA_SUCCESS;
  return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUresult driver_capture_info(CUstream stream, CUstreamCaptureStatus *status, uint64_t *id) {
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  *id = 0;
  const CUresult result = cu.cuStreamGetCaptureInfo ? cu.cuStreamGetCaptureInfo(stream, status, id)
                          : cu.cuStreamIsCapturing  ? cu.cuStreamIsCapturing(stream, status)
                                                    : CUDA_SUCCESS;
  if (result || *status != CU_STREAM_CAPTURE_STATUS_ACTIVE) *id = 0;
  return result;
}

static atomic_bool launch_needs_context;

bool driver_may_launch_without_context(void) { return driver.version >= 12000 && !launch_needs_context; }

bool driver_wanted_context(CUresult launched) {
  if (launched != CUDA_ERROR_INVALID_CONTEXT && launched != CUDA_ERROR_INVALID_HANDLE) return false;
  launch_needs_context = true;
  return true;
}

/* The first form gives an executable whose kernels each take 70 ns longer, which is 8% for small ones. */
CUresult driver_instantiate(CUgraph graph, CUgraphExec *executable) {
  const CUresult result = cu.cuGraphInstantiateWithFlags
                              ? cu.cuGraphInstantiateWithFlags(executable, graph, 0)
                              : cu.cuGraphInstantiate(executable, graph, nullptr, nullptr, 0);
  if (result) *executable = nullptr;
  return result;
}

bool driver_update(CUgraphExec executable, CUgraph graph) {
  CUgraphExecUpdateResultInfo info;
  if (cu.cuGraphExecUpdate_v2) return !cu.cuGraphExecUpdate_v2(executable, graph, &info);
  return cu.cuGraphExecUpdate && !cu.cuGraphExecUpdate(executable, graph, &info.errorNode, &info.result);
}

/* Synchronising a context ruins every capture in it, in any mode, and we can't see other libraries' captures.
 * cuMemFree waits for the context too, which is what makes cudaFree safe, and in relaxed mode it spares captures. */
CUresult driver_drain(void) {
  CUdeviceptr byte;
  return cu.cuMemAlloc_v2(&byte, 1) ? cu.cuCtxSynchronize() : cu.cuMemFree_v2(byte);
}

CUresult driver_run_and_wait(CUresult (*queue)(const void *data, CUstream own), const void *data) {
  CUstream own;
  CUresult result = cu.cuStreamCreateWithPriority(&own, CU_STREAM_NON_BLOCKING, 0);
  if (result) return result;
  if (!(result = queue(data, own))) result = cu.cuStreamSynchronize(own);
  cu.cuStreamDestroy_v2(own);
  return result;
}

/* The plural query: for unknown memory it succeeds with zeros in 120 ns, where the single one fails in 660. */
CUresult driver_describe_pointer(uintptr_t address, driver_pointer *pointer) {
  *pointer = (driver_pointer){};
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  void *values[] = {&pointer->type, &pointer->managed};
  const CUresult result = cu.cuPointerGetAttributes(sizeof values / sizeof *values, attributes, values, address);
  return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_CONTEXT ? CUDA_SUCCESS : result;
}

/* Before CUDA 9.2 only the context tells the device, and before 10.2 only a call in it tells the range. */
static CUresult locate_by_context(uintptr_t address, driver_pointer_facts *facts) {
  CUresult result = cu.cuCtxPushCurrent_v2(facts->context);
  if (result) return result;
  if (!driver_has(CUPR_FEATURE_POINTER_DEVICE)) result = cu.cuCtxGetDevice(&facts->ordinal);
  if (cu.cuMemGetAddressRange_v2(&facts->base, &facts->bytes, address)) facts->base = facts->bytes = 0;
  CUcontext popped;
  cu.cuCtxPopCurrent_v2(&popped);
  return result;
}

/* One attribute that the driver does not know would fail the whole query, so they stand in the order of their age. */
CUresult driver_locate_pointer(uintptr_t address, driver_pointer_facts *facts) {
  *facts = (driver_pointer_facts){};
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                      CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                      CU_POINTER_ATTRIBUTE_HOST_POINTER,     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void *values[] = {&facts->pointer.type, &facts->pointer.managed, &facts->context, &facts->on_device,
                    &facts->on_host,      &facts->ordinal,         &facts->base,    &facts->bytes};
  const unsigned count = driver.version >= 10020 ? 8 : driver.version >= 9020 ? 6 : 5;
  const CUresult result = address ? cu.cuPointerGetAttributes(count, attributes, values, address) : CUDA_SUCCESS;
  if (result) return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_CONTEXT ? CUDA_SUCCESS : result;
  return facts->pointer.type && facts->context && driver.version < 10020 ? locate_by_context(address, facts)
                                                                         : CUDA_SUCCESS;
}

/* Memory from cuMemAlloc can be registered for RDMA; mapped memory only if it asks. */
static CUmemAllocationProp mapped_memory(CUdevice device) {
  const bool rdma = driver_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
  return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                               .location = {CU_MEM_LOCATION_TYPE_DEVICE, device},
                               .allocFlags.gpuDirectRDMACapable = rdma};
}

size_t driver_mapping_unit(CUdevice device) {
  if (!gpu_has(device, CUPR_FEATURE_MAPPED_CACHE)) return 0;
  const CUmemAllocationProp properties = mapped_memory(device);
  size_t unit = 0;
  return cu.cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) ? 0 : unit;
}

CUresult driver_create_memory(CUdevice device, size_t bytes, CUmemGenericAllocationHandle *memory) {
  const CUmemAllocationProp properties = mapped_memory(device);
  return cu.cuMemCreate(memory, bytes, &properties, 0);
}

/* Only the second form lets a process open one handle twice. */
CUresult driver_open_memory(CUipcMemHandle handle, CUdeviceptr *address) {
  return (cu.cuIpcOpenMemHandle_v2 ? cu.cuIpcOpenMemHandle_v2
                                   : cu.cuIpcOpenMemHandle)(address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}
