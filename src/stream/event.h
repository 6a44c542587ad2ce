/* Events, as captures and graphs need them. */
#ifndef STREAM_EVENT_H
#define STREAM_EVENT_H

#include "base/keep.h"
#include "base/retired.h"

#include <cuprum/event.h>

struct cupr_event {
  retiring life;
  cupr_device *device;
  CUevent handle;
  bool borrowed, timing, shared;

  os_mutex lock; /* guards the rest, and keeps it in step with the driver's event; taken before a stream's locks */
  bool exposed;  /* other code has the handle, and may record it */
  bool in_graph; /* a graph's launch may record it */
  bool recorded, behind_host_call;
  use point; /* zero unless known */

  /* About the latest record, if that was captured. */
  bool captured, capture_open;
  bool published; /* the graph records `handle` at each launch */
  uint64_t capture_id;
  timeline *foreign_capture_on; /* where it was recorded, if the capture is other code's */
  CUevent in_capture;           /* what that capture's streams wait for: `inner`, or the handle if other code may */
  CUevent inner; /* so that the handle never holds a captured record, on which a query would ruin the capture */
};

#define SHARED_IN_GRAPH                                                                                                \
  "a graph can't record or wait for an event that processes share. Do it before or after the launch"
#define HIDDEN_RECORD                                                                                                  \
  "the event was last recorded in a capture, where it only orders the nodes. To use it outside the graph, record it "  \
  "with cupr_event_record_external"

/* The context is current. Takes over the handle, whether it succeeds or not. `shared` is with other processes. */
CUresult event_adopt(cupr_device *device, CUevent handle, bool timing, bool shared, cupr_event **event);
bool event_is(const resource *any);

/* A graph node is about to record the event. */
void event_give_to_graph(cupr_event *event);

/* For each hold of a capture that has ended well: if it is on an event whose latest record nothing in the capture has
 * waited for, adds a node that records it. */
CUresult event_publish(const hold *held, uint64_t capture_id, CUgraph graph);

/* For each hold of a capture that is over. */
void event_leave_capture(const hold *held, uint64_t capture_id, bool gave_graph);

#endif
