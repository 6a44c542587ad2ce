/* Devices: one object for each GPU, on its primary context, alive as long as the process. There is no init call, and
 * a GPU gets its context only when something is made on it. */
#ifndef CUPRUM_DEVICE_H
#define CUPRUM_DEVICE_H

#include "error.h"

/** How many GPUs there are. With none, the count is 0 and the status is CUPR_ERR_NO_DRIVER or CUPR_ERR_NO_DEVICE. */
CUPR_CHECKED cupr_status cupr_device_count(int *count);

/** The GPU with this ordinal, counted from 0. CUPR_ERR_NO_DEVICE if there is none. */
CUPR_CHECKED cupr_status cupr_device_get(int ordinal, cupr_device **device);

/** The GPU with this PCI address ("0000:3b:00.0", "3B:00.0", or nvidia-smi's longer form) or UUID (with or without
 * "GPU-" and dashes). CUPR_ERR_ARGUMENT if the text is neither, CUPR_ERR_NOT_FOUND if no GPU has it. */
CUPR_CHECKED cupr_status cupr_device_find(const char *pci_address_or_uuid, cupr_device **device);

/** The number that cupr_device_get takes; -1 for NULL. */
CUPR_API int cupr_device_ordinal(const cupr_device *device);

typedef struct cupr_device_info {
  char name[256];
  char pci_address[16]; /* as "0000:3b:00.0" */
  char uuid[48];        /* as nvidia-smi prints it; empty before CUDA 9.2 */
  int major, minor;     /* compute capability */
  int multiprocessors;
  size_t total_bytes;
  uint64_t reserved[8];
} cupr_device_info;

/** What never changes about a GPU. Makes no context. */
CUPR_CHECKED cupr_status cupr_device_describe(const cupr_device *device, cupr_device_info *info);

/** Any attribute, by its CUdevice_attribute number. CUPR_ERR_UNSUPPORTED if this driver does not know it. */
CUPR_CHECKED cupr_status cupr_device_attribute(const cupr_device *device, int attribute, int *value);

/** The memory that the driver has free now. cuprum's cache counts as taken. */
CUPR_CHECKED cupr_status cupr_device_free_bytes(cupr_device *device, size_t *bytes);

/** Waits for all work on the GPU, other libraries' too. */
CUPR_CHECKED cupr_status cupr_device_sync(cupr_device *device);

/** Makes the GPU's context current on this thread, for cuBLAS or <<<>>>. cuprum itself needs none. */
CUPR_CHECKED cupr_status cupr_device_push(cupr_device *device);

/** Undoes cupr_device_push. CUPR_ERR_ARGUMENT, and no change, if this GPU's context is not the current one. */
CUPR_CHECKED cupr_status cupr_device_pop(cupr_device *device);

/** The primary context, which stays the library's to release. */
CUPR_CHECKED cupr_status cupr_device_context(cupr_device *device, struct CUctx_st **context);

#endif
