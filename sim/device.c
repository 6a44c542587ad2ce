/* Devices and contexts. */
#include "capture.h"
#include "kernel.h"
#include "memory.h"
#include "module/model.h"

enum { CONTEXT_STACK = 64 };

static thread_local CUcontext stack[CONTEXT_STACK];
static thread_local unsigned depth;

CUcontext current_context(void) { return depth ? stack[depth - 1] : nullptr; }

CUresult cuInit(unsigned flags) {
  ENTER(cuInit, NEEDS_NOTHING);
  REQUIRE(!flags, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(sim.device_count, CUDA_ERROR_NO_DEVICE);
  if (!sim.initialised) PASS(memory_start());
  sim.initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  ENTER(cuDriverGetVersion, NEEDS_NOTHING);
  *version = sim.version;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  ENTER(cuDeviceGetCount, NEEDS_INIT);
  *count = sim.device_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  ENTER(cuDeviceGet, NEEDS_INIT);
  NEED_DEVICE(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int bytes, CUdevice device) {
  ENTER(cuDeviceGetName, NEEDS_INIT);
  NEED_DEVICE(device);
  snprintf(name, (size_t)bytes, "cuprum simulated GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *address, int bytes, CUdevice device) {
  ENTER(cuDeviceGetPCIBusId, NEEDS_INIT);
  NEED_DEVICE(device);
  snprintf(address, (size_t)bytes, "0000:%02X:00.0", 0x3b + (unsigned)device);
  return CUDA_SUCCESS;
}

static CUresult get_uuid(CUuuid *uuid, CUdevice device) {
  NEED_DEVICE(device);
  *uuid = (CUuuid){"cuprum-sim-gpu-"};
  uuid->bytes[sizeof uuid->bytes - 1] = (char)device;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
  ENTER(cuDeviceGetUuid, NEEDS_INIT);
  return get_uuid(uuid, device);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  ENTER(cuDeviceGetUuid_v2, NEEDS_INIT);
  return get_uuid(uuid, device);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
  ENTER(cuDeviceTotalMem_v2, NEEDS_INIT);
  NEED_DEVICE(device);
  *bytes = sim.memory_bytes;
  return CUDA_SUCCESS;
}

static int last_attribute(void) {
  static const struct {
    int version, last;
  } known[] = {{13000, 147}, {12000, 129}, {11070, 124}, {11020, 115}, {11000, 111}, {10020, 105}, {9020, 101}};
  for (size_t i = 0; i < COUNT_OF(known); i++)
    if (sim.version >= known[i].version) return known[i].last;
  return CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
}

/* Attributes that nothing here models are 0. */
static int attribute_value(CUdevice_attribute attribute) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return MAX_THREADS;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return MAX_BLOCK_Z;
  case CU_DEVICE_ATTRIBUTE_MAX_PITCH:
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return UINT16_MAX;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return DEFAULT_SHARED_BYTES;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    return (int)(architecture_numbered(sim_architecture())->block_shared_kib * KIB);
  case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return sim_architecture() >= 90;
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return SIM_WARP;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return MULTIPROCESSORS;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return RESIDENT_THREADS;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return sim_architecture() / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return sim_architecture() % 10;
  case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT: return 512;
  case CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT: return 32;
  case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
  case CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
  case CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR:
  case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
  case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
  case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
  case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
  case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
  case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: return 1;
  default: return 0;
  }
}

static int overrides[256]; /* one more than the value */

int sim_attribute(CUdevice_attribute attribute) {
  return overrides[attribute] ? overrides[attribute] - 1 : attribute_value(attribute);
}

void sim_set_attribute(int attribute, int value) {
  pthread_mutex_lock(&sim.lock);
  if ((size_t)attribute < COUNT_OF(overrides)) overrides[attribute] = value < 0 ? 0 : value + 1;
  pthread_mutex_unlock(&sim.lock);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  ENTER(cuDeviceGetAttribute, NEEDS_INIT);
  NEED_DEVICE(device);
  REQUIRE(attribute > 0 && attribute <= last_attribute(), CUDA_ERROR_INVALID_VALUE);
  *value = sim_attribute(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  ENTER(cuDeviceCanAccessPeer, NEEDS_INIT);
  NEED_DEVICE(device);
  NEED_DEVICE(peer);
  *can = can_be_peers(device, peer);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice device, CUdevice peer) {
  ENTER(cuDeviceGetP2PAttribute, NEEDS_INIT);
  NEED_DEVICE(device);
  REQUIRE(device != peer, CUDA_ERROR_INVALID_DEVICE);
  *value = attribute != CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK && can_be_peers(device, peer);
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  ENTER(cuCtxEnablePeerAccess, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  REQUIRE(peer && !flags, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(can_be_peers(current_context()->ordinal, peer->ordinal), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  REQUIRE(!(current_context()->peers >> peer->ordinal & 1), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  current_context()->peers |= 1U << peer->ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  ENTER(cuDevicePrimaryCtxRetain, NEEDS_INIT);
  NEED_DEVICE(device);
  *context = &sim.contexts[device];
  (*context)->ordinal = device;
  if (!(*context)->legacy) (*context)->legacy = queue_open(*context, false);
  REQUIRE((*context)->legacy, CUDA_ERROR_OUT_OF_MEMORY);
  sim.census.contexts += !(*context)->retained++;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  ENTER(cuCtxGetCurrent, NEEDS_INIT);
  *context = current_context();
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  ENTER(cuCtxPushCurrent_v2, NEEDS_INIT);
  REQUIRE(context >= sim.contexts && context < sim.contexts + sim.device_count && context->retained,
          CUDA_ERROR_INVALID_CONTEXT);
  REQUIRE(depth < CONTEXT_STACK, CUDA_ERROR_OUT_OF_MEMORY);
  stack[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  ENTER(cuCtxPopCurrent_v2, NEEDS_INIT);
  REQUIRE(depth, CUDA_ERROR_INVALID_CONTEXT);
  depth--;
  if (context) *context = stack[depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  ENTER(cuCtxGetDevice, NEEDS_CONTEXT);
  *device = current_context()->ordinal;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
  ENTER(cuCtxSynchronize, NEEDS_CONTEXT);
  PASS(capture_check_context(current_context()));
  return context_await(current_context());
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  ENTER(cuCtxGetStreamPriorityRange, NEEDS_CONTEXT);
  *least = 0;
  *greatest = GREATEST_PRIORITY;
  return CUDA_SUCCESS;
}
