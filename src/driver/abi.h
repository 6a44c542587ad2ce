/* The part of CUDA's ABI that we call, under CUDA's names. tests/abi holds it against the real cuda.h. */
#ifndef DRIVER_ABI_H
#define DRIVER_ABI_H

#include "driver/constants.h"

#include <stddef.h>
#include <stdint.h>

#define ABI_RESULT(name, value, ...) name = (value),
#define ABI_CONSTANT(name, value) name = (value),
enum { DRIVER_RESULTS(ABI_RESULT) DRIVER_CONSTANTS(ABI_CONSTANT) COMPILER_CONSTANTS(ABI_CONSTANT) };

#define CU_STREAM_LEGACY ((CUstream)0x1)
#define CU_STREAM_PER_THREAD ((CUstream)0x2)

/* CUDA's enums. */
typedef int CUresult, CUdevice_attribute, CUfunction_attribute, CUpointer_attribute, CUjit_option;
typedef int CUstreamCaptureMode, CUstreamCaptureStatus, CUmemAllocationGranularity_flags, nvrtcResult;

typedef int CUdevice;
typedef unsigned long long CUdeviceptr, CUmemGenericAllocationHandle;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct nvrtc_program *nvrtcProgram;

typedef void (*CUhostFn)(void *data);
typedef void (*CUstreamCallback)(CUstream stream, CUresult status, void *data);
typedef size_t (*CUoccupancyB2DSize)(int block_size);

typedef struct CUuuid {
  char bytes[16];
} CUuuid;

typedef struct CUlaunchConfig {
  unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
  CUstream hStream;
  struct CUlaunchAttribute *attrs;
  unsigned numAttrs;
} CUlaunchConfig;

typedef struct CUmemLocation {
  int type, id;
} CUmemLocation;

typedef struct CUmemAllocationProp {
  int type, requestedHandleTypes;
  CUmemLocation location;
  void *win32HandleMetaData;
  struct {
    unsigned char compressionType, gpuDirectRDMACapable, reserved[6];
  } allocFlags;
} CUmemAllocationProp;

typedef struct CUmemAccessDesc {
  CUmemLocation location;
  int flags;
} CUmemAccessDesc;

#endif
