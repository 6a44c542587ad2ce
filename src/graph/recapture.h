/* Replay of a region that other code queues work in. We can't hold that work, so the stream captures it along with
 * ours, and each capture updates an executable that an earlier one of the same shape made. */
#ifndef GRAPH_RECAPTURE_H
#define GRAPH_RECAPTURE_H

#include "graph/shapes.h"

enum { KEPT_EXECUTABLES = 32 };

/* The stream's submit lock guards it. The zero value is empty. */
typedef struct recapture {
  struct kept_executable {
    CUgraphExec executable;
    uint64_t shape, last_used;
  } kept[KEPT_EXECUTABLES];
  uint64_t captures, shape; /* the shape so far, of our own work in the open capture */
} recapture;

CUresult recapture_begin(recapture *state, const cupr_stream *stream);

/* Notes work that is about to be captured. */
void recapture_note(recapture *state, const work *item);

/* Ends the capture and launches it. On failure its work is lost. */
CUresult recapture_send(recapture *state, const cupr_stream *stream, pass_report *report);

void recapture_forget(recapture *state, cupr_device *device);

#endif
