/* Prints all that src/driver/ declares of CUDA's ABI as static assertions, one on a line, for check.py. */
#include "driver/abi.h"
#include "driver/table.h"

#include <stdio.h>

#define FACT(...) {#__VA_ARGS__, (long long)(__VA_ARGS__)},
#define RESULT(name, ...) FACT(name)
#define CONSTANT(name, value) FACT(name)
#define SIZE(type) FACT(sizeof(type))
#define FIELD(type, field)                                                                                             \
  {"offsetof(" #type ", " #field ")", offsetof(type, field)}, FACT(sizeof(typeof(((type *)0)->field)))

// clang-format off
static const struct fact {
  const char *text;
  long long value;
} facts[] = {
    DRIVER_RESULTS(RESULT) DRIVER_CONSTANTS(CONSTANT) COMPILER_CONSTANTS(CONSTANT)
    {"FOLDED((intptr_t)CU_STREAM_LEGACY)", (intptr_t)CU_STREAM_LEGACY}, {"FOLDED((intptr_t)CU_STREAM_PER_THREAD)", (intptr_t)CU_STREAM_PER_THREAD},
    SIZE(CUlogLevel) FACT(__builtin_types_compatible_p(CUlogsCallback, void (*)(void *, CUlogLevel, char *, size_t)))
    SIZE(CUresult) SIZE(CUdevice) SIZE(CUdeviceptr) SIZE(CUdevice_attribute) SIZE(CUfunction_attribute)
    SIZE(CUpointer_attribute) SIZE(CUjit_option) SIZE(CUstreamCaptureMode) SIZE(CUstreamCaptureStatus)
    SIZE(CUmemAllocationGranularity_flags) SIZE(CUmemGenericAllocationHandle) SIZE(nvrtcResult) SIZE(CUuuid)
    FACT(__builtin_types_compatible_p(CUhostFn, void (*)(void *)))
    FACT(__builtin_types_compatible_p(CUstreamCallback, void (*)(CUstream, CUresult, void *)))
    FACT(__builtin_types_compatible_p(CUoccupancyB2DSize, size_t (*)(int)))
    SIZE(CUlaunchConfig) FIELD(CUlaunchConfig, gridDimX) FIELD(CUlaunchConfig, gridDimY) FIELD(CUlaunchConfig, gridDimZ)
    FIELD(CUlaunchConfig, blockDimX) FIELD(CUlaunchConfig, blockDimY) FIELD(CUlaunchConfig, blockDimZ)
    FIELD(CUlaunchConfig, sharedMemBytes) FIELD(CUlaunchConfig, hStream) FIELD(CUlaunchConfig, numAttrs)
    SIZE(CUgraphNodeType) SIZE(CUgraphExecUpdateResult) SIZE(CUgraphConditionalHandle) SIZE(cuuint64_t)
    SIZE(CUDA_KERNEL_NODE_PARAMS_v1)
    FIELD(CUDA_KERNEL_NODE_PARAMS_v1, func) FIELD(CUDA_KERNEL_NODE_PARAMS_v1, gridDimX)
    FIELD(CUDA_KERNEL_NODE_PARAMS_v1, gridDimY) FIELD(CUDA_KERNEL_NODE_PARAMS_v1, gridDimZ)
    FIELD(CUDA_KERNEL_NODE_PARAMS_v1, blockDimX) FIELD(CUDA_KERNEL_NODE_PARAMS_v1, blockDimY)
    FIELD(CUDA_KERNEL_NODE_PARAMS_v1, blockDimZ) FIELD(CUDA_KERNEL_NODE_PARAMS_v1, sharedMemBytes)
    FIELD(CUDA_KERNEL_NODE_PARAMS_v1, kernelParams) FIELD(CUDA_KERNEL_NODE_PARAMS_v1, extra)
    SIZE(CUDA_MEMCPY3D)
    FIELD(CUDA_MEMCPY3D, srcXInBytes) FIELD(CUDA_MEMCPY3D, srcY)
    FIELD(CUDA_MEMCPY3D, srcZ) FIELD(CUDA_MEMCPY3D, srcMemoryType)
    FIELD(CUDA_MEMCPY3D, srcHost) FIELD(CUDA_MEMCPY3D, srcDevice)
    FIELD(CUDA_MEMCPY3D, srcArray) FIELD(CUDA_MEMCPY3D, srcPitch)
    FIELD(CUDA_MEMCPY3D, srcHeight) FIELD(CUDA_MEMCPY3D, dstXInBytes)
    FIELD(CUDA_MEMCPY3D, dstY) FIELD(CUDA_MEMCPY3D, dstZ)
    FIELD(CUDA_MEMCPY3D, dstMemoryType) FIELD(CUDA_MEMCPY3D, dstHost)
    FIELD(CUDA_MEMCPY3D, dstDevice) FIELD(CUDA_MEMCPY3D, dstArray)
    FIELD(CUDA_MEMCPY3D, dstPitch) FIELD(CUDA_MEMCPY3D, dstHeight)
    FIELD(CUDA_MEMCPY3D, WidthInBytes) FIELD(CUDA_MEMCPY3D, Height)
    FIELD(CUDA_MEMCPY3D, Depth)
    SIZE(CUDA_MEMSET_NODE_PARAMS)
    FIELD(CUDA_MEMSET_NODE_PARAMS, dst) FIELD(CUDA_MEMSET_NODE_PARAMS, pitch)
    FIELD(CUDA_MEMSET_NODE_PARAMS, value) FIELD(CUDA_MEMSET_NODE_PARAMS, elementSize)
    FIELD(CUDA_MEMSET_NODE_PARAMS, width) FIELD(CUDA_MEMSET_NODE_PARAMS, height)
    SIZE(CUDA_HOST_NODE_PARAMS)
    FIELD(CUDA_HOST_NODE_PARAMS, fn) FIELD(CUDA_HOST_NODE_PARAMS, userData)
    SIZE(CUgraphNodeParams)
    FIELD(CUgraphNodeParams, type) FIELD(CUgraphNodeParams, conditional.handle)
    FIELD(CUgraphNodeParams, conditional.type) FIELD(CUgraphNodeParams, conditional.size)
    FIELD(CUgraphNodeParams, conditional.phGraph_out) FIELD(CUgraphNodeParams, conditional.ctx)
    SIZE(CUgraphExecUpdateResultInfo) FIELD(CUgraphExecUpdateResultInfo, result)
    SIZE(CUmem_advise) SIZE(CUmem_range_attribute)
    SIZE(CUmemLocation) FIELD(CUmemLocation, type) FIELD(CUmemLocation, id)
    SIZE(CUmemAllocationProp) FIELD(CUmemAllocationProp, type) FIELD(CUmemAllocationProp, requestedHandleTypes)
    FIELD(CUmemAllocationProp, location) FIELD(CUmemAllocationProp, allocFlags.gpuDirectRDMACapable)
    SIZE(CUmemAccessDesc) FIELD(CUmemAccessDesc, location) FIELD(CUmemAccessDesc, flags)
    SIZE(CUdevice_P2PAttribute) SIZE(CUmemPool_attribute) SIZE(CUmemRangeHandleType) SIZE(cuuint32_t)
    SIZE(CUtexObject) SIZE(CUsurfObject) SIZE(CUipcMemHandle) SIZE(CUipcEventHandle)
    SIZE(CUDA_MEMCPY3D_PEER)
    FIELD(CUDA_MEMCPY3D_PEER, srcContext) FIELD(CUDA_MEMCPY3D_PEER, dstContext)
    FIELD(CUDA_MEMCPY3D_PEER, srcPitch) FIELD(CUDA_MEMCPY3D_PEER, Depth)
    SIZE(CUmemPoolProps)
    FIELD(CUmemPoolProps, allocType) FIELD(CUmemPoolProps, location)
    FIELD(CUmemPoolProps, maxSize)
    SIZE(CUDA_ARRAY3D_DESCRIPTOR)
    FIELD(CUDA_ARRAY3D_DESCRIPTOR, Width) FIELD(CUDA_ARRAY3D_DESCRIPTOR, Height)
    FIELD(CUDA_ARRAY3D_DESCRIPTOR, Depth) FIELD(CUDA_ARRAY3D_DESCRIPTOR, Format)
    FIELD(CUDA_ARRAY3D_DESCRIPTOR, NumChannels) FIELD(CUDA_ARRAY3D_DESCRIPTOR, Flags)
    SIZE(CUDA_RESOURCE_DESC)
    FIELD(CUDA_RESOURCE_DESC, resType) FIELD(CUDA_RESOURCE_DESC, res.array.hArray)
    FIELD(CUDA_RESOURCE_DESC, res.linear.devPtr) FIELD(CUDA_RESOURCE_DESC, res.linear.format)
    FIELD(CUDA_RESOURCE_DESC, res.linear.numChannels) FIELD(CUDA_RESOURCE_DESC, res.linear.sizeInBytes)
    FIELD(CUDA_RESOURCE_DESC, res.pitch2D.devPtr) FIELD(CUDA_RESOURCE_DESC, res.pitch2D.format)
    FIELD(CUDA_RESOURCE_DESC, res.pitch2D.numChannels) FIELD(CUDA_RESOURCE_DESC, res.pitch2D.width)
    FIELD(CUDA_RESOURCE_DESC, res.pitch2D.height) FIELD(CUDA_RESOURCE_DESC, res.pitch2D.pitchInBytes)
    SIZE(CUDA_TEXTURE_DESC)
    FIELD(CUDA_TEXTURE_DESC, addressMode) FIELD(CUDA_TEXTURE_DESC, filterMode)
    FIELD(CUDA_TEXTURE_DESC, flags) FIELD(CUDA_TEXTURE_DESC, borderColor)
    SIZE(CUjitInputType) SIZE(CUfunc_cache) SIZE(CUlaunchAttributeID) SIZE(CUgraphEdgeData) SIZE(CUlaunchAttribute)
    FIELD(CUlaunchAttribute, id) FIELD(CUlaunchAttribute, value.cooperative) FIELD(CUlaunchAttribute, value.priority)
    FIELD(CUlaunchAttribute, value.programmaticStreamSerializationAllowed) FIELD(CUlaunchAttribute, value.clusterDim.z)
    {nullptr, 0}};
// clang-format on

static void print_type(const char *name, int since, const char *result, const char *parameters) {
  printf("_Static_assert(__builtin_types_compatible_p(__typeof__(%s), %s %s), \"%s since %d\");\n", name, result,
         parameters, name, since);
}

int main(void) {
  for (const struct fact *each = facts; each->text; each++)
    printf("_Static_assert(%s == %lld, \"\");\n", each->text, each->value);
#define DRIVER_TYPE(name, since, need, parameters) print_type(#name, since, "CUresult", #parameters);
#define COMPILER_TYPE(name, since, need, parameters) print_type(#name, since, "nvrtcResult", #parameters);
  DRIVER_ENTRY_POINTS(DRIVER_TYPE)
  COMPILER_ENTRY_POINTS(COMPILER_TYPE)
  return 0;
}
