/* Sharing device memory and events with other processes on this machine, and memory with other devices.
 *
 * Memory must be allocated with the option .shareable, which gives it pages of its own: whoever gets it sees no other
 * block's bytes. cuprum can't see their work, so the owner must keep the block or event until they are done with it. */
#ifndef CUPRUM_SHARE_H
#define CUPRUM_SHARE_H

#include "error.h"

/** Plain bytes, to be sent by any means. Whoever has them can read and write what they stand for. */
typedef struct cupr_ticket {
  unsigned char bytes[192];
} cupr_ticket;

/** A ticket for the whole block that starts at `memory`. */
CUPR_CHECKED cupr_status cupr_memory_export(const void *memory, cupr_ticket *ticket);

/** Maps another process's block, on its own GPU or on one with peer access to that. It is checked and tracked as any
 * block is, and cupr_free or cupr_release unmaps it. A process can have it mapped once at a time. `bytes` may be NULL.
 * A damaged ticket, or the process's own, is CUPR_ERR_ARGUMENT. */
CUPR_CHECKED cupr_status cupr_memory_import(cupr_device *device, const cupr_ticket *ticket, void **memory,
                                            size_t *bytes);

/** A ticket for an event that was created with .shareable. */
CUPR_CHECKED cupr_status cupr_event_export(const cupr_event *event, cupr_ticket *ticket);

/** Another process's event, to be ended with cupr_event_destroy. A wait is for the latest record that either process
 * had made by then, so tell the other side after recording. A graph can't use it. */
CUPR_CHECKED cupr_status cupr_event_import(cupr_device *device, const cupr_ticket *ticket, cupr_event **event);

typedef struct cupr_dma_buf_options {
  bool pcie_mapping; /* through the GPU's PCIe window, where it has another link too. Needs CUDA 12.8 */
  uint64_t reserved[4];
} cupr_dma_buf_options;

/** A Linux dma-buf for the block that starts at `memory`, as ibv_reg_dmabuf_mr takes. The block is at *offset in it.
 * The descriptor is the caller's to close, and is -1 on failure. Needs CUDA 11.7 and NVIDIA's open kernel module. */
CUPR_CHECKED cupr_status cupr_memory_export_dma_buf(const void *memory, const cupr_dma_buf_options *options,
                                                    int *descriptor, size_t *offset);

#endif
