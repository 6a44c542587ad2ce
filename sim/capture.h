/* Stream capture, and the rules about what ruins one. */
#ifndef SIM_CAPTURE_H
#define SIM_CAPTURE_H

#include "graph.h"

/* A point in a capture, which an event can hold. */
typedef struct captured_point {
  uint64_t capture; /* its id, or 0 */
  node_list tips;
} captured_point;

/* For a stream that is capturing. The first takes over what the work owns. */
CUresult capture_add(queue *line, node_work work);
CUresult capture_mark(const queue *line, captured_point *mark);

/* The stream may be outside the capture, and then joins it. */
CUresult capture_wait(queue *line, const captured_point *mark);

/* These ruin a capture, and return the code. */
CUresult capture_refuse(const queue *line, CUresult code);
CUresult capture_refuse_marked(const captured_point *mark);

/* Each fails, and ruins captures, if the call is not allowed now: one that is unsafe in the thread's mode, a sync of
 * the context, or a use of the legacy stream. */
CUresult capture_check_unsafe(void);
CUresult capture_check_context(CUcontext context);
CUresult capture_check_legacy(const queue *line);

/* The stream is being destroyed. */
void capture_leave(queue *line);

#endif
