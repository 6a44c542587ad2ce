/* Events: points in a stream that the host and other streams can wait for. */
#ifndef CUPRUM_EVENT_H
#define CUPRUM_EVENT_H

#include "error.h"

typedef struct cupr_event_options {
  bool timing;    /* for cupr_event_elapsed; such an event costs more to record */
  bool shareable; /* for cupr_event_export; it can't have timing too */
  uint64_t reserved[4];
} cupr_event_options;

/** A new event, to be ended with cupr_event_destroy. It counts as done until it is recorded. */
CUPR_CHECKED cupr_status cupr_event_create(cupr_device *device, const cupr_event_options *options, cupr_event **event);

/** Wraps another library's event, which must outlive the wrapper. */
CUPR_CHECKED cupr_status cupr_event_borrow(cupr_device *device, struct CUevent_st *handle, cupr_event **event);

/** The CUevent, which stays the event's. */
CUPR_API struct CUevent_st *cupr_event_handle(cupr_event *event);

/** Moves the event to the present end of a stream of the same GPU. Waits that are already queued keep the old point.
 * A captured record that the capture itself waits for only orders the graph's nodes. One that it does not wait for
 * (CUDA 11.3), or of a timing event (11.1), is made anew by each launch of the graph, for the world outside. */
CUPR_CHECKED cupr_status cupr_event_record(cupr_event *event, cupr_stream *stream);

/** cupr_event_record that, if captured, is always made by each launch, whoever else waits for it. Needs CUDA 11.1 then.
 */
CUPR_CHECKED cupr_status cupr_event_record_external(cupr_event *event, cupr_stream *stream);

/** Whether the work before the event has finished. Never waits. */
CUPR_CHECKED cupr_status cupr_event_done(cupr_event *event, bool *done);

/** Waits for the work before the event. */
CUPR_CHECKED cupr_status cupr_event_sync(cupr_event *event);

/** Waits for both events, and gives the GPU's time between them. Both need the timing option and a record. */
CUPR_CHECKED cupr_status cupr_event_elapsed(cupr_event *start, cupr_event *end, double *seconds);

/** Accepts NULL and never waits: queued waits for the event still hold. */
CUPR_API void cupr_event_destroy(cupr_event *event);

#endif
