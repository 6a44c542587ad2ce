/* One test between two sides. */
#ifndef CLI_RDMA_SESSION_H
#define CLI_RDMA_SESSION_H

#include "memory/buffer.h"
#include "rdma/channel.h"
#include "rdma/settings.h"

#include <infiniband/verbs.h>

/* Where a queue pair is, and the memory that it exposes. */
typedef struct address {
  uint32_t lid, reads, qp_number, first_packet, key;
  uint64_t memory;
  union ibv_gid gid;
} address;

typedef struct pair {
  struct ibv_qp *qp;
  struct ibv_ah *path; /* for UD */
  struct rdma_cm_id *id;
  address mine, theirs;
} pair;

/* What a side counted. A rate is in messages a second. */
typedef struct tally {
  uint64_t sent, fewest_sent, received, fewest_received; /* on all pairs, and on the one with the least */
  uint64_t counted;                                      /* the table's iterations */
  double send_rate, receive_rate, peak_rate;
} tally;

typedef struct loop loop;

typedef struct session {
  settings set;
  channel control;
  uint64_t page, cache_line; /* the larger of the two sides' */
  uint64_t bytes;            /* of the messages that are being sent */

  cupr_device *gpu;
  buffer block; /* each pair's own area, then each pair's exposed area */
  size_t area_bytes;
  bool invalidated, unchecked; /* it has been freed; and it or the other side's has */
  volatile unsigned *stop_touching;
  const char *registration; /* how, in words */

  struct ibv_context *card;
  struct ibv_port_attr port;
  struct ibv_pd *domain;
  struct ibv_mr *region;
  struct ibv_comp_channel *events;
  struct ibv_cq *cq;
  struct rdma_event_channel *cm;
  struct rdma_cm_id *listener;
  enum ibv_mtu mtu;
  uint32_t inline_bytes, reads, local_key;
  pair *pairs;

  loop *state;
  double *samples;
  json_t *report;
  tally last_ways[2];
  double best_bandwidth; /* in the table's unit */
} session;

/* session.c */
/* Exits if this side could not take part in any test. */
void session_prepare(session *self);
/* Returns the exit code. */
int session_run(session *self);

/* handshake.c */
void handshake_greet(session *self);
void handshake_agree_on_sizes(session *self);
void handshake_swap_address(const session *self, pair *which);
void handshake_meet(const session *self);
tally handshake_swap_tally(const session *self, const tally *mine);

/* areas.c */
void areas_choose_gpu(session *self);
void areas_allocate(session *self);
void areas_free(session *self);
char *area_of(const session *self, size_t pair_index, bool exposed);
/* Small messages go round a page, as perftest's do: a card is slower when they all hit one cache line. */
layout areas_layout(const session *self);
void areas_fill(const session *self, uint64_t round);
void areas_check(const session *self, uint64_t round, const tally *mine, const tally *theirs);
void areas_touch(session *self, bool starting);

/* A way to get queue pairs and a completion queue, on which the loops make the calls of libibverbs. */
typedef struct transport {
  void (*open)(session *self);    /* sets the MTU */
  void (*create)(session *self);  /* sets our addresses */
  void (*connect)(session *self); /* has theirs */
  void (*close)(session *self);
} transport;

extern const transport by_verbs, by_cm, by_tcp;

/* verbs.c, and what cm.c shares with it */
enum { UD_HEADER = 40, UD_KEY = 0x11111111 };
struct ibv_context *verbs_open_card(const settings *set);
void verbs_inspect_card(session *self);
void verbs_create(session *self, int (*create_qp)(session *self, pair *which, struct ibv_qp_init_attr *wanted));
void verbs_destroy(session *self);
/* register.c */
void register_block(session *self, unsigned access);
const char *completion_cause(const session *self, enum ibv_wc_status status);

/* loops.c */
/* A work request's identifier: its queue pair, and how many messages have been sent there with it. */
static inline uint64_t work_id(size_t pair_index, uint64_t messages) { return messages * MOST_QPS + pair_index; }
loop *loop_new(session *owner);
void loop_free(loop *over);
/* Starts the clock of the receive rate, before the barrier that lets the other side send. */
void loop_expect_messages(loop *self);
/* `count` messages on each pair, or as the settings say if it is 0. */
tally loop_bandwidth(loop *self, uint64_t count);
/* Fills in the microseconds of each sample, unless the test is by duration. tally.counted says how many. */
tally loop_latency(loop *self, uint64_t count, double *samples);

/* output.c */
void output_begin(session *self);
void output_bandwidth(session *self, const tally *mine, const tally *theirs);
void output_latency(session *self, const tally *mine, double *samples);
int output_end(session *self);

#endif
