/* Operations that differ between drivers, made to give the same result on all of them. Those that need a context
 * expect it to be current. */
#ifndef DRIVER_PORTABLE_H
#define DRIVER_PORTABLE_H

#include "driver/driver.h"

/* 0 if the driver does not know the attribute. */
int driver_attribute(CUdevice device, CUdevice_attribute attribute);

/* False on drivers without UUIDs. */
bool driver_uuid(CUdevice device, CUuuid *uuid);

/* Clamps a priority that counts up from 0, and gives CUDA's number for it, which counts down. */
CUresult driver_priority(int *priority, int *number);

CUresult driver_launch(const CUlaunchConfig *config, CUfunction function, void **arguments);

typedef struct launch_extras {
  unsigned cluster[3]; /* zeros for none */
  int priority;        /* CUDA's number */
  bool has_priority, cooperative, early;
} launch_extras;

CUresult driver_launch_with(CUlaunchConfig config, const launch_extras *extras, CUfunction function, void **arguments);
CUresult driver_graph_edges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count);

/* It names contexts only between GPUs. */
CUresult driver_copy_box(const CUDA_MEMCPY3D_PEER *box, CUstream stream);

CUresult driver_host_call(CUstream stream, CUhostFn function, void *data);

/* Whether work put on the stream now would go into a capture, or ruin one. */
bool driver_capturing(CUstream stream);

/* The id is 0 unless the capture is active, and on CUDA 10.0. */
CUresult driver_capture_info(CUstream stream, CUstreamCaptureStatus *status, uint64_t *id);

/* Sets the thread's capture mode, and returns the one before. */
static inline CUstreamCaptureMode driver_exchange_capture_mode(CUstreamCaptureMode mode) {
  if (cu.cuThreadExchangeStreamCaptureMode) cu.cuThreadExchangeStreamCaptureMode(&mode);
  return mode;
}

/* Recent drivers take a launch's context from its stream if the thread has none, which saves a push and a pop: 2% of
 * a launch. No version is promised to, so we try, and stop for good at the first refusal. */
bool driver_may_launch_without_context(void);
bool driver_wanted_context(CUresult launched);

/* *executable is NULL on failure. */
CUresult driver_instantiate(CUgraph graph, CUgraphExec *executable);

/* False if the driver refuses, or can't. */
bool driver_update(CUgraphExec executable, CUgraph graph);

/* Waits for all work in the context, as cuCtxSynchronize does, but without ruining a capture in progress. */
CUresult driver_drain(void);
/* For housekeeping that must wait for nobody's work: queues it on a stream of its own, and waits for that. */
CUresult driver_run_and_wait(CUresult (*queue)(const void *data, CUstream own), const void *data);

typedef struct driver_pointer {
  unsigned long long type, managed; /* type is 0 for memory that CUDA does not know */
} driver_pointer;

CUresult driver_describe_pointer(uintptr_t address, driver_pointer *pointer);

typedef struct driver_pointer_facts {
  driver_pointer pointer;
  CUcontext context; /* NULL for pool and mapped memory */
  int ordinal;
  CUdeviceptr on_device, base; /* base is 0 if it is not known */
  void *on_host;
  size_t bytes;
} driver_pointer_facts;

/* All about an address. It needs no context, and makes none. */
CUresult driver_locate_pointer(uintptr_t address, driver_pointer_facts *facts);

/* The unit in which virtual memory is mapped, or 0 if this driver or GPU has none. */
size_t driver_mapping_unit(CUdevice device);

/* Device memory that has no address yet. */
CUresult driver_create_memory(CUdevice device, size_t bytes, CUmemGenericAllocationHandle *memory);

CUresult driver_open_memory(CUipcMemHandle handle, CUdeviceptr *address);

#endif
