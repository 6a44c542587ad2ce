/* The state of a measuring loop. loops.c posts and polls; watch.c does what is needed only now and then. */
#ifndef CLI_RDMA_LOOP_H
#define CLI_RDMA_LOOP_H

#include "rdma/session.h"

/* A queue pair, with its work requests made beforehand. */
typedef struct lane {
  struct ibv_qp *qp;
  struct ibv_send_wr *first, *next, *end;
  uint64_t posted, completed, total, signal_at, received;
  struct ibv_recv_wr receive;
  struct ibv_sge received_part;
} lane;

/* How far a run had got at a time. */
typedef struct mark {
  uint64_t ticks, posted, completed, received;
} mark;

struct loop {
  session *owner;
  lane *lanes;
  struct ibv_send_wr *requests;
  struct ibv_sge *parts;
  uint64_t depth, list, moderation;
  unsigned flags;

  mark now; /* its ticks are those of the latest completion */
  uint64_t to_complete, to_receive;
  mark *marks, *marks_end, *next_mark; /* for the peak */
  unsigned idle_polls;
  bool armed; /* for an event */

  double frequency;
  bool by_time, stopped;
  uint64_t expected_from, next_look, last_progress, last_news;
  mark start, seen, window_start, window_end;
};

void watch_start(loop *self, bool by_time);
/* Keeps time, tells the other side that we live, and finds out that it does not. It may stop the loop. */
void watch_look(loop *self, uint64_t now);
tally watch_tally(const loop *self);

#endif
