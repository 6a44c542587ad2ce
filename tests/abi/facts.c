#include "facts.h"

#include "driver/constants.h"
#include "driver/table.h"

#include <stddef.h>
#include <stdint.h>

#ifdef AGAINST_NVIDIA
/* This makes cuda.h declare every export under its exact name. Our table's types are then NVIDIA's own. */
#define __CUDA_API_VERSION_INTERNAL // NOLINT
#include <cuda.h>
#include <nvrtc.h>
#define FACTS nvidias_facts
#define SAME_TYPE(name, result, parameters)                                                                            \
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#define DRIVER_TYPE(name, since, need, parameters) SAME_TYPE(name, CUresult, parameters)
#define COMPILER_TYPE(name, since, need, parameters) SAME_TYPE(name, nvrtcResult, parameters)
DRIVER_ENTRY_POINTS(DRIVER_TYPE)
COMPILER_ENTRY_POINTS(COMPILER_TYPE)
#else
#include "driver/abi.h"
#define FACTS our_facts
#endif

#define FACT(expression) {#expression, (long long)(expression)},
#define RESULT(name, ...) FACT(name)
#define CONSTANT(name, value) FACT(name)
#define SIZE(type) FACT(sizeof(type))
#define FIELD(type, field) FACT(offsetof(type, field)) FACT(sizeof(__typeof__(((type *)0)->field)))

// clang-format off
const fact *FACTS(void) {
  static const fact facts[] = {
    DRIVER_RESULTS(RESULT) DRIVER_CONSTANTS(CONSTANT) COMPILER_CONSTANTS(CONSTANT)
    FACT((intptr_t)CU_STREAM_LEGACY) FACT((intptr_t)CU_STREAM_PER_THREAD)
    SIZE(CUresult) SIZE(CUdevice) SIZE(CUdeviceptr) SIZE(CUdevice_attribute) SIZE(CUfunction_attribute)
    SIZE(CUpointer_attribute) SIZE(CUjit_option) SIZE(CUstreamCaptureMode) SIZE(CUstreamCaptureStatus)
    SIZE(CUmemAllocationGranularity_flags) SIZE(CUmemGenericAllocationHandle) SIZE(nvrtcResult) SIZE(CUuuid)
    FACT(__builtin_types_compatible_p(CUhostFn, void (*)(void *)))
    FACT(__builtin_types_compatible_p(CUstreamCallback, void (*)(CUstream, CUresult, void *)))
    FACT(__builtin_types_compatible_p(CUoccupancyB2DSize, size_t (*)(int)))
    SIZE(CUlaunchConfig) FIELD(CUlaunchConfig, gridDimX) FIELD(CUlaunchConfig, gridDimY) FIELD(CUlaunchConfig, gridDimZ)
    FIELD(CUlaunchConfig, blockDimX) FIELD(CUlaunchConfig, blockDimY) FIELD(CUlaunchConfig, blockDimZ)
    FIELD(CUlaunchConfig, sharedMemBytes) FIELD(CUlaunchConfig, hStream) FIELD(CUlaunchConfig, numAttrs)
    SIZE(CUmemLocation) FIELD(CUmemLocation, type) FIELD(CUmemLocation, id)
    SIZE(CUmemAllocationProp) FIELD(CUmemAllocationProp, type) FIELD(CUmemAllocationProp, requestedHandleTypes)
    FIELD(CUmemAllocationProp, location) FIELD(CUmemAllocationProp, allocFlags.gpuDirectRDMACapable)
    SIZE(CUmemAccessDesc) FIELD(CUmemAccessDesc, location) FIELD(CUmemAccessDesc, flags)
    {NULL, 0}};
  return facts;
}
