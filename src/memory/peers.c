#include "memory/peers.h"

#include "memory/mapping.h"

#include <cuprum/peer.h>

static CUresult check_peers(const cupr_device *reader, const cupr_device *owner) {
  int can = 0;
  const CUresult result = cu.cuDeviceCanAccessPeer(&can, reader->handle, owner->handle);
  return result || can ? result : CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
}

static CUresult enable(const cupr_device *reader, cupr_device *owner) {
  CUresult result = check_peers(reader, owner);
  if (!result) result = cu.cuCtxEnablePeerAccess(owner->context, 0);
  if (result == CUDA_ERROR_PEER_ACCESS_UNSUPPORTED) owner->closed_to |= device_bit(reader);
  return result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED ? CUDA_SUCCESS : result;
}

SLOW_PATH CUresult peer_open(cupr_device *reader, cupr_device *owner) {
  if (reader == owner || owner->reached_by & device_bit(reader)) return CUDA_SUCCESS;
  if (owner->closed_to & device_bit(reader)) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  CUresult result = IN_CONTEXT(owner, CUDA_SUCCESS); /* it may have no context yet */
  if (!result) result = ON_DEVICE(reader, enable(reader, owner));
  return result ? result : mapping_admit(reader, owner);
}

CUresult peer_open_pool(const cupr_device *reader, cupr_pool *from) {
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, reader->handle}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  if (reader == from->device || from->reached_by & device_bit(reader)) return CUDA_SUCCESS;
  CUresult result = check_peers(reader, from->device);
  if (!result) result = ON_DEVICE(from->device, cu.cuMemPoolSetAccess(from->handle, &access, 1));
  if (!result) from->reached_by |= device_bit(reader);
  return result;
}

void peers_connect(cupr_device *one, cupr_device *other) {
  peer_open(one, other);
  peer_open(other, one);
}

cupr_status cupr_peer_enable(cupr_device *device, cupr_device *peer) {
  NEED(device);
  NEED(peer);
  return CHECK(process_barred() ? process_barred() : peer_open(device, peer), "cannot let GPU %d reach GPU %d",
               device->ordinal, peer->ordinal);
}

cupr_status cupr_peer_describe(const cupr_device *device, const cupr_device *peer, cupr_peer_info *info) {
  NEED_OUTPUT(info);
  NEED(device);
  NEED(peer);
  const bool same = device == peer;
  int can = same, atomics = same, rank = 0;
  CUresult result = process_barred();
  if (!result && !same) result = cu.cuDeviceCanAccessPeer(&can, device->handle, peer->handle);
  if (!result && !same && can)
    result = cu.cuDeviceGetP2PAttribute(&atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, device->handle,
                                        peer->handle);
  if (!result && !same && can)
    result = cu.cuDeviceGetP2PAttribute(&rank, CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK, device->handle, peer->handle);
  CUPR_TRY(CHECK(result, "cannot ask how GPU %d reaches GPU %d", device->ordinal, peer->ordinal));
  *info = (cupr_peer_info){can, same || peer->reached_by & device_bit(device), atomics, rank, {0}};
  return CUPR_OK;
}
