/* Memory and events for other processes, and dma-bufs for other devices. */
#include "base/hash.h"
#include "memory/dedicated.h"
#include "memory/index.h"
#include "os/process.h"
#include "stream/event.h"

#include <cuprum/share.h>
#include <string.h>

enum { TICKET_VERSION = 1 };
static const char MEMORY_MARK[8] = "cuprmem", EVENT_MARK[8] = "cuprevt";

/* It has no padding. The driver trusts its handle, so nothing damaged may reach it. */
typedef struct ticket_contents {
  char mark[8];
  uint32_t version, process;
  uint64_t offset, bytes; /* of the block, in its allocation */
  char pci_address[16];
  CUipcMemHandle handle;
  uint64_t checksum;
} ticket_contents;
static_assert(sizeof(ticket_contents) <= sizeof(cupr_ticket), "a ticket holds its contents");

static void seal(ticket_contents *contents, const char mark[8], const cupr_device *device, cupr_ticket *ticket) {
  memcpy(contents->mark, mark, sizeof contents->mark);
  memcpy(contents->pci_address, device->info.pci_address, sizeof contents->pci_address);
  contents->version = TICKET_VERSION;
  contents->process = os_process_id();
  contents->checksum = hash_bytes(contents, offsetof(ticket_contents, checksum));
  memcpy(ticket, contents, sizeof *contents);
}

static cupr_status unseal(const cupr_ticket *ticket, const char mark[8], ticket_contents *contents) {
  memcpy(contents, ticket, sizeof *contents);
  if (contents->checksum != hash_bytes(contents, offsetof(ticket_contents, checksum)) ||
      contents->version != TICKET_VERSION)
    return REFUSE("the ticket is damaged, or is from another version of cuprum. Send all %zu of its bytes",
                  sizeof *ticket);
  if (memcmp(contents->mark, mark, sizeof contents->mark) != 0)
    return REFUSE("the ticket is for %s",
                  mark == MEMORY_MARK ? "an event, not for memory" : "memory, not for an event");
  return CUPR_OK;
}

/* Processes in different containers can have one id, so that explains a failure but does not cause one. */
static cupr_status explain_import(CUresult result, const ticket_contents *contents, const cupr_device *device) {
  if (result && contents->process == os_process_id())
    return REFUSE("the ticket is this process's own. Use what was exported");
  return CHECK(
      result,
      "cannot import from process %u and its GPU %.15s to GPU %d. That process must still have what it exported",
      contents->process, contents->pci_address, device->ordinal);
}

static cupr_status find_shareable(const void *memory, backing *whole, ticket_contents *contents) {
  CUPR_TRY(CHECK(process_barred(), "cannot export %p", memory));
  ledger_lock();
  const block *const live = index_block_given_as(memory);
  const bool shareable = live && live->segment->shareable;
  if (shareable) {
    *whole = live->segment->memory;
    *contents = (ticket_contents){.offset = live->address - whole->base, .bytes = live->requested};
  }
  ledger_unlock();
  if (!live) return REFUSE("cannot export %p: it is not the start of a live block of cuprum's", memory);
  return shareable
             ? CUPR_OK
             : REFUSE(
                   "cannot export %p: its pages may hold other blocks. Allocate it with the option .shareable = true",
                   memory);
}

cupr_status cupr_memory_export(const void *memory, cupr_ticket *ticket) {
  NEED_OUTPUT(ticket);
  backing whole;
  ticket_contents contents;
  CUPR_TRY(find_shareable(memory, &whole, &contents));
  CUPR_TRY(
      CHECK(ON_DEVICE(whole.device, cu.cuIpcGetMemHandle(&contents.handle, whole.base)), "cannot export %p", memory));
  seal(&contents, MEMORY_MARK, whole.device, ticket);
  return CUPR_OK;
}

/* The driver gives a second opening the address of the first, and counts it. Before CUDA 11.1 it refuses. */
static CUresult open_once(const ticket_contents *contents, CUdeviceptr *address, bool *again) {
  const CUresult result = driver_open_memory(contents->handle, address);
  if ((*again = result == CUDA_ERROR_ALREADY_MAPPED)) return CUDA_SUCCESS;
  ledger_lock();
  *again = !result && index_segment(*address);
  ledger_unlock();
  return *again ? cu.cuIpcCloseMemHandle(*address) : result;
}

static cupr_status import(cupr_device *device, const ticket_contents *contents, void **memory) {
  CUdeviceptr address = 0;
  bool again = false;
  CUresult result = ON_DEVICE(device, open_once(contents, &address, &again));
  if (again && !retired_collect(device, true)) result = ON_DEVICE(device, open_once(contents, &address, &again));
  CUPR_TRY(explain_import(result, contents, device));
  if (again) return REFUSE("this process has imported that block already");

  const backing mapped = {device, BACKING_IMPORTED, address, contents->offset + contents->bytes};
  CUPR_TRY(CHECK(dedicated_stand_in(&mapped, CUPR_MEMORY_DEVICE, contents->offset, nullptr), "cannot import a block"));
  *memory = (void *)(address + contents->offset);
  return CUPR_OK;
}

cupr_status cupr_memory_import(cupr_device *device, const cupr_ticket *ticket, void **memory, size_t *bytes) {
  static os_mutex lock = OS_MUTEX_INIT; /* one import at a time, so that a second one finds the first */
  if (bytes) *bytes = 0;
  NEED_OUTPUT(memory);
  NEED(device);
  NEED(ticket);
  ticket_contents contents;
  CUPR_TRY(unseal(ticket, MEMORY_MARK, &contents));
  CUPR_TRY(CHECK(device_barred(device), "cannot import a block"));
  os_mutex_lock(&lock);
  const cupr_status status = import(device, &contents, memory);
  os_mutex_unlock(&lock);
  if (bytes && !status) *bytes = contents.bytes;
  return status;
}

cupr_status cupr_event_export(const cupr_event *event, cupr_ticket *ticket) {
  NEED_OUTPUT(ticket);
  NEED(event);
  if (!event->shared) return REFUSE("cannot export the event: create it with the option .shareable = true");
  ticket_contents contents = {};
  CUPR_TRY(CHECK(ON_DEVICE(event->device, cu.cuIpcGetEventHandle(&contents.handle, event->handle)),
                 "cannot export the event"));
  seal(&contents, EVENT_MARK, event->device, ticket);
  return CUPR_OK;
}

static CUresult open_event(cupr_device *device, const ticket_contents *contents, cupr_event **event) {
  CUevent handle;
  const CUresult result = cu.cuIpcOpenEventHandle(&handle, contents->handle);
  return result ? result : event_adopt(device, handle, false, true, event);
}

cupr_status cupr_event_import(cupr_device *device, const cupr_ticket *ticket, cupr_event **event) {
  NEED_OUTPUT(event);
  NEED(device);
  NEED(ticket);
  ticket_contents contents;
  CUPR_TRY(unseal(ticket, EVENT_MARK, &contents));
  return explain_import(ON_DEVICE(device, open_event(device, &contents, event)), &contents, device);
}

cupr_status cupr_memory_export_dma_buf(const void *memory, const cupr_dma_buf_options *options, int *descriptor,
                                       size_t *offset) {
  NEED(descriptor);
  *descriptor = -1;
  NEED_OUTPUT(offset);
  TAKE_OPTIONS(options);
  backing whole;
  ticket_contents block_at;
  CUPR_TRY(find_shareable(memory, &whole, &block_at));
  CUPR_TRY(
      device_check_feature(whole.device, options->pcie_mapping ? CUPR_FEATURE_PCIE_MAPPING : CUPR_FEATURE_DMA_BUF));
  int made = -1;
  const CUresult result = ON_DEVICE(
      whole.device,
      cu.cuMemGetHandleForAddressRange(&made, whole.base, whole.bytes, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD,
                                       options->pcie_mapping ? CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE : 0));
  if (options->pcie_mapping && (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_NOT_SUPPORTED))
    return FAIL(CUPR_ERR_UNSUPPORTED, "GPU %d has no pcie_mapping: only one with another link to the CPU does",
                whole.device->ordinal);
  CUPR_TRY(CHECK(result, "cannot export %p as a dma-buf", memory));
  *descriptor = made;
  *offset = block_at.offset;
  return CUPR_OK;
}
