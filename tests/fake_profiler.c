/* A tool for NVTX to load, as Nsight does. It writes each call as a line of `profiler_log`. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define LOG(...) snprintf(profiler_log + strlen(profiler_log), sizeof profiler_log - strlen(profiler_log), __VA_ARGS__)

EXPORT char profiler_log[1024];
EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_of);

static void note(const char *what, const nvtxEventAttributes_t *label) {
  LOG("%s '%s' %x\n", what, label->message.ascii, label->colorType == NVTX_COLOR_ARGB ? label->color : 0);
}

static int push(const nvtxEventAttributes_t *label) { return note("push", label), 0; }
static int pop(void) { return LOG("pop\n"), 0; }
static nvtxRangeId_t start(const nvtxEventAttributes_t *label) { return note("start", label), 42; }
static void end(nvtxRangeId_t range) { LOG("end %d\n", (int)range); }
static void mark(const nvtxEventAttributes_t *label) { note("mark", label); }
static void name_device(int device, const char *name) { LOG("device %d '%s'\n", device, name); }
static void name_handle(void *handle, const char *name) { LOG("%p '%s'\n", handle, name); }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_of) {
  const NvtxExportTableCallbacks *const callbacks = table_of(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable core, cuda;
  unsigned size;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &core, &size) ||
      !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CUDA, &cuda, &size))
    return 0;
  *core[NVTX_CBID_CORE_RangePushEx] = (NvtxFunctionPointer)push;
  *core[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
  *core[NVTX_CBID_CORE_RangeStartEx] = (NvtxFunctionPointer)start;
  *core[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end;
  *core[NVTX_CBID_CORE_MarkEx] = (NvtxFunctionPointer)mark;
  *cuda[NVTX_CBID_CUDA_NameCuDeviceA] = (NvtxFunctionPointer)name_device;
  *cuda[NVTX_CBID_CUDA_NameCuStreamA] = (NvtxFunctionPointer)name_handle;
  *cuda[NVTX_CBID_CUDA_NameCuEventA] = (NvtxFunctionPointer)name_handle;
  return 1;
}
