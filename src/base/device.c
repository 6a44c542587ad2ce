#include "base/device.h"

#include <ctype.h>
#include <string.h>

static cupr_device devices[MAX_DEVICES];
static int device_count;

enum { UUID_DIGITS = 32 };

/* Writes a PCI address as 0000:3b:00.0. The domain and the function may be left out. */
static bool normal_pci_address(const char *text, char address[16]) {
  unsigned long parts[4] = {};
  size_t count = 0;
  char *end;
  do {
    if (!isxdigit((unsigned char)*text)) return false;
    parts[count++] = strtoul(text, &end, 16);
    text = end + 1;
  } while (*end == ':' && count < 3);
  if (count < 2) return false;
  if (count == 2) memmove(parts + 1, parts, 2 * sizeof *parts), parts[0] = 0;
  if (*end == '.' && isxdigit((unsigned char)*text)) parts[3] = strtoul(text, &end, 16);
  if (end[strspn(end, " \t\r\n")] || parts[0] > 0xfffff || parts[1] > 0xff || parts[2] > 0x1f || parts[3] > 7)
    return false;
  snprintf(address, 16, "%04lx:%02lx:%02lx.%lx", parts[0], parts[1], parts[2], parts[3]);
  return true;
}

/* The 32 digits of a UUID, in lower case. */
static bool normal_uuid(const char *text, char digits[UUID_DIGITS + 1]) {
  if (strncasecmp(text, "GPU-", 4) == 0 || strncasecmp(text, "MIG-", 4) == 0) text += 4;
  size_t count = 0;
  for (; *text == '-' || (isxdigit((unsigned char)*text) && count < UUID_DIGITS); text++)
    if (*text != '-') digits[count++] = (char)tolower((unsigned char)*text);
  digits[count] = '\0';
  return count == UUID_DIGITS && !text[strspn(text, " \t\r\n")];
}

static void describe_uuid(cupr_device *device) {
  CUuuid uuid;
  if (!driver_uuid(device->handle, &uuid)) return;
  char *at = device->info.uuid + sprintf(device->info.uuid, "GPU");
  for (size_t i = 0; i < sizeof uuid.bytes; i++)
    at += sprintf(at, "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", (unsigned char)uuid.bytes[i]);
}

static CUresult describe(cupr_device *device, int ordinal) {
  *device = (cupr_device){.ordinal = ordinal};
  cupr_device_info *const info = &device->info;
  char address[32] = "";
  CUresult result = cu.cuDeviceGet(&device->handle, ordinal);
  if (!result) result = cu.cuDeviceGetName(info->name, sizeof info->name - 1, device->handle);
  if (!result) result = cu.cuDeviceTotalMem_v2(&info->total_bytes, device->handle);
  if (!result) result = cu.cuDeviceGetPCIBusId(address, sizeof address - 1, device->handle);
  const struct {
    CUdevice_attribute attribute;
    void *value;
  } needed[] = {{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &info->major},
                {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &info->minor},
                {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &info->multiprocessors},
                {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &device->resident_threads},
                {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &device->block_shared_bytes},
                {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &device->max_grid[0]},
                {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, &device->max_grid[1]},
                {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, &device->max_grid[2]},
                {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, &device->max_block[0]},
                {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, &device->max_block[1]},
                {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, &device->max_block[2]}};
  for (size_t i = 0; i < COUNT_OF(needed) && !result; i++)
    result = cu.cuDeviceGetAttribute(needed[i].value, needed[i].attribute, device->handle);
  if (result) return result;
  device->reaches_pageable = driver_attribute(device->handle, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
  device->has_clusters = gpu_has(device->handle, CUPR_FEATURE_CLUSTERS);
  normal_pci_address(address, info->pci_address);
  describe_uuid(device);
  return CUDA_SUCCESS;
}

cupr_status devices_list(void) {
  CUresult result = cu.cuDeviceGetCount(&device_count);
  if (!result && !device_count) result = CUDA_ERROR_NO_DEVICE;
  if (device_count > MAX_DEVICES) device_count = MAX_DEVICES;
  for (int i = 0; i < device_count && !result; i++) result = describe(&devices[i], i);
  return CHECK(result, "the driver %s cannot list its GPUs", os_library_path(driver.library));
}

cupr_device *device_at(int ordinal) { return ordinal < device_count ? &devices[ordinal] : nullptr; }

cupr_device *device_in_use(void) {
  for (int i = 0; i < device_count; i++)
    if (devices[i].context) return &devices[i];
  return &devices[0];
}

/* The one reference is never released: other libraries share the context, and the last release would reset it. */
SLOW_PATH static CUresult retain_context(cupr_device *device, CUcontext *context) {
  static os_mutex lock = OS_MUTEX_INIT; /* guards the making of contexts */
  os_mutex_lock(&lock);
  CUresult result = CUDA_SUCCESS;
  if (!(*context = device->context)) {
    const CUstreamCaptureMode mode = driver_exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    if (!(result = cu.cuDevicePrimaryCtxRetain(context, device->handle))) device->context = *context;
    driver_exchange_capture_mode(mode);
  }
  os_mutex_unlock(&lock);
  return result;
}

CUresult context_enter(cupr_device *device, context_scope *scope) {
  CUresult result = device_barred(device);
  CUcontext context = atomic_load_explicit(&device->context, memory_order_acquire), current = nullptr;
  if (!result && !context) result = retain_context(device, &context);
  if (!result) result = cu.cuCtxGetCurrent(&current);
  *scope = (context_scope){device, current != context};
  return !result && scope->pushed ? cu.cuCtxPushCurrent_v2(context) : result;
}

CUresult context_leave(const context_scope *scope, CUresult result) {
  CUcontext popped;
  if (scope->pushed) cu.cuCtxPopCurrent_v2(&popped);
  if (result && result != CUDA_ERROR_NOT_READY && result_meaning_of(result)->status == CUPR_ERR_DEVICE_LOST)
    atomic_compare_exchange_strong(&scope->device->fault, &(CUresult){CUDA_SUCCESS}, result);
  return result;
}

cupr_status cupr_device_count(int *count) {
  NEED_OUTPUT(count);
  CUPR_TRY(process_start());
  *count = device_count;
  return CUPR_OK;
}

cupr_status cupr_device_get(int ordinal, cupr_device **device) {
  NEED_OUTPUT(device);
  CUPR_TRY(process_start());
  if (ordinal < 0 || ordinal >= device_count)
    return FAIL(CUPR_ERR_NO_DEVICE,
                "there is no GPU %d: this process sees %d, counted from 0. See CUDA_VISIBLE_DEVICES", ordinal,
                device_count);
  *device = &devices[ordinal];
  return CUPR_OK;
}

cupr_status cupr_device_find(const char *pci_address_or_uuid, cupr_device **device) {
  NEED_OUTPUT(device);
  NEED(pci_address_or_uuid);
  CUPR_TRY(process_start());
  const char *const text = pci_address_or_uuid + strspn(pci_address_or_uuid, " \t");
  char wanted[UUID_DIGITS + 1], uuid[UUID_DIGITS + 1];
  const bool by_address = normal_pci_address(text, wanted);
  if (!by_address && !normal_uuid(text, wanted))
    return REFUSE("\"%.80s\" is neither a PCI address, such as 0000:3b:00.0, nor a UUID as nvidia-smi -L prints it",
                  text);
  if (!by_address) NEED_FEATURE(CUPR_FEATURE_UUIDS);
  for (cupr_device *each = devices; each < devices + device_count && !*device; each++) {
    normal_uuid(each->info.uuid, uuid);
    if (strcmp(wanted, by_address ? each->info.pci_address : uuid) == 0) *device = each;
  }
  if (*device) return CUPR_OK;
  return FAIL(CUPR_ERR_NOT_FOUND, "none of this process's %d GPUs is %s; GPU 0 is %s. See CUDA_VISIBLE_DEVICES",
              device_count, text, by_address ? devices[0].info.pci_address : devices[0].info.uuid);
}

int cupr_device_ordinal(const cupr_device *device) { return device ? device->ordinal : -1; }

cupr_status cupr_device_describe(const cupr_device *device, cupr_device_info *info) {
  NEED_OUTPUT(info);
  NEED(device);
  *info = device->info;
  return CUPR_OK;
}

cupr_status cupr_device_attribute(const cupr_device *device, int attribute, int *value) {
  NEED_OUTPUT(value);
  NEED(device);
  if (attribute <= 0) return REFUSE("%d is not a device attribute: their numbers start at 1", attribute);
  const CUresult result =
      process_barred() ? process_barred() : cu.cuDeviceGetAttribute(value, attribute, device->handle);
  if (result != CUDA_ERROR_INVALID_VALUE)
    return CHECK(result, "cannot read attribute %d of GPU %d", attribute, device->ordinal);
  error_set(result, "this driver (CUDA %d.%d) does not know device attribute %d; a newer one may",
            VERSION_PARTS(driver.own_version), attribute);
  return CUPR_ERR_UNSUPPORTED;
}

cupr_status cupr_device_free_bytes(cupr_device *device, size_t *bytes) {
  NEED_OUTPUT(bytes);
  NEED(device);
  size_t total;
  return CHECK(ON_DEVICE(device, cu.cuMemGetInfo_v2(bytes, &total)), "cannot ask GPU %d for its free memory",
               device->ordinal);
}

cupr_status cupr_device_context(cupr_device *device, struct CUctx_st **context) {
  NEED_OUTPUT(context);
  NEED(device);
  return CHECK(IN_CONTEXT(device, cu.cuCtxGetCurrent(context)), "cannot get the context of GPU %d", device->ordinal);
}

cupr_status cupr_device_push(cupr_device *device) {
  NEED(device);
  CUcontext context;
  CUPR_TRY(cupr_device_context(device, &context));
  return CHECK(cu.cuCtxPushCurrent_v2(context), "cannot make GPU %d current", device->ordinal);
}

/* Works on a lost device too, so that clean-up code can unwind. */
cupr_status cupr_device_pop(cupr_device *device) {
  NEED(device);
  CUcontext current = nullptr;
  CUPR_TRY(
      CHECK(process_barred() ? process_barred() : cu.cuCtxGetCurrent(&current), "cannot pop GPU %d", device->ordinal));
  if (!current || current != device->context)
    return REFUSE("cannot pop GPU %d: its context is not current on this thread. Pair each pop with a push",
                  device->ordinal);
  return CHECK(cu.cuCtxPopCurrent_v2(&current), "cannot pop GPU %d", device->ordinal);
}

CUresult device_drain(cupr_device *device) {
  CUdeviceptr byte;
  if (!device->anchor && !cu.cuMemAlloc_v2(&byte, 1) &&
      !atomic_compare_exchange_strong(&device->anchor, &(CUdeviceptr){}, byte))
    cu.cuMemFree_v2(byte);
  return driver_drain();
}

CUresult device_drop_anchor(cupr_device *device) {
  const CUdeviceptr byte = atomic_exchange(&device->anchor, 0);
  return byte ? ON_DEVICE(device, cu.cuMemFree_v2(byte)) : CUDA_SUCCESS;
}
