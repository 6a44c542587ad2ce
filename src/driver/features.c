#include "driver/features.h"

#include "driver/portable.h"

#include <string.h>

#define GRAPH_CALLS                                                                                                    \
  "cuGraphCreate cuGraphDestroy cuGraphInstantiate cuGraphLaunch cuGraphExecDestroy cuGraphAddEmptyNode "              \
  "cuGraphAddKernelNode cuGraphAddMemcpyNode cuGraphAddMemsetNode cuGraphAddHostNode cuGraphAddChildGraphNode "        \
  "cuGraphKernelNodeSetParams cuGraphMemcpyNodeSetParams cuGraphMemsetNodeSetParams cuGraphHostNodeSetParams "         \
  "cuGraphGetNodes cuGraphGetEdges cuGraphNodeGetType cuGraphKernelNodeGetParams cuGraphChildGraphNodeGetGraph "
#define CAPTURE_CALLS                                                                                                  \
  GRAPH_CALLS "cuStreamBeginCapture_v2 cuStreamEndCapture cuStreamIsCapturing cuStreamGetCaptureInfo "                 \
              "cuThreadExchangeStreamCaptureMode cuLaunchHostFunc "
#define UPDATE_CALLS                                                                                                   \
  GRAPH_CALLS "cuGraphExecKernelNodeSetParams cuGraphExecMemcpyNodeSetParams cuGraphExecMemsetNodeSetParams "          \
              "cuGraphExecUpdate "
#define MAPPING_CALLS                                                                                                  \
  "cuMemGetAllocationGranularity cuMemAddressReserve cuMemAddressFree cuMemCreate cuMemRelease cuMemMap cuMemUnmap "   \
  "cuMemSetAccess "
#define POOL_CALLS                                                                                                     \
  "cuDeviceGetDefaultMemPool cuMemPoolCreate cuMemPoolDestroy cuMemPoolSetAttribute cuMemPoolGetAttribute "            \
  "cuMemPoolSetAccess cuMemPoolTrimTo cuMemAllocFromPoolAsync cuMemFreeAsync "

#define GPU(text, first) .gpu = (text), .attributes = {CU_DEVICE_ATTRIBUTE_##first}
#define WITH_MAPPING GPU("virtual memory", VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)
#define WITH_POOLS GPU("memory pools", MEMORY_POOLS_SUPPORTED)
#define WITH_COOPERATION GPU("sm_60, without MPS", COOPERATIVE_LAUNCH)
#define WITH_DMA_BUF                                                                                                   \
  GPU("NVIDIA's open kernel module, Linux 5.12, and a data-centre or workstation GPU", DMA_BUF_SUPPORTED)

// clang-format off
static feature_facts facts[FEATURE_COUNT] = {
  [CUPR_FEATURE_MANAGED_ADVICE] = {.name = "managed_advice", "a hint, advice or a prefetch", "", "it is skipped",
    GPU("concurrent managed access", CONCURRENT_MANAGED_ACCESS)},
  [CUPR_FEATURE_COOPERATIVE] = {.name = "cooperative", "a cooperative launch", "", WITH_COOPERATION},
  [CUPR_FEATURE_UUIDS] = {.name = "uuids", "finding a GPU by UUID", "cuDeviceGetUuid"},
  [CUPR_FEATURE_POINTER_DEVICE] = {.name = "pointer_device", "asking for a pointer's GPU", "", "its context is asked",
    .since = 9020},
  [CUPR_FEATURE_HOST_FUNCTIONS] = {.name = "host_functions", "a host call", "cuLaunchHostFunc", "it is a stream callback"},
  [CUPR_FEATURE_GRAPHS] = {.name = "graphs", "using graphs", GRAPH_CALLS},
  [CUPR_FEATURE_CAPTURE] = {.name = "capture", "capturing a stream", CAPTURE_CALLS},
  [CUPR_FEATURE_GRAPH_UPDATES] = {.name = "graph_updates", "changing a graph in place",
    UPDATE_CALLS "cuGraphExecHostNodeSetParams", "it is instantiated anew"},
  [CUPR_FEATURE_REPLAY] = {.name = "replay", "replaying a region", UPDATE_CALLS, "it runs the plain way"},
  [CUPR_FEATURE_GROWABLE] = {.name = "growable", "a growable block", MAPPING_CALLS, WITH_MAPPING},
  [CUPR_FEATURE_MAPPED_CACHE] = {.name = "mapped_cache", "caching memory in one range of addresses", MAPPING_CALLS,
    "it is cached in separate segments", WITH_MAPPING},
  [CUPR_FEATURE_COOPERATIVE_NODES] = {.name = "cooperative_nodes", "a cooperative launch in a graph",
    GRAPH_CALLS "cuGraphKernelNodeGetAttribute cuGraphKernelNodeSetAttribute cuGraphDestroyNode", WITH_COOPERATION},
  [CUPR_FEATURE_EVENT_NODES] = {.name = "event_nodes", "an event that crosses a graph's edge",
    GRAPH_CALLS "cuEventRecordWithFlags cuGraphAddEventRecordNode cuGraphAddEventWaitNode "
    "cuGraphEventRecordNodeSetEvent cuGraphEventWaitNodeSetEvent"},
  [CUPR_FEATURE_GRAPH_UPLOAD] = {.name = "graph_upload", "uploading a graph ahead", GRAPH_CALLS "cuGraphUpload",
    "it is only instantiated"},
  [CUPR_FEATURE_POOLS] = {.name = "pools", "a driver pool", POOL_CALLS, WITH_POOLS},
  [CUPR_FEATURE_POOL_STATISTICS] = {.name = "pool_statistics", "reading a pool's figures", POOL_CALLS, WITH_POOLS,
    .since = 11030},
  [CUPR_FEATURE_CAPTURE_EDITS] = {.name = "capture_edits", "launching a graph in a capture",
    CAPTURE_CALLS "cuStreamGetCaptureInfo_v2 cuStreamUpdateCaptureDependencies"},
  [CUPR_FEATURE_FOREIGN_GRAPHS] = {.name = "foreign_graphs", "freeing what other code's graphs held",
    "cuStreamGetCaptureInfo_v2 cuUserObjectCreate cuUserObjectRelease cuGraphRetainUserObject", "it is held for good"},
  [CUPR_FEATURE_DISABLING] = {.name = "disabling", "disabling a node", GRAPH_CALLS "cuGraphNodeSetEnabled"},
  [CUPR_FEATURE_DMA_BUF] = {.name = "dma_buf", "exporting a dma-buf", "cuMemGetHandleForAddressRange", WITH_DMA_BUF},
  [CUPR_FEATURE_VALUES] = {.name = "values", "waiting for or writing a value",
    "cuStreamWaitValue32_v2 cuStreamWaitValue64_v2 cuStreamWriteValue32_v2 cuStreamWriteValue64_v2",
    "a kernel does it", "stream memory operations",
    {CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR}},
  [CUPR_FEATURE_LAUNCH_ATTRIBUTES] = {.name = "launch_attributes", "a launch with a priority, or on sm_90 an early start",
    "cuLaunchKernelEx"},
  [CUPR_FEATURE_CLUSTERS] = {.name = "clusters", "using clusters",
    "cuLaunchKernelEx cuOccupancyMaxPotentialClusterSize cuOccupancyMaxActiveClusters", GPU("sm_90", CLUSTER_LAUNCH)},
  [CUPR_FEATURE_POOL_LIMITS] = {.name = "pool_limits", "a pool with a limit", POOL_CALLS, WITH_POOLS, .since = 12020},
  [CUPR_FEATURE_EARLY_NODES] = {.name = "early_nodes", "an early start in a graph",
    CAPTURE_CALLS "cuLaunchKernelEx cuGraphGetEdges_v2", GPU("sm_90", CLUSTER_LAUNCH)},
  [CUPR_FEATURE_CONDITIONALS] = {.name = "conditionals", "a conditional node",
    GRAPH_CALLS "cuGraphAddNode cuGraphConditionalHandleCreate"},
  [CUPR_FEATURE_LISTING] = {.name = "listing", "listing the kernels of a fatbin or a borrowed module",
    "cuModuleGetFunctionCount cuModuleEnumerateFunctions cuFuncGetName"},
  [CUPR_FEATURE_PARAMETER_SIZES] = {.name = "parameter_sizes", "checking the arguments of a fatbin's or a borrowed kernel",
    "cuFuncGetParamInfo", "only a mangled name is gone by"},
  [CUPR_FEATURE_PCIE_MAPPING] = {.name = "pcie_mapping", "a dma-buf with pcie_mapping", "cuMemGetHandleForAddressRange",
    WITH_DMA_BUF, .since = 12080},
  [CUPR_FEATURE_DRIVER_LOG] = {.name = "driver_log", "the driver's own words in a message", "cuLogsRegisterCallback",
    "the message has cuprum's alone"}};
// clang-format on

static bool lists(const char *words, const char *word) {
  const size_t length = strlen(word);
  for (const char *at = words; (at = strstr(at, word)); at += length)
    if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' ')) return true;
  return false;
}

static void note(const char *name, int since, bool present) {
  for (feature_facts *about = facts; about < facts + FEATURE_COUNT; about++) {
    if (!lists(about->entry_points, name)) continue;
    if (since > about->since) about->since = since;
    if (!present) about->missing = name;
  }
}

void features_survey(void) {
  for (feature_facts *about = facts; about < facts + FEATURE_COUNT; about++) {
    about->missing = nullptr;
    if (!about->since) about->since = OLDEST_VERSION;
  }
#define NOTE(name, since, need, parameters) note(#name, since, cu.name != nullptr);
  DRIVER_ENTRY_POINTS(NOTE)
  for (feature_facts *about = facts; about < facts + FEATURE_COUNT; about++)
    about->present = !about->missing && about->since <= driver.version;
}

const feature_facts *feature_facts_of(cupr_feature which) { return &facts[which]; }

bool gpu_has(CUdevice device, cupr_feature which) {
  const CUdevice_attribute *const needed = facts[which].attributes;
  return facts[which].present && (!needed[0] || driver_attribute(device, needed[0])) &&
         (!needed[1] || driver_attribute(device, needed[1]));
}
