/* Registering memory with the card, and the likely causes when the card can't use it. */
#include "machine/machine.h"
#include "rdma/session.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Returns why it could not. */
static const char *register_dma_buf(session *self, unsigned access) {
  const cupr_dma_buf_options options = {.pcie_mapping = self->set.pcie_mapping};
  int descriptor;
  size_t offset;
  if (cupr_memory_export_dma_buf(self->block.memory, &options, &descriptor, &offset))
    return say("%s", cupr_error_message());
  self->region = ibv_reg_dmabuf_mr(self->domain, offset, self->block.bytes, (uintptr_t)self->block.memory, descriptor,
                                   (int)access);
  const int error = errno;
  close(descriptor);
  self->registration = self->set.pcie_mapping ? "dma-buf, through PCIe" : "dma-buf";
  return self->region ? nullptr
                      : say("the card refused the dma-buf (%s), which needs Linux 5.12 and a card's driver that has it",
                            strerror(error));
}

static const char *device_cause(const session *self) {
  if (!attribute_of(self->gpu, GPU_DIRECT_RDMA)) return "this GPU does not report GPUDirect RDMA";
  if (access("/sys/module/nvidia_peermem", F_OK) && access("/sys/module/nv_peer_mem", F_OK))
    return "the module for peer memory is not loaded. Run modprobe nvidia-peermem";
  return "the GPU's BAR1 window may be too small or full. See nvidia-smi -q -d MEMORY";
}

static const char *host_cause(const session *self, int error) {
  struct rlimit limit;
  if (self->set.odp) return "this card or its driver probably lacks on-demand paging. Leave out --odp";
  if (!getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur != RLIM_INFINITY && (error == ENOMEM || error == EPERM))
    return say("this process may lock only %llu KiB. Raise ulimit -l", (unsigned long long)limit.rlim_cur >> 10);
  return cpu_keeps_off(&self->set) ? "managed memory can't be pinned here. Try --odp" : "the kernel's log may say why";
}

void register_block(session *self, unsigned access) {
  const settings *const set = &self->set;
  const bool on_device = self->gpu && set->kind == CUPR_MEMORY_DEVICE, on_demand = set->odp && !on_device;
  if (set->odp && on_device) warn("on-demand paging does not work on device memory, which is registered without it");
  if (self->gpu && set->kind == CUPR_MEMORY_MANAGED && !set->odp) {
    if (!attribute_of(self->gpu, GPU_DIRECT_MANAGED_FROM_HOST))
      fail("RDMA on managed memory needs --odp, since this host has no direct access to it");
    warn("managed memory may need --odp");
  }
  access |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING | (on_demand ? IBV_ACCESS_ON_DEMAND : 0);
  const char *const no_dma_buf = on_device ? register_dma_buf(self, access) : nullptr;
  if (self->region) return;
  if (set->dma_buf)
    fail("cannot register device memory: %s. Without --use_cuda_dmabuf, peer memory is tried too", no_dma_buf);
  self->registration = on_device ? "peer memory" : on_demand ? "on-demand paging" : "pinned pages";
  self->region =
      ibv_reg_mr_iova2(self->domain, self->block.memory, self->block.bytes, (uintptr_t)self->block.memory, access);
  const int error = errno;
  if (self->region) return;
  if (on_device)
    fail("cannot register device memory. As peer memory (%s): %s. As a dma-buf: %s", strerror(error),
         device_cause(self), no_dma_buf);
  fail("cannot register %zu KiB (%s): %s", self->block.bytes >> 10, strerror(error), host_cause(self, error));
}

const char *completion_cause(const session *self, enum ibv_wc_status status) {
  switch (status) {
  case IBV_WC_LOC_PROT_ERR:
  case IBV_WC_LOC_ACCESS_ERR:
    return self->invalidated ? "the buffer was freed, as --cuda_force_invalidation asked"
           : self->gpu ? "the card can't reach this side's memory. ACS on a PCIe switch or the IOMMU may block its way "
                         "to the GPU"
                       : "the card can't reach this side's memory";
  case IBV_WC_REM_ACCESS_ERR:
    return "the other side's buffer is smaller than the message, or has been freed. Check -s and the test there";
  case IBV_WC_REM_OP_ERR:
    return "the other side's card can't reach its memory. If that is a GPU's, check ACS and the IOMMU there";
  case IBV_WC_LOC_LEN_ERR:
  case IBV_WC_REM_INV_REQ_ERR: return "the two sides differ in -s, -m or -o, or the other side's card lacks this verb";
  case IBV_WC_RETRY_EXC_ERR:
    return "no answer came from the other card. Check that it is still running, and the GID (-x), the MTU (-m) and the "
           "route";
  case IBV_WC_RNR_RETRY_EXC_ERR: return "the other side posted no receives. Check that it runs the same test";
  case IBV_WC_WR_FLUSH_ERR: return "the queue pair had failed before, probably because of the other side";
  default: return "the kernel's log may say why";
  }
}
