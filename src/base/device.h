/* Devices, and running driver calls in their contexts. */
#ifndef BASE_DEVICE_H
#define BASE_DEVICE_H

#include "base/process.h"
#include "driver/portable.h"
#include "os/thread.h"

#include <cuprum/device.h>

enum { MAX_DEVICES = 64 };

struct cupr_device {
  _Atomic(CUcontext) context;             /* NULL until first needed */
  _Atomic uint64_t reached_by, closed_to; /* a bit for each GPU that has been given access to its memory, or can't be */
  _Atomic CUresult fault;                 /* the first sticky error */
  /* A sync of the context would ruin a replay's capture. Each side counts itself in, and then looks at the other. */
  atomic_uint syncs, sink_captures;
  _Atomic CUdeviceptr anchor;                      /* of device_drain, or 0 */
  void (*_Atomic after_load)(cupr_device *device); /* to run once, when a module has made the caller wait anyway */
  CUdevice handle;
  int ordinal;
  unsigned max_grid[3], max_block[3];
  unsigned resident_threads, block_shared_bytes; /* the most on a multiprocessor, and for a block that asks */
  bool reaches_pageable;                         /* kernels can use malloc memory */
  bool has_clusters;                             /* and the driver has too */
  cupr_device_info info;
};

cupr_status devices_list(void);

/* NULL past the last. */
cupr_device *device_at(int ordinal);

/* For a question that needs some context: a device that has one, if any does. */
cupr_device *device_in_use(void);

static inline uint64_t device_bit(const cupr_device *device) { return 1ULL << device->ordinal; }
/* 90 for sm_90. */
static inline int device_architecture(const cupr_device *device) {
  return 10 * device->info.major + device->info.minor;
}

/* Fails unless the device takes work, and both it and the driver have the feature. */
cupr_status device_check_feature(const cupr_device *device, cupr_feature which);

/* Why no work can go to the device, or success. */
static inline CUresult device_barred(const cupr_device *device) {
  const CUresult barrier = process_barred();
  return barrier ? barrier : atomic_load_explicit(&device->fault, memory_order_relaxed);
}

typedef struct context_scope {
  cupr_device *device;
  bool pushed;
} context_scope;

/* Makes the device's context current, unless the device is barred. */
CUresult context_enter(cupr_device *device, context_scope *scope);

/* Restores the thread's context. Passes the result through, and remembers it if it is sticky. */
CUresult context_leave(const context_scope *scope, CUresult result);

/* driver_drain, for things that come and go often; the context is current. That takes 90 us when its byte needs a page
 * to be mapped, so another byte holds the page until device_drop_anchor, which may wait for the GPU too. */
CUresult device_drain(cupr_device *device);
CUresult device_drop_anchor(cupr_device *device);

/* IN_CONTEXT(device, call) yields the CUresult of an expression that is evaluated in the device's context. */
#define IN_CONTEXT(device, call)                                                                                       \
  __extension__({                                                                                                      \
    context_scope scope;                                                                                               \
    const CUresult entered = context_enter(device, &scope);                                                            \
    entered ? entered : context_leave(&scope, (call));                                                                 \
  })

/* The same in relaxed capture mode, for calls that queue no work: in the default mode most of those would ruin a
 * capture that this thread, or any other, has open. */
#define ON_DEVICE(device, call)                                                                                        \
  IN_CONTEXT(device, __extension__({                                                                                   \
               const CUstreamCaptureMode mode = driver_exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);          \
               const CUresult relaxed = (call);                                                                        \
               driver_exchange_capture_mode(mode);                                                                     \
               relaxed;                                                                                                \
             }))

#endif
