/* Queue pairs through rdma_cm, which finds the card, the GID and the route from the addresses of the control channel.
 */
#include "rdma/session.h"

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <string.h>

static void must_cm(int failed, const char *doing) {
  if (failed)
    fail("rdma_cm cannot %s: %s. With -R, the server must be named by its card's address", doing, strerror(errno));
}

/* Returns the identifier that the event is for. */
static struct rdma_cm_id *await_event(const session *self, enum rdma_cm_event_type wanted) {
  const channel events = {.calls = &tcp_sockets, .socket = self->cm->fd};
  const double deadline = seconds_now() + self->control.timeout;
  struct rdma_cm_event *event;
  while (!channel_wait(&events, POLLIN, seconds_now() + 0.1))
    if (channel_news(&self->control) == NEWS_CLOSED || seconds_now() > deadline)
      fail("%s has gone or stalled while rdma_cm was connecting", peer_word(&self->control));
  must_cm(rdma_get_cm_event(self->cm, &event), "get an event");
  const struct rdma_cm_event copy = *event;
  rdma_ack_cm_event(event);
  if (copy.event != wanted)
    fail("rdma_cm gave %s. With -R, the server must be named by its card's address", rdma_event_str(copy.event));
  return copy.id;
}

static void set_options(const session *self, struct rdma_cm_id *id) {
  uint8_t tos = (uint8_t)self->set.tos, timeout = (uint8_t)self->set.qp_timeout;
  if (self->set.tos != UNSET)
    must_cm(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos), "set -T");
  must_cm(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, sizeof timeout), "set -u");
}

static struct rdma_cm_id *new_id(const session *self) {
  struct rdma_cm_id *id;
  must_cm(rdma_create_id(self->cm, &id, nullptr, RDMA_PS_TCP), "make an identifier");
  set_options(self, id);
  return id;
}

static void open_card(session *self) {
  const int milliseconds = (int)(1e3 * self->control.timeout);
  endpoint here = with_port(own_end(&self->control), 0);
  if (!(self->cm = rdma_create_event_channel()))
    fail("cannot use rdma_cm: %s. Is the module rdma_ucm loaded?", strerror(errno));
  if (!self->control.is_client) {
    self->listener = new_id(self);
    must_cm(rdma_bind_addr(self->listener, &here.any) || rdma_listen(self->listener, 1), "listen");
  }
  const uint64_t port =
      channel_swap_number(&self->control, self->listener ? ntohs(rdma_get_src_port(self->listener)) : 0);
  endpoint there = with_port(peer_end(&self->control), port);
  for (pair *each = self->pairs; self->control.is_client && each < self->pairs + self->set.qps; each++) {
    must_cm(rdma_resolve_addr(each->id = new_id(self), &here.any, &there.any, milliseconds), "find the server");
    must_cm(rdma_resolve_route(await_event(self, RDMA_CM_EVENT_ADDR_RESOLVED), milliseconds), "find a route");
    await_event(self, RDMA_CM_EVENT_ROUTE_RESOLVED);
  }
  const struct rdma_cm_id *const first = self->listener ? self->listener : self->pairs->id;
  if (!(self->card = first->verbs)) fail("with -R, the server must be named by its card's address");
  if (self->set.card && strcmp(self->set.card, ibv_get_device_name(self->card->device)) != 0)
    fail("-d is %.60s, but with -R the address leads to %s", self->set.card, ibv_get_device_name(self->card->device));
  self->set.card_port = first->port_num, self->set.gid_index = UNSET, self->set.mtu = 0;
  verbs_inspect_card(self);
}

/* A server's identifier comes with the request, so making and connecting are one step. */
static int create_qp(session *self, pair *which, struct ibv_qp_init_attr *wanted) {
  if (!which->id) {
    self->reads = (uint32_t)larger(1, smaller(self->reads, channel_swap_number(&self->control, self->reads)));
    set_options(self, which->id = await_event(self, RDMA_CM_EVENT_CONNECT_REQUEST));
  }
  if (rdma_create_qp(which->id, self->domain, wanted)) return -1;
  if (self->control.is_client)
    self->reads = (uint32_t)larger(1, smaller(self->reads, channel_swap_number(&self->control, self->reads)));
  struct rdma_conn_param terms = {.responder_resources = (uint8_t)self->reads,
                                  .initiator_depth = (uint8_t)self->reads,
                                  .retry_count = 7,
                                  .rnr_retry_count = 7};
  which->qp = which->id->qp;
  must_cm((self->control.is_client ? rdma_connect : rdma_accept)(which->id, &terms), "connect");
  await_event(self, RDMA_CM_EVENT_ESTABLISHED);
  return 0;
}

static void create_pairs(session *self) { verbs_create(self, create_qp); }

/* rdma_cm leaves the longest wait, 655 ms, for a sender that finds no receive posted. */
static void shorten_waits(session *self) {
  for (const pair *each = self->pairs; each < self->pairs + self->set.qps; each++)
    ibv_modify_qp(each->qp, &(struct ibv_qp_attr){.min_rnr_timer = 12}, IBV_QP_MIN_RNR_TIMER);
}

static void close_card(session *self) {
  for (const pair *each = self->pairs; each < self->pairs + self->set.qps; each++) rdma_destroy_qp(each->id);
  verbs_destroy(self);
  for (const pair *each = self->pairs; each < self->pairs + self->set.qps; each++) rdma_destroy_id(each->id);
  if (self->listener) rdma_destroy_id(self->listener);
  rdma_destroy_event_channel(self->cm);
}

const transport by_cm = {open_card, create_pairs, shorten_waits, close_card};
