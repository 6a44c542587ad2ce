/* Every entry point that we call: X(exact export name, first CUDA version, need, parameters).
 *
 * These lists yield the function types, the loader, the simulator's exports and the check against cuda.h. Names are
 * looked up exactly, since cuGetProcAddress picks a signature by version. Where there are variants, the oldest 64-bit
 * one serves every driver. The version is for CUPRUM_MAX_CUDA and for messages: code asks whether the symbol is there.
 */
#ifndef DRIVER_TABLE_H
#define DRIVER_TABLE_H

// clang-format off
#define DRIVER_ENTRY_POINTS(X) \
  X(cuInit, 9000, REQUIRED, (unsigned flags)) \
  X(cuDriverGetVersion, 9000, REQUIRED, (int *version)) \
  X(cuLogsRegisterCallback, 12090, OPTIONAL, (CUlogsCallback function, void *data, CUlogsCallbackHandle *handle)) \
  X(cuDeviceGetCount, 9000, REQUIRED, (int *count)) \
  X(cuDeviceGet, 9000, REQUIRED, (CUdevice *device, int ordinal)) \
  X(cuDeviceGetName, 9000, REQUIRED, (char *name, int bytes, CUdevice device)) \
  X(cuDeviceGetPCIBusId, 9000, REQUIRED, (char *address, int bytes, CUdevice device)) \
  X(cuDeviceGetUuid, 9020, OPTIONAL, (CUuuid *uuid, CUdevice device)) \
  X(cuDeviceGetUuid_v2, 11040, OPTIONAL, (CUuuid *uuid, CUdevice device)) \
  X(cuDeviceTotalMem_v2, 9000, REQUIRED, (size_t *bytes, CUdevice device)) \
  X(cuDeviceGetAttribute, 9000, REQUIRED, (int *value, CUdevice_attribute attribute, CUdevice device)) \
  X(cuDeviceCanAccessPeer, 9000, REQUIRED, (int *can, CUdevice device, CUdevice peer)) \
  X(cuDeviceGetP2PAttribute, 9000, REQUIRED, (int *value, CUdevice_P2PAttribute attribute, CUdevice device, CUdevice peer)) \
  X(cuDevicePrimaryCtxRetain, 9000, REQUIRED, (CUcontext *context, CUdevice device)) \
  X(cuCtxGetCurrent, 9000, REQUIRED, (CUcontext *context)) \
  X(cuCtxPushCurrent_v2, 9000, REQUIRED, (CUcontext context)) \
  X(cuCtxPopCurrent_v2, 9000, REQUIRED, (CUcontext *context)) \
  X(cuCtxGetDevice, 9000, REQUIRED, (CUdevice *device)) \
  X(cuCtxSynchronize, 9000, REQUIRED, (void)) \
  X(cuProfilerStart, 9000, REQUIRED, (void)) \
  X(cuProfilerStop, 9000, REQUIRED, (void)) \
  X(cuCtxEnablePeerAccess, 9000, REQUIRED, (CUcontext peer, unsigned flags)) \
  X(cuCtxGetStreamPriorityRange, 9000, REQUIRED, (int *least, int *greatest)) \
  \
  X(cuStreamCreateWithPriority, 9000, REQUIRED, (CUstream *stream, unsigned flags, int priority)) \
  X(cuStreamGetPriority, 9000, REQUIRED, (CUstream stream, int *priority)) \
  X(cuStreamGetFlags, 9000, REQUIRED, (CUstream stream, unsigned *flags)) \
  X(cuStreamGetCtx, 9020, OPTIONAL, (CUstream stream, CUcontext *context)) \
  X(cuStreamDestroy_v2, 9000, REQUIRED, (CUstream stream)) \
  X(cuStreamQuery, 9000, REQUIRED, (CUstream stream)) \
  X(cuStreamSynchronize, 9000, REQUIRED, (CUstream stream)) \
  X(cuStreamWaitEvent, 9000, REQUIRED, (CUstream stream, CUevent event, unsigned flags)) \
  X(cuStreamAddCallback, 9000, REQUIRED, (CUstream stream, CUstreamCallback function, void *data, unsigned flags)) \
  X(cuLaunchHostFunc, 10000, OPTIONAL, (CUstream stream, CUhostFn function, void *data)) \
  X(cuStreamWaitValue32_v2, 11070, OPTIONAL, (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)) \
  X(cuStreamWaitValue64_v2, 11070, OPTIONAL, (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)) \
  X(cuStreamWriteValue32_v2, 11070, OPTIONAL, (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)) \
  X(cuStreamWriteValue64_v2, 11070, OPTIONAL, (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)) \
  X(cuEventCreate, 9000, REQUIRED, (CUevent *event, unsigned flags)) \
  X(cuEventDestroy_v2, 9000, REQUIRED, (CUevent event)) \
  X(cuEventRecord, 9000, REQUIRED, (CUevent event, CUstream stream)) \
  X(cuEventQuery, 9000, REQUIRED, (CUevent event)) \
  X(cuEventSynchronize, 9000, REQUIRED, (CUevent event)) \
  X(cuEventElapsedTime, 9000, REQUIRED, (float *milliseconds, CUevent start, CUevent end)) \
  \
  X(cuMemGetInfo_v2, 9000, REQUIRED, (size_t *free_bytes, size_t *total_bytes)) \
  X(cuMemAlloc_v2, 9000, REQUIRED, (CUdeviceptr *address, size_t bytes)) \
  X(cuMemFree_v2, 9000, REQUIRED, (CUdeviceptr address)) \
  X(cuMemHostAlloc, 9000, REQUIRED, (void **address, size_t bytes, unsigned flags)) \
  X(cuMemFreeHost, 9000, REQUIRED, (void *address)) \
  X(cuMemHostRegister_v2, 9000, REQUIRED, (void *address, size_t bytes, unsigned flags)) \
  X(cuMemHostUnregister, 9000, REQUIRED, (void *address)) \
  X(cuPointerGetAttributes, 9000, REQUIRED, (unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address)) \
  X(cuMemGetAddressRange_v2, 9000, REQUIRED, (CUdeviceptr *base, size_t *bytes, CUdeviceptr address)) \
  X(cuMemAllocManaged, 9000, REQUIRED, (CUdeviceptr *address, size_t bytes, unsigned flags)) \
  X(cuMemAdvise, 9000, REQUIRED, (CUdeviceptr address, size_t bytes, CUmem_advise advice, CUdevice place)) \
  X(cuMemPrefetchAsync, 9000, REQUIRED, (CUdeviceptr address, size_t bytes, CUdevice place, CUstream stream)) \
  X(cuMemRangeGetAttribute, 9000, REQUIRED, (void *values, size_t value_bytes, CUmem_range_attribute attribute, CUdeviceptr address, size_t bytes)) \
  X(cuMemGetAllocationGranularity, 10020, OPTIONAL, (size_t *bytes, const CUmemAllocationProp *properties, CUmemAllocationGranularity_flags which)) \
  X(cuMemAddressReserve, 10020, OPTIONAL, (CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr wanted, unsigned long long flags)) \
  X(cuMemAddressFree, 10020, OPTIONAL, (CUdeviceptr address, size_t bytes)) \
  X(cuMemCreate, 10020, OPTIONAL, (CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties, unsigned long long flags)) \
  X(cuMemRelease, 10020, OPTIONAL, (CUmemGenericAllocationHandle handle)) \
  X(cuMemMap, 10020, OPTIONAL, (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags)) \
  X(cuMemUnmap, 10020, OPTIONAL, (CUdeviceptr address, size_t bytes)) \
  X(cuMemSetAccess, 10020, OPTIONAL, (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count)) \
  \
  X(cuDeviceGetDefaultMemPool, 11020, OPTIONAL, (CUmemoryPool *pool, CUdevice device)) \
  X(cuMemPoolCreate, 11020, OPTIONAL, (CUmemoryPool *pool, const CUmemPoolProps *properties)) \
  X(cuMemPoolDestroy, 11020, OPTIONAL, (CUmemoryPool pool)) \
  X(cuMemPoolSetAttribute, 11020, OPTIONAL, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value)) \
  X(cuMemPoolGetAttribute, 11020, OPTIONAL, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value)) \
  X(cuMemPoolSetAccess, 11020, OPTIONAL, (CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)) \
  X(cuMemPoolTrimTo, 11020, OPTIONAL, (CUmemoryPool pool, size_t bytes)) \
  X(cuMemAllocFromPoolAsync, 11020, OPTIONAL, (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)) \
  X(cuMemFreeAsync, 11020, OPTIONAL, (CUdeviceptr address, CUstream stream)) \
  \
  X(cuIpcGetMemHandle, 9000, REQUIRED, (CUipcMemHandle *handle, CUdeviceptr address)) \
  X(cuIpcOpenMemHandle, 9000, REQUIRED, (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)) \
  X(cuIpcOpenMemHandle_v2, 11010, OPTIONAL, (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)) \
  X(cuIpcCloseMemHandle, 9000, REQUIRED, (CUdeviceptr address)) \
  X(cuIpcGetEventHandle, 9000, REQUIRED, (CUipcEventHandle *handle, CUevent event)) \
  X(cuIpcOpenEventHandle, 9000, REQUIRED, (CUevent *event, CUipcEventHandle handle)) \
  X(cuMemGetHandleForAddressRange, 11070, OPTIONAL, (void *handle, CUdeviceptr address, size_t bytes, CUmemRangeHandleType type, unsigned long long flags)) \
  \
  X(cuArray3DCreate_v2, 9000, REQUIRED, (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)) \
  X(cuArray3DGetDescriptor_v2, 9000, REQUIRED, (CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array)) \
  X(cuArrayDestroy, 9000, REQUIRED, (CUarray array)) \
  X(cuTexObjectCreate, 9000, REQUIRED, (CUtexObject *texture, const CUDA_RESOURCE_DESC *source, const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view)) \
  X(cuTexObjectDestroy, 9000, REQUIRED, (CUtexObject texture)) \
  X(cuSurfObjectCreate, 9000, REQUIRED, (CUsurfObject *surface, const CUDA_RESOURCE_DESC *source)) \
  X(cuSurfObjectDestroy, 9000, REQUIRED, (CUsurfObject surface)) \
  \
  X(cuMemcpyAsync, 9000, REQUIRED, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)) \
  X(cuMemcpyPeerAsync, 9000, REQUIRED, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes, CUstream stream)) \
  X(cuMemcpyHtoDAsync_v2, 9000, REQUIRED, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream)) \
  X(cuMemcpyDtoHAsync_v2, 9000, REQUIRED, (void *to, CUdeviceptr from, size_t bytes, CUstream stream)) \
  X(cuMemcpy3DAsync_v2, 9000, REQUIRED, (const CUDA_MEMCPY3D *copy, CUstream stream)) \
  X(cuMemcpy3DPeerAsync, 9000, REQUIRED, (const CUDA_MEMCPY3D_PEER *copy, CUstream stream)) \
  X(cuMemsetD2D8Async, 9000, REQUIRED, (CUdeviceptr to, size_t pitch, unsigned char value, size_t count, size_t rows, CUstream stream)) \
  X(cuMemsetD2D16Async, 9000, REQUIRED, (CUdeviceptr to, size_t pitch, unsigned short value, size_t count, size_t rows, CUstream stream)) \
  X(cuMemsetD2D32Async, 9000, REQUIRED, (CUdeviceptr to, size_t pitch, unsigned value, size_t count, size_t rows, CUstream stream)) \
  X(cuMemsetD8Async, 9000, REQUIRED, (CUdeviceptr to, unsigned char value, size_t count, CUstream stream)) \
  X(cuMemsetD16Async, 9000, REQUIRED, (CUdeviceptr to, unsigned short value, size_t count, CUstream stream)) \
  X(cuMemsetD32Async, 9000, REQUIRED, (CUdeviceptr to, unsigned value, size_t count, CUstream stream)) \
  \
  X(cuModuleLoadDataEx, 9000, REQUIRED, (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values)) \
  X(cuModuleUnload, 9000, REQUIRED, (CUmodule module)) \
  X(cuModuleGetFunction, 9000, REQUIRED, (CUfunction *function, CUmodule module, const char *name)) \
  X(cuModuleGetGlobal_v2, 9000, REQUIRED, (CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name)) \
  X(cuModuleGetFunctionCount, 12040, OPTIONAL, (unsigned *count, CUmodule module)) \
  X(cuModuleEnumerateFunctions, 12040, OPTIONAL, (CUfunction *functions, unsigned count, CUmodule module)) \
  X(cuLinkCreate_v2, 9000, REQUIRED, (unsigned count, CUjit_option *options, void **values, CUlinkState *linker)) \
  X(cuLinkAddData_v2, 9000, REQUIRED, (CUlinkState linker, CUjitInputType type, void *image, size_t bytes, const char *name, unsigned count, CUjit_option *options, void **values)) \
  X(cuLinkComplete, 9000, REQUIRED, (CUlinkState linker, void **cubin, size_t *bytes)) \
  X(cuLinkDestroy, 9000, REQUIRED, (CUlinkState linker)) \
  X(cuFuncSetAttribute, 9000, REQUIRED, (CUfunction function, CUfunction_attribute attribute, int value)) \
  X(cuFuncSetCacheConfig, 9000, REQUIRED, (CUfunction function, CUfunc_cache preference)) \
  X(cuFuncGetAttribute, 9000, REQUIRED, (int *value, CUfunction_attribute attribute, CUfunction function)) \
  X(cuFuncGetName, 12030, OPTIONAL, (const char **name, CUfunction function)) \
  X(cuFuncGetParamInfo, 12040, OPTIONAL, (CUfunction function, size_t index, size_t *offset, size_t *bytes)) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 9000, REQUIRED, (int *blocks, CUfunction function, int block, size_t shared_bytes, unsigned flags)) \
  X(cuOccupancyMaxPotentialBlockSizeWithFlags, 9000, REQUIRED, (int *grid, int *block, CUfunction function, CUoccupancyB2DSize shared_for, size_t shared_bytes, int block_limit, unsigned flags)) \
  X(cuOccupancyMaxPotentialClusterSize, 11080, OPTIONAL, (int *blocks, CUfunction function, const CUlaunchConfig *config)) \
  X(cuOccupancyMaxActiveClusters, 11080, OPTIONAL, (int *clusters, CUfunction function, const CUlaunchConfig *config)) \
  X(cuLaunchCooperativeKernel, 9000, REQUIRED, (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments)) \
  X(cuLaunchKernel, 9000, REQUIRED, (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments, void **extra)) \
  X(cuLaunchKernelEx, 11080, OPTIONAL, (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)) \
  \
  X(cuStreamIsCapturing, 10000, OPTIONAL, (CUstream stream, CUstreamCaptureStatus *status)) \
  X(cuThreadExchangeStreamCaptureMode, 10010, OPTIONAL, (CUstreamCaptureMode *mode)) \
  X(cuStreamBeginCapture_v2, 10010, OPTIONAL, (CUstream stream, CUstreamCaptureMode mode)) \
  X(cuStreamEndCapture, 10000, OPTIONAL, (CUstream stream, CUgraph *graph)) \
  X(cuStreamGetCaptureInfo, 10010, OPTIONAL, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)) \
  X(cuStreamGetCaptureInfo_v2, 11030, OPTIONAL, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph, const CUgraphNode **tips, size_t *count)) \
  X(cuStreamUpdateCaptureDependencies, 11030, OPTIONAL, (CUstream stream, CUgraphNode *tips, size_t count, unsigned flags)) \
  X(cuEventRecordWithFlags, 11010, OPTIONAL, (CUevent event, CUstream stream, unsigned flags)) \
  X(cuUserObjectCreate, 11030, OPTIONAL, (CUuserObject *object, void *data, CUhostFn destroy, unsigned references, unsigned flags)) \
  X(cuUserObjectRelease, 11030, OPTIONAL, (CUuserObject object, unsigned references)) \
  X(cuGraphRetainUserObject, 11030, OPTIONAL, (CUgraph graph, CUuserObject object, unsigned references, unsigned flags)) \
  \
  X(cuGraphCreate, 10000, OPTIONAL, (CUgraph *graph, unsigned flags)) \
  X(cuGraphDestroy, 10000, OPTIONAL, (CUgraph graph)) \
  X(cuGraphDestroyNode, 10000, OPTIONAL, (CUgraphNode node)) \
  X(cuGraphAddEmptyNode, 10000, OPTIONAL, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count)) \
  X(cuGraphAddKernelNode, 10000, OPTIONAL, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *launch)) \
  X(cuGraphAddMemcpyNode, 10000, OPTIONAL, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, const CUDA_MEMCPY3D *copy, CUcontext context)) \
  X(cuGraphAddMemsetNode, 10000, OPTIONAL, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)) \
  X(cuGraphAddHostNode, 10000, OPTIONAL, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, const CUDA_HOST_NODE_PARAMS *call)) \
  X(cuGraphAddChildGraphNode, 10000, OPTIONAL, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, CUgraph child)) \
  X(cuGraphAddEventRecordNode, 11010, OPTIONAL, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, CUevent event)) \
  X(cuGraphAddEventWaitNode, 11010, OPTIONAL, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, CUevent event)) \
  X(cuGraphAddNode, 12020, OPTIONAL, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, CUgraphNodeParams *parameters)) \
  X(cuGraphConditionalHandleCreate, 12030, OPTIONAL, (CUgraphConditionalHandle *condition, CUgraph graph, CUcontext context, unsigned initially, unsigned flags)) \
  X(cuGraphKernelNodeSetParams, 10000, OPTIONAL, (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *launch)) \
  X(cuGraphKernelNodeGetAttribute, 11000, OPTIONAL, (CUgraphNode node, CUlaunchAttributeID attribute, CUlaunchAttributeValue *value)) \
  X(cuGraphKernelNodeSetAttribute, 11000, OPTIONAL, (CUgraphNode node, CUlaunchAttributeID attribute, const CUlaunchAttributeValue *value)) \
  X(cuGraphMemcpyNodeSetParams, 10000, OPTIONAL, (CUgraphNode node, const CUDA_MEMCPY3D *copy)) \
  X(cuGraphMemsetNodeSetParams, 10000, OPTIONAL, (CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill)) \
  X(cuGraphHostNodeSetParams, 10000, OPTIONAL, (CUgraphNode node, const CUDA_HOST_NODE_PARAMS *call)) \
  X(cuGraphEventRecordNodeSetEvent, 11010, OPTIONAL, (CUgraphNode node, CUevent event)) \
  X(cuGraphEventWaitNodeSetEvent, 11010, OPTIONAL, (CUgraphNode node, CUevent event)) \
  X(cuGraphGetNodes, 10000, OPTIONAL, (CUgraph graph, CUgraphNode *nodes, size_t *count)) \
  X(cuGraphGetEdges, 10000, OPTIONAL, (CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)) \
  X(cuGraphGetEdges_v2, 12030, OPTIONAL, (CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *kinds, size_t *count)) \
  X(cuGraphNodeGetType, 10000, OPTIONAL, (CUgraphNode node, CUgraphNodeType *type)) \
  X(cuGraphKernelNodeGetParams, 10000, OPTIONAL, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *launch)) \
  X(cuGraphChildGraphNodeGetGraph, 10000, OPTIONAL, (CUgraphNode node, CUgraph *child)) \
  X(cuGraphInstantiate, 10000, OPTIONAL, (CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_bytes)) \
  X(cuGraphInstantiateWithFlags, 11040, OPTIONAL, (CUgraphExec *executable, CUgraph graph, unsigned long long flags)) \
  X(cuGraphExecUpdate_v2, 12000, OPTIONAL, (CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *info)) \
  X(cuGraphExecUpdate, 10020, OPTIONAL, (CUgraphExec executable, CUgraph graph, CUgraphNode *culprit, CUgraphExecUpdateResult *why)) \
  X(cuGraphExecKernelNodeSetParams, 10010, OPTIONAL, (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *launch)) \
  X(cuGraphExecMemcpyNodeSetParams, 10020, OPTIONAL, (CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D *copy, CUcontext context)) \
  X(cuGraphExecMemsetNodeSetParams, 10020, OPTIONAL, (CUgraphExec executable, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)) \
  X(cuGraphExecHostNodeSetParams, 10020, OPTIONAL, (CUgraphExec executable, CUgraphNode node, const CUDA_HOST_NODE_PARAMS *call)) \
  X(cuGraphNodeSetEnabled, 11060, OPTIONAL, (CUgraphExec executable, CUgraphNode node, unsigned enabled)) \
  X(cuGraphUpload, 11010, OPTIONAL, (CUgraphExec executable, CUstream stream)) \
  X(cuGraphLaunch, 10000, OPTIONAL, (CUgraphExec executable, CUstream stream)) \
  X(cuGraphExecDestroy, 10000, OPTIONAL, (CUgraphExec executable))

#define COMPILER_ENTRY_POINTS(X) \
  X(nvrtcVersion, 9000, REQUIRED, (int *major, int *minor)) \
  X(nvrtcGetNumSupportedArchs, 11020, OPTIONAL, (int *count)) \
  X(nvrtcGetSupportedArchs, 11020, OPTIONAL, (int *targets)) \
  X(nvrtcCreateProgram, 9000, REQUIRED, (nvrtcProgram *program, const char *source, const char *name, int count, const char *const *headers, const char *const *names)) \
  X(nvrtcDestroyProgram, 9000, REQUIRED, (nvrtcProgram *program)) \
  X(nvrtcAddNameExpression, 9000, REQUIRED, (nvrtcProgram program, const char *expression)) \
  X(nvrtcGetLoweredName, 9000, REQUIRED, (nvrtcProgram program, const char *expression, const char **symbol)) \
  X(nvrtcCompileProgram, 9000, REQUIRED, (nvrtcProgram program, int count, const char *const *flags)) \
  X(nvrtcGetProgramLogSize, 9000, REQUIRED, (nvrtcProgram program, size_t *bytes)) \
  X(nvrtcGetProgramLog, 9000, REQUIRED, (nvrtcProgram program, char *text)) \
  X(nvrtcGetPTXSize, 9000, REQUIRED, (nvrtcProgram program, size_t *bytes)) \
  X(nvrtcGetPTX, 9000, REQUIRED, (nvrtcProgram program, char *text)) \
  X(nvrtcGetCUBINSize, 11010, OPTIONAL, (nvrtcProgram program, size_t *bytes)) \
  X(nvrtcGetCUBIN, 11010, OPTIONAL, (nvrtcProgram program, char *image))
// clang-format on

#endif
