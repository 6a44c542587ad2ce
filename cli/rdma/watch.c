/* A loop's time: when it ends, when it has stalled, and its rates. */
#include "rdma/clock.h"
#include "rdma/loop.h"

#include <math.h>

constexpr double SECONDS_BETWEEN_LOOKS = 0.005;
constexpr double SECONDS_BETWEEN_NEWS = 0.25;
/* After this long, what has not come by an unreliable connection, or from a side that has left, never will. */
constexpr double SECONDS_FOR_STRAGGLERS = 1;

void watch_start(loop *self, bool by_time) {
  self->frequency = ticks_per_second();
  self->by_time = by_time, self->stopped = false;
  self->window_start = self->window_end = (mark){};
  self->next_mark = self->marks;
  self->start = self->seen = self->now = (mark){.ticks = ticks()};
  self->last_progress = self->last_news = self->start.ticks;
  self->next_look = self->start.ticks + (uint64_t)(SECONDS_BETWEEN_LOOKS * self->frequency);
}

/* The best rate of any stretch, counting only messages that were both posted and completed in it. Each round finds the
 * stretch that beats the last rate by the most messages (Dinkelbach's method), and a few rounds end it. */
static double peak_per_tick(const loop *self, double rate) {
  for (double before = 0; rate > before * (1 + 1e-9);) {
    const mark *from = &self->start;
    double most = 0;
    before = rate;
    for (const mark *to = self->marks; to < self->next_mark; to++) {
      const double time = (double)(to->ticks - from->ticks), messages = (double)to->completed - (double)from->posted;
      if (time > 0 && messages - before * time > most) most = messages - before * time, rate = messages / time;
      if ((double)(to->posted - from->posted) < before * time) from = to;
    }
  }
  return rate;
}

static tally rates_between(const loop *self, const mark *from, const mark *to) {
  const double seconds = (double)larger(1, to->ticks - from->ticks) / ticks_per_second();
  const uint64_t sent = to->completed - from->completed, received = to->received - from->received;
  return (tally){.counted = posts(&self->owner->set) ? sent : received,
                 .send_rate = (double)sent / seconds,
                 .receive_rate = (double)received / seconds};
}

tally watch_tally(const loop *self) {
  const bool has_window = self->window_start.ticks && self->window_end.ticks > self->window_start.ticks;
  tally made = has_window ? rates_between(self, &self->window_start, &self->window_end)
                          : rates_between(self, &self->start, &self->now);
  if (!self->by_time && self->expected_from)
    made.receive_rate = rates_between(self, &(mark){.ticks = self->expected_from}, &self->now).receive_rate;
  made.sent = self->now.completed, made.received = self->now.received;
  made.fewest_sent = made.fewest_received = UINT64_MAX;
  for (const lane *each = self->lanes; each < self->lanes + self->owner->set.qps; each++)
    made.fewest_sent = smaller(made.fewest_sent, each->completed),
    made.fewest_received = smaller(made.fewest_received, each->received);
  if (self->next_mark > self->marks)
    made.peak_rate = peak_per_tick(self, made.send_rate / ticks_per_second()) * ticks_per_second();
  return made;
}

static void keep_time(loop *self, uint64_t now) {
  const settings *const set = &self->owner->set;
  const double length = (double)set->seconds, margin = set->margin == UNSET ? length / 4 : (double)set->margin;
  const double gone = (double)(now - self->start.ticks) / self->frequency;
  mark here = self->now;
  here.ticks = now;
  if (set->endless) {
    if (gone < length) return;
    const tally rates = rates_between(self, &self->start, &here);
    /* A row can't wait for the other side's count. It stands as this side sees it, or as the same as ours. */
    const tally theirs = {.counted = rates.counted,
                          .send_rate = has_receives(set) ? rates.receive_rate : rates.send_rate};
    output_bandwidth(self->owner, &rates, &theirs);
    self->start = here;
    return;
  }
  if (!self->window_start.ticks && gone >= margin) self->window_start = here;
  if (!self->window_end.ticks && gone >= length - margin) self->window_end = here;
  self->stopped = gone >= length;
}

static void heed_peer(loop *self, double idle) {
  const channel *const control = &self->owner->control;
  const settings *const set = &self->owner->set;
  const news heard = channel_news(control);
  channel_send_life(control);
  if (heard == NEWS_CLOSED && (control->framed || (idle > SECONDS_FOR_STRAGGLERS && !set->endless)))
    fail("%s has closed the connection in the middle of the test", peer_word(control));
  if (heard && set->endless) self->stopped = true;
  if (idle > SECONDS_FOR_STRAGGLERS && set->connection != CONNECTION_RC && !set->latency && self->now.received &&
      self->now.completed >= self->to_complete)
    self->to_receive = 0;
  else if (idle > control->timeout)
    fail("the test has stalled: no message moved for %.0f s%s", control->timeout,
         set->connection != CONNECTION_RC ? ". UC and UD do not send again what was lost"
         : control->framed                ? ""
                                          : ". The other side is perftest, so both need the same test and flags");
}

void watch_look(loop *self, uint64_t now) {
  if (self->now.completed + self->now.received != self->seen.completed + self->seen.received) self->last_progress = now;
  self->seen = self->now;
  self->next_look = now + (uint64_t)(SECONDS_BETWEEN_LOOKS * self->frequency);
  if (self->by_time && !self->stopped) keep_time(self, now);
  if (interrupted && !self->owner->set.endless) fail("the test was interrupted");
  if (interrupted) self->stopped = true, interrupted = false;
  if ((double)(now - self->last_news) < SECONDS_BETWEEN_NEWS * self->frequency) return;
  self->last_news = now;
  heed_peer(self, (double)(now - self->last_progress) / self->frequency);
}
