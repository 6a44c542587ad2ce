/* The two measuring loops, for any verb and transport. */
#include "rdma/clock.h"
#include "rdma/loop.h"

#include <string.h>

enum { POLLED_AT_ONCE = 16, IDLE_POLLS_FOR_A_LOOK = 256 };
/* Only completions show progress, so a slow link with few of them would seem to have stalled. */
enum { MOST_UNSEEN_BYTES = 64 << 20 };

static uint64_t requests_of(const session *owner, uint64_t slots) { return rounded_up(slots, owner->set.post_list); }

static void post_receive(lane *on) {
  struct ibv_recv_wr *refused;
  const int error = ibv_post_recv(on->qp, &on->receive, &refused);
  if (error) fail("cannot post a receive: %s", strerror(error));
}

/* Receive queues are kept full from here on, with room for the largest size. */
loop *loop_new(session *owner) {
  const settings *const set = &owner->set;
  const uint64_t requests = set->qps * requests_of(owner, larger(1, owner->page / owner->cache_line));
  const uint64_t marks = marks_for_a_peak(set);
  const uint32_t header = set->connection == CONNECTION_UD ? UD_HEADER : 0;
  loop *const self = checked(malloc(sizeof *self));
  *self = (loop){owner,
                 checked(calloc(set->qps, sizeof(lane))),
                 checked(calloc(requests, sizeof(struct ibv_send_wr))),
                 checked(calloc(requests, sizeof(struct ibv_sge))),
                 set->tx_depth,
                 set->post_list,
                 set->moderation,
                 .marks = checked(malloc((marks + 1) * sizeof(mark)))};
  self->marks_end = self->marks + marks;
  memset(self->marks, 0xff, marks * sizeof(mark)); /* so that its pages are there */
  for (size_t i = 0; i < set->qps; i++) {
    lane *const each = &self->lanes[i];
    each->qp = owner->pairs[i].qp;
    each->received_part =
        (struct ibv_sge){(uintptr_t)area_of(owner, i, true) - header, (uint32_t)set->bytes + header, owner->local_key};
    each->receive = (struct ibv_recv_wr){.wr_id = work_id(i, 0), .sg_list = &each->received_part, .num_sge = 1};
    for (size_t n = 0; has_receives(set) && peer_posts(set) && n < set->rx_depth; n++) post_receive(each);
  }
  ticks_per_second();
  return self;
}

void loop_free(loop *over) {
  free(over->lanes), free(over->requests), free(over->parts), free(over->marks);
  free(over);
}

void loop_expect_messages(loop *self) { self->expected_from = ticks(); }

static struct ibv_send_wr request_for(const session *owner, const pair *to, uint64_t offset) {
  const settings *const set = &owner->set;
  struct ibv_send_wr made = {.num_sge = 1, .wr.rdma = {to->theirs.memory + offset, to->theirs.key}};
  switch (set->verb) {
  case VERB_SEND:
    made.opcode = IBV_WR_SEND;
    made.wr.ud.ah = to->path, made.wr.ud.remote_qpn = to->theirs.qp_number, made.wr.ud.remote_qkey = UD_KEY;
    break;
  case VERB_WRITE: made.opcode = set->immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE; break;
  case VERB_READ: made.opcode = IBV_WR_RDMA_READ; break;
  default:
    made.opcode = set->adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
    made.wr.atomic.compare_add = set->adds, made.wr.atomic.swap = 1, made.wr.atomic.rkey = to->theirs.key;
  }
  return made;
}

static void make_requests(loop *self, uint64_t total) {
  const session *const owner = self->owner;
  const layout places = areas_layout(owner);
  const uint64_t count = requests_of(owner, places.slots);
  self->moderation = smaller(owner->set.moderation, larger(1, MOST_UNSEEN_BYTES / owner->bytes / owner->set.qps));
  self->flags = owner->bytes <= owner->inline_bytes ? IBV_SEND_INLINE : 0;
  for (size_t i = 0; i < owner->set.qps; i++) {
    lane *const each = &self->lanes[i];
    each->next = each->first = self->requests + i * count, each->end = each->first + count;
    each->posted = each->completed = each->received = 0, each->total = total, each->signal_at = self->moderation;
    for (size_t n = 0; n < count; n++) {
      const uint64_t offset = n % places.slots * places.stride;
      struct ibv_send_wr *const request = &each->first[n];
      *request = request_for(owner, &owner->pairs[i], offset);
      request->send_flags = self->flags;
      request->next = (n + 1) % self->list ? request + 1 : nullptr;
      request->sg_list = &self->parts[i * count + n];
      *request->sg_list =
          (struct ibv_sge){(uintptr_t)area_of(owner, i, false) + offset, (uint32_t)owner->bytes, owner->local_key};
    }
  }
}

/* Posts as much as the queue has room for. A completion's identifier says how many messages it stands for. */
static inline __attribute__((always_inline)) void fill_queue(loop *self, lane *on, size_t index) {
  const uint64_t list = self->list, until = smaller(on->completed + self->depth, on->total);
  uint64_t posted = on->posted;
  struct ibv_send_wr *next = on->next, *refused;
  while (posted + list <= until) {
    struct ibv_send_wr *const first = next, *const last = next + list - 1;
    posted += list;
    last->send_flags = self->flags;
    if (posted >= on->signal_at || posted == on->total) {
      last->send_flags |= IBV_SEND_SIGNALED, last->wr_id = work_id(index, posted);
      on->signal_at = posted + self->moderation;
    }
    next = last + 1 == on->end ? on->first : last + 1;
    const int error = ibv_post_send(on->qp, first, &refused);
    if (error) fail("cannot post a message: %s", strerror(error));
  }
  self->now.posted += posted - on->posted;
  on->posted = posted, on->next = next;
}

[[noreturn]] static void fail_completion(const loop *self, const struct ibv_wc *done) {
  channel_wait(&self->owner->control, POLLIN, seconds_now() + 0.1); /* the other side may know better */
  channel_news(&self->owner->control);
  fail("a message of %llu bytes failed with \"%s\" (status %d, vendor's code 0x%x): %s",
       (unsigned long long)self->owner->bytes, ibv_wc_status_str(done->status), (int)done->status, done->vendor_err,
       completion_cause(self->owner, done->status));
}

/* After asking for an event, the queue is polled once more: a completion may have come just before. */
static void sleep_on_events(loop *self) {
  struct ibv_comp_channel *const events = self->owner->events;
  struct ibv_cq *cq;
  void *unused;
  if (!self->armed)
    self->armed = !ibv_req_notify_cq(self->owner->cq, 0);
  else if (poll(&(struct pollfd){events->fd, POLLIN, 0}, 1, 5) > 0 && !ibv_get_cq_event(events, &cq, &unused))
    ibv_ack_cq_events(cq, 1), self->armed = false;
}

static inline void idle(loop *self) {
  if (self->owner->events)
    sleep_on_events(self);
  else if (++self->idle_polls % IDLE_POLLS_FOR_A_LOOK && !self->owner->set.tcp) /* a poll of TCP may take long */
    return;
  const uint64_t now = ticks();
  if (now >= self->next_look) watch_look(self, now);
}

static inline __attribute__((always_inline)) void poll_once(loop *self) {
  struct ibv_wc done[POLLED_AT_ONCE];
  const int count = ibv_poll_cq(self->owner->cq, POLLED_AT_ONCE, done);
  if (count < 0) fail("cannot poll the completion queue");
  if (!count) {
    idle(self);
    return;
  }
  const uint64_t posted_before = self->now.posted;
  self->now.ticks = ticks();
  for (const struct ibv_wc *each = done; each < done + count; each++) {
    if (each->status) fail_completion(self, each);
    const size_t index = each->wr_id % MOST_QPS;
    lane *const on = &self->lanes[index];
    if (each->opcode & IBV_WC_RECV) {
      on->received++, self->now.received++;
      post_receive(on);
    } else {
      self->now.completed += each->wr_id / MOST_QPS - on->completed;
      on->completed = each->wr_id / MOST_QPS;
      fill_queue(self, on, index);
    }
  }
  if (self->next_mark < self->marks_end)
    *self->next_mark++ = (mark){self->now.ticks, posted_before, self->now.completed, 0};
  if (self->now.ticks >= self->next_look) watch_look(self, self->now.ticks);
}

/* Ends a run by time. What needs a receive can't be waited for, since the other side stops by its own clock. */
static void drain(loop *self) {
  const settings *const set = &self->owner->set;
  if (has_receives(set) || (set->latency && both_post(set))) return;
  self->to_complete = 0;
  for (size_t i = 0; i < set->qps; i++) {
    lane *const each = &self->lanes[i];
    self->to_complete += each->total = smaller(each->total, each->posted + self->list);
    fill_queue(self, each, i);
  }
  while (self->now.completed < self->to_complete) poll_once(self);
}

tally loop_bandwidth(loop *self, uint64_t count) {
  const settings *const set = &self->owner->set;
  const bool by_time = !count && set->seconds;
  const uint64_t total = count ? count : by_time ? UINT64_MAX / MOST_QPS : set->iterations;
  make_requests(self, posts(set) ? total : 0);
  self->to_complete = posts(set) ? total * set->qps : 0;
  self->to_receive = has_receives(set) && peer_posts(set) ? total * set->qps : 0;
  watch_start(self, by_time);
  for (size_t i = 0; i < set->qps; i++) fill_queue(self, &self->lanes[i], i);
  while (!self->stopped && (self->now.completed < self->to_complete || self->now.received < self->to_receive))
    poll_once(self);
  if (by_time) drain(self);
  return watch_tally(self);
}

/* Waits for the nth arrival: the other side's message, or the completion of our read or atomic. */
static inline bool await(loop *self, const volatile uint8_t *last_byte, uint64_t nth) {
  const uint64_t *const arrived = has_receives(&self->owner->set) ? &self->now.received : &self->now.completed;
  while (!self->stopped && (last_byte ? *last_byte != (uint8_t)nth : *arrived < nth))
    if (last_byte && self->now.completed == self->lanes->total)
      idle(self);
    else
      poll_once(self);
  return !self->stopped;
}

tally loop_latency(loop *self, uint64_t count, double *samples) {
  const session *const owner = self->owner;
  const settings *const set = &owner->set;
  const bool by_time = !count && set->seconds, leads = (set->verb == VERB_WRITE) != owner->control.is_client;
  const uint64_t total = count ? count : by_time ? UINT64_MAX : set->iterations;
  volatile uint8_t *const ours = polls_memory(set) ? (uint8_t *)area_of(owner, 0, false) + owner->bytes - 1 : nullptr;
  const volatile uint8_t *const theirs = ours ? (uint8_t *)area_of(owner, 0, true) + owner->bytes - 1 : nullptr;
  uint64_t taken = 0;
  make_requests(self, 0);
  self->to_complete = self->to_receive = UINT64_MAX;
  watch_start(self, by_time);
  for (uint64_t nth = 1, before = self->start.ticks; nth <= total; nth++) {
    if (!leads && !await(self, theirs, nth)) break;
    if (!leads && nth == 1) before = ticks();
    if (ours) *ours = (uint8_t)nth;
    self->lanes->total++;
    fill_queue(self, self->lanes, 0);
    if (leads && !await(self, theirs, nth)) break;
    const uint64_t now = ticks();
    if (samples && (leads || nth > 1)) samples[taken++] = (double)(now - before);
    before = now;
  }
  while (!by_time && self->now.completed < total) poll_once(self);
  if (by_time) drain(self);
  tally made = watch_tally(self);
  const double microseconds = 1e6 / ticks_per_second() / (both_post(set) ? 2 : 1);
  for (size_t i = 0; i < taken; i++) samples[i] *= microseconds;
  if (samples) made.counted = taken;
  return made;
}
