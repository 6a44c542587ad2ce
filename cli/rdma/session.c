/* The order of a test. With perftest, every barrier must be where it has one. */
#include "rdma/session.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* It leaves the byte that write_lat polls at zero. */
enum { WARM_UP_MESSAGES = 256 };

void session_prepare(session *self) {
  areas_choose_gpu(self);
  if (!self->set.tcp) ibv_close_device(verbs_open_card(&self->set));
}

static void connect_pairs(session *self, const transport *way) {
  settings *const set = &self->set;
  self->pairs = checked(calloc(set->qps, sizeof(pair)));
  way->open(self);
  handshake_agree_on_sizes(self);
  if (set->connection == CONNECTION_UD && set->bytes > 128U << self->mtu) {
    set->bytes = 128U << self->mtu;
    if (!set->all_sizes) warn("a UD message is at most the MTU, so the size is %" PRIu64, set->bytes);
  }
  areas_allocate(self);
  way->create(self);
  if (set->latency && set->verb != VERB_SEND) handshake_meet(self);
  for (size_t i = 0; i < set->qps; i++) handshake_swap_address(self, &self->pairs[i]);
  way->connect(self);
}

static bool runs_a_loop(const settings *set) { return posts(set) || has_receives(set); }

static tally run_loop(const session *self, loop *state, uint64_t count, double *samples) {
  if (!runs_a_loop(&self->set)) return (tally){};
  return self->set.latency ? loop_latency(state, count, samples) : loop_bandwidth(state, count);
}

static void warm_up(const session *self, loop *state) {
  const settings *const set = &self->set;
  if (self->control.framed) handshake_meet(self);
  if (self->control.framed || (!set->latency && !has_receives(set)))
    run_loop(self, state, rounded_up(WARM_UP_MESSAGES, set->post_list), nullptr);
  else
    warn("perftest can't take part in a warm-up of this test, so there is none");
  if (self->control.framed) handshake_meet(self);
}

static void run_with_cuprum(session *self, loop *state, uint64_t round, double *samples) {
  const settings *const set = &self->set;
  areas_fill(self, round);
  areas_touch(self, true);
  handshake_meet(self);
  loop_expect_messages(state);
  handshake_meet(self);
  tally mine = run_loop(self, state, 0, samples);
  /* A server with no loop stays silent, so that whatever comes from it during the run is news. */
  if (!runs_a_loop(set)) channel_receive_json(&self->control);
  if (set->server && !both_post(set) && !has_receives(set)) channel_send_json(&self->control, json_object());
  tally theirs = handshake_swap_tally(self, &mine);
  areas_touch(self, false);
  self->unchecked |= channel_swap_number(&self->control, self->invalidated) || self->invalidated;
  if (!self->unchecked) areas_check(self, round, &mine, &theirs);
  handshake_meet(self);
  if (set->latency) {
    if (posts(set)) output_latency(self, &mine, samples);
    return;
  }
  /* Without acknowledgements, a completion does not mean that a message arrived. The receiver's count does. */
  if (has_receives(set) && (set->tcp || set->connection != CONNECTION_RC)) {
    const uint64_t sent = mine.sent + theirs.sent, received = mine.received + theirs.received;
    if (!set->seconds && received < sent)
      warn("%" PRIu64 " of %" PRIu64 " messages were lost. The figures are for those that arrived", sent - received,
           sent);
    mine.send_rate = theirs.receive_rate, theirs.send_rate = mine.receive_rate;
    mine.peak_rate = theirs.peak_rate = 0;
  }
  if (!set->endless) output_bandwidth(self, &mine, &theirs);
}

/* Returns our tally, for a server that has yet to hear it. */
static tally run_with_perftest(session *self, loop *state, double *samples) {
  const settings *const set = &self->set;
  const bool sends = set->verb == VERB_SEND;
  areas_touch(self, true);
  if (sends || (set->duplex && !set->endless)) handshake_meet(self);
  const tally mine = run_loop(self, state, 0, samples);
  areas_touch(self, false);
  if (set->latency && posts(set)) output_latency(self, &mine, samples);
  if (set->latency || set->endless) return mine;
  if (set->all_sizes && set->duplex && !sends) handshake_meet(self);
  const tally theirs = set->duplex && !(sends && set->seconds)
                           ? handshake_swap_tally(self, &mine)
                           : (tally){.counted = mine.counted, .send_rate = mine.receive_rate};
  if (set->all_sizes && sends) handshake_meet(self);
  if (posts(set) || sends) output_bandwidth(self, &mine, &theirs);
  return mine;
}

/* perftest's client is silent while it runs, so it gets as long as a very slow link would need. */
static double seconds_for_perftest(const settings *set) {
  const double messages = (double)(set->iterations * set->qps), sizes = set->all_sizes ? 23 : 1;
  return set->endless   ? HUGE_VAL
         : set->seconds ? (double)set->seconds
                        : messages * (sizes / 1e3 + 2 * (double)set->bytes / 1e7);
}

static void part_from_perftest(session *self, const tally *mine) {
  const settings *const set = &self->set;
  if (!runs_a_loop(set) &&
      !channel_wait(&self->control, POLLIN, seconds_now() + seconds_for_perftest(set) + self->control.timeout))
    fail("the client has stalled: it has not finished in the time that its test could need");
  if (set->endless || (set->latency && set->verb == VERB_WRITE)) return;
  if (!set->latency && !set->duplex && set->verb != VERB_SEND) {
    handshake_meet(self);
    const tally theirs = handshake_swap_tally(self, mine);
    if (!posts(set)) output_bandwidth(self, mine, &theirs);
  }
  handshake_meet(self);
  self->control.calls->send(self->control.socket, "done", sizeof "done", MSG_NOSIGNAL);
  channel_wait(&self->control, POLLIN, seconds_now() + 1); /* it fails if it can't send its own */
}

int session_run(session *self) {
  const settings *const set = &self->set;
  handshake_greet(self);
  const transport *const way = set->tcp ? &by_tcp : set->use_cm ? &by_cm : &by_verbs;
  connect_pairs(self, way);
  loop *const state = self->state = loop_new(self);
  if (set->latency && !set->seconds)
    self->samples = memset(checked(malloc(set->iterations * sizeof(double))), 0xff, set->iterations * sizeof(double));
  for (size_t i = 0; i <= set->qps; i++) handshake_meet(self);
  output_begin(self);
  self->control.running = true;
  tally mine = {};
  for (uint64_t round = 1, bytes = set->all_sizes ? 2 : set->bytes; bytes <= set->bytes; bytes *= 2, round++) {
    self->bytes = bytes;
    if (set->warm_up) warm_up(self, state);
    if (self->control.framed)
      run_with_cuprum(self, state, round, self->samples);
    else
      mine = run_with_perftest(self, state, self->samples);
    if (round == set->invalidate_after)
      warn("freeing the buffer while it is registered. The data is not checked from here on"), areas_free(self);
  }
  if (!self->control.framed) part_from_perftest(self, &mine);
  way->close(self);
  areas_free(self);
  if (self->control.framed) handshake_meet(self);
  loop_free(state), free(self->samples), free(self->pairs);
  return output_end(self);
}
