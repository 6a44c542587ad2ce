/* What a replay region has seen, as a tree of steps, and the graphs made from it.
 *
 * A segment is a run of work that nothing observes half-way. Each path from a root is a segment's shape: its kernels
 * and kinds of work, in order. Each step also keeps its latest values, so work that matches a known path is held just
 * by being written there. A long segment is cut into chunks, each a graph that goes out as soon as it is complete, so
 * the GPU starts early and the host's checks and patches hide behind its work. */
#ifndef GRAPH_SHAPES_H
#define GRAPH_SHAPES_H

#include "stream/stream.h"

enum { LONGEST_CHUNK = 256, SEGMENT_ROOTS = 64 };

typedef struct step step;

/* Why work did not go out as a graph, from the least serious. */
typedef enum shortfall {
  SHORTFALL_NONE,
  SHORTFALL_NEW,
  SHORTFALL_REFUSED,
  SHORTFALL_FOREIGN,
  SHORTFALL_FULL
} shortfall;

/* What happened in one pass. */
typedef struct pass_report {
  uint64_t graph_launches, patches;
  uint64_t known_steps, new_steps;
  shortfall shortfall;
  bool delayed;   /* work was held for longer than launching it would have taken */
  CUresult error; /* the first from held work */
} pass_report;

static inline void fall_short(pass_report *report, shortfall why) {
  if (report->shortfall < why) report->shortfall = why;
}

/* The stream's submit lock guards it. The zero value is empty. */
typedef struct shapes {
  step *roots[SEGMENT_ROOTS], *all;
  size_t bytes; /* that the steps and graphs take, roughly */
  unsigned segment, full_passes;
  step **next; /* the list in which the next step is sought; NULL between segments */
  step *last;  /* the latest step of this chunk */
  bool lost;   /* this segment could not be recorded */
  size_t in_chunk, chunk_length, held_count;
  uint64_t held_since;
  step *held[LONGEST_CHUNK];
} shapes;

bool shapes_can_hold(const work *item);

/* Holds the work, or queues it after all that is held. Returns the failure of this work only. */
CUresult shapes_accept(shapes *known, const cupr_stream *stream, const work *item, pass_report *report);

/* Ends the segment, and queues what is held. */
void shapes_flush(shapes *known, const cupr_stream *stream, pass_report *report);

/* Between passes. */
void shapes_rewind(shapes *known, cupr_device *device, bool had_room);
void shapes_forget(shapes *known, cupr_device *device);

#endif
