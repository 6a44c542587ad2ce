/* What some drivers can't do. Each feature is a list of entry points, and is there if they all are. */
#ifndef DRIVER_FEATURES_H
#define DRIVER_FEATURES_H

#include "driver/driver.h"

/* X(identifier, name, entry points). */
// clang-format off
#define DRIVER_FEATURES(X) \
  X(GRAPHS, "using graphs", "cuGraphCreate cuGraphDestroy cuGraphInstantiate cuGraphLaunch cuGraphExecDestroy " \
    "cuGraphAddEmptyNode cuGraphAddKernelNode cuGraphAddMemcpyNode cuGraphAddMemsetNode cuGraphAddHostNode " \
    "cuGraphAddChildGraphNode cuGraphKernelNodeSetParams cuGraphMemcpyNodeSetParams cuGraphMemsetNodeSetParams " \
    "cuGraphHostNodeSetParams cuGraphGetNodes cuGraphGetEdges cuGraphNodeGetType cuGraphKernelNodeGetParams " \
    "cuGraphChildGraphNodeGetGraph") \
  X(CAPTURE, "capturing a stream", "cuGraphDestroy cuStreamBeginCapture_v2 cuStreamEndCapture cuStreamIsCapturing " \
    "cuStreamGetCaptureInfo cuThreadExchangeStreamCaptureMode cuLaunchHostFunc") \
  X(REPLAY, "replaying a region", "cuGraphExecKernelNodeSetParams cuGraphExecMemcpyNodeSetParams " \
    "cuGraphExecMemsetNodeSetParams cuGraphExecUpdate") \
  X(EVENT_NODES, "an event that crosses a graph's edge", "cuEventRecordWithFlags cuGraphAddEventRecordNode " \
    "cuGraphAddEventWaitNode cuGraphEventRecordNodeSetEvent cuGraphEventWaitNodeSetEvent") \
  X(CAPTURE_EDITS, "launching a graph in a capture", "cuStreamGetCaptureInfo_v2 cuStreamUpdateCaptureDependencies") \
  X(USER_OBJECTS, "freeing what other code's graphs held", "cuStreamGetCaptureInfo_v2 cuUserObjectCreate " \
    "cuUserObjectRelease cuGraphRetainUserObject") \
  X(DISABLING, "disabling a node", "cuGraphNodeSetEnabled") \
  X(MAPPING, "a growable block", "cuMemGetAllocationGranularity cuMemAddressReserve cuMemAddressFree cuMemCreate " \
    "cuMemRelease cuMemMap cuMemUnmap cuMemSetAccess") \
  X(POOLS, "a driver pool", "cuDeviceGetDefaultMemPool cuMemPoolCreate cuMemPoolDestroy cuMemPoolSetAttribute " \
    "cuMemPoolGetAttribute cuMemPoolSetAccess cuMemPoolTrimTo cuMemAllocFromPoolAsync cuMemFreeAsync") \
  X(DMA_BUF, "exporting a dma-buf", "cuMemGetHandleForAddressRange") \
  X(VALUES, "waiting for a value without a kernel", "cuStreamWaitValue32_v2 cuStreamWaitValue64_v2 " \
    "cuStreamWriteValue32_v2 cuStreamWriteValue64_v2") \
  X(LISTING, "listing the kernels of a fatbin or a borrowed module", "cuModuleGetFunctionCount " \
    "cuModuleEnumerateFunctions cuFuncGetName") \
  X(LAUNCH_ATTRIBUTES, "a launch with a priority or an early start", "cuLaunchKernelEx") \
  X(CLUSTERS, "using clusters", "cuLaunchKernelEx cuOccupancyMaxPotentialClusterSize cuOccupancyMaxActiveClusters") \
  X(NODE_ATTRIBUTES, "a cooperative launch in a graph", "cuGraphKernelNodeGetAttribute " \
    "cuGraphKernelNodeSetAttribute cuGraphDestroyNode") \
  X(EARLY_NODES, "an early start in a graph", "cuGraphGetEdges_v2") \
  X(CONDITIONALS, "a conditional node", "cuGraphAddNode cuGraphConditionalHandleCreate")
// clang-format on

#define FEATURE_INDEX(identifier, name, entry_points) FEATURE_##identifier,
typedef enum feature { DRIVER_FEATURES(FEATURE_INDEX) FEATURE_COUNT } feature;

typedef struct feature_facts {
  const char *name;
  int since;           /* the latest of its entry points' versions */
  const char *missing; /* one that this driver lacks, or NULL */
} feature_facts;

/* Run once the table is filled. */
void features_survey(void);

const feature_facts *feature_facts_of(feature which);
static inline bool driver_has(feature which) { return !feature_facts_of(which)->missing; }

#endif
