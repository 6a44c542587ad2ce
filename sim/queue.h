/* Queued work, and the engine that runs it.
 *
 * Nothing runs until the program waits or polls, or has queued nothing for a while. The engine then takes one action at
 * a time from a queue that the seed picks. An action that takes long, such as a gate, is left running while others go
 * on. */
#ifndef SIM_QUEUE_H
#define SIM_QUEUE_H

#include "sim.h"

enum { GREATEST_PRIORITY = -5, POLL_US = 200 };

typedef struct queue queue;

/* Reached when the queue has run that many actions. The zero point is reached. */
typedef struct point {
  queue *queue;
  uint64_t number;
} point;

typedef struct action action;

/* One sort of action. */
typedef struct action_type {
  CUresult (*check)(const action *self); /* optional; under the lock, just before it runs. A failure is sticky */
  CUresult (*run)(const action *self);   /* optional; outside the lock. A failure is sticky */
  void (*finish)(const action *self, CUresult fault); /* optional; under the lock, also if a fault skipped it */
} action_type;

/* Allocated in one piece, with the type's own fields after it. */
struct action {
  const action_type *type;
  size_t bytes;
  action *next;
  point after;    /* it runs only once this is reached */
  bool exclusive; /* never beside another such action */
  bool survives_fault;
  bool uncounted; /* it was put ahead of others, whose numbers must stay */
  uint64_t seed;  /* set when it runs */
};

/* Queues are reused but never freed, and count on. */
struct queue {
  queue *next;
  CUcontext context;
  bool open, blocking, held;
  action *first, *last;
  action *inserted;              /* the latest that the finishing action has put behind itself */
  struct membership *membership; /* NULL unless it is capturing */
  uint64_t queued, done;
  uint64_t running_since; /* 0 if no action is running */
};

queue *queue_open(CUcontext context, bool blocking);
void queue_hold(queue *line, bool held);
queue *queue_first(void);

/* Both give malloc'ed actions, or NULL. */
action *action_copy(const action *work);
action *action_waiting_for(point after);

/* Takes over the action, and fails only if that is NULL for lack of memory. */
CUresult queue_push(queue *line, action *work);

/* The same for an action's `finish`: the work runs next, after any that it has queued already. */
CUresult queue_push_next(queue *line, action *work);

/* Runs some work if there is very much. Drops the lock. */
void queue_limit_backlog(void);

static inline bool reached(point place) { return !place.queue || place.queue->done >= place.number; }

/* These drop the lock while work runs. */
void point_await(point place);
CUresult point_settle(point place, bool wait); /* returns a fault, or CUDA_ERROR_NOT_READY */
CUresult context_await(CUcontext context);     /* returns its fault */

/* A running action says that it is waiting for something, so that others need not wait for it. */
void action_is_idling(void);

/* An action that holds its queue until a word, of 8 bytes if `wide`, meets a CUstreamWaitValue_flags comparison; or
 * with a negative one, writes it. NULL without memory. From values.c. */
action *action_on_value(uintptr_t address, uint64_t value, bool wide, int comparison);

/* From stream.c. NULL if the handle is not valid. */
queue *stream_queue(CUstream stream);

/* The same, for a stream that must be the current context's. */
CUresult own_queue(CUstream stream, queue **line);

/* The legacy stream and the blocking streams wait for each other. */
CUresult join_implicitly(queue *line);

/* Takes over the action, which may be NULL for lack of memory, and queues it or captures it as a node of the type.
 * An action of the empty type can't be captured. */
CUresult stream_submit(CUstream stream, CUgraphNodeType type, action *work);

#endif
