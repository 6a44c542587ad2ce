/* The card, and queue pairs that are connected by hand. */
#include "rdma/session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

struct ibv_context *verbs_open_card(const settings *set) {
  struct ibv_device **const cards = ibv_get_device_list(nullptr), **each = cards;
  const char *names = "";
  if (!cards || !*cards) fail("this machine has no RDMA card. The send tests run without one by --transport tcp");
  for (; *each && set->card && strcmp(ibv_get_device_name(*each), set->card) != 0; each++)
    names = say("%s %s", names, ibv_get_device_name(*each));
  if (!*each) fail("there is no RDMA card \"%.60s\". This machine has:%s", set->card, names);
  struct ibv_context *const card = ibv_open_device(*each);
  if (!card)
    fail("cannot open %s: %s. Check the rights to /dev/infiniband", ibv_get_device_name(*each), strerror(errno));
  ibv_free_device_list(cards);
  return card;
}

void verbs_inspect_card(session *self) {
  const settings *const set = &self->set;
  const char *const name = ibv_get_device_name(self->card->device);
  struct ibv_device_attr card;
  if (ibv_query_device(self->card, &card) || ibv_query_port(self->card, (uint8_t)set->card_port, &self->port))
    fail("%s has no port %" PRIu64 ". Choose one with -i", name, set->card_port);
  if (self->port.state != IBV_PORT_ACTIVE)
    fail("port %" PRIu64 " of %s is not active but %s. Check the cable and the subnet manager", set->card_port, name,
         ibv_port_state_str(self->port.state));
  if (set->verb == VERB_ATOMIC && card.atomic_cap == IBV_ATOMIC_NONE) fail("%s has no atomics", name);
  if (set->mtu > 128U << self->port.active_mtu)
    fail("-m is %" PRIu64 ", but the MTU of %s is %u", set->mtu, name, 128U << self->port.active_mtu);
  const uint64_t most_reads = larger(1, smaller(255, (uint64_t)card.max_qp_rd_atom));
  if (set->reads > most_reads) fail("-o is %" PRIu64 ", but %s allows %" PRIu64, set->reads, name, most_reads);
  self->mtu = set->mtu ? (enum ibv_mtu)(__builtin_ctzll(set->mtu) - 7) : self->port.active_mtu;
  self->reads = (uint32_t)(set->reads ? set->reads : most_reads);
}

/* The one with the address that the other side reached; else RoCE v2, which can be routed; and IPv4 before IPv6. */
static uint64_t best_gid(const session *self) {
  const endpoint here = own_end(&self->control);
  uint64_t best = 0;
  for (uint32_t index = 0, best_score = 0; index < smaller(256, (uint64_t)self->port.gid_tbl_len); index++) {
    struct ibv_gid_entry entry;
    struct in6_addr as_ip;
    if (ibv_query_gid_ex(self->card, (uint32_t)self->set.card_port, index, &entry, 0)) continue;
    memcpy(&as_ip, entry.gid.raw, sizeof as_ip);
    const bool v4 = IN6_IS_ADDR_V4MAPPED(&as_ip);
    const bool reached = here.any.sa_family == AF_INET ? v4 && as_ip.s6_addr32[3] == here.v4.sin_addr.s_addr
                                                       : IN6_ARE_ADDR_EQUAL(&as_ip, &here.v6.sin6_addr);
    const uint32_t score = 1U + v4 + 2U * reached + 4U * (entry.gid_type == IBV_GID_TYPE_ROCE_V2);
    if (score > best_score) best = index, best_score = score;
  }
  return best;
}

static void open_card(session *self) {
  self->card = verbs_open_card(&self->set);
  verbs_inspect_card(self);
  if (self->set.gid_index == UNSET && self->port.link_layer == IBV_LINK_LAYER_ETHERNET)
    self->set.gid_index = best_gid(self);
  if (self->set.gid_index == UNSET && self->set.traffic_class) warn("--tclass has no effect on InfiniBand without -x");
}

/* The other side gets only the right that the test needs. */
static unsigned remote_access(const settings *set) {
  static const unsigned rights[] = {0, IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_READ, IBV_ACCESS_REMOTE_ATOMIC};
  return peer_posts(set) ? rights[set->verb] : 0;
}

static uint32_t usual_inline_bytes(const settings *set) {
  if (!set->latency || set->verb > VERB_WRITE || cpu_keeps_off(set)) return 0;
  return set->verb == VERB_WRITE ? 220 : set->connection == CONNECTION_UD ? 188 : 236;
}

static void create_cq(session *self) {
  const settings *const set = &self->set;
  const uint64_t entries = set->qps * (set->tx_depth + (has_receives(set) ? set->rx_depth : 0));
  if (set->events &&
      (!(self->events = ibv_create_comp_channel(self->card)) || fcntl(self->events->fd, F_SETFL, O_NONBLOCK)))
    fail("cannot get the card's events: %s", strerror(errno));
  if (!(self->cq = ibv_create_cq(self->card, (int)entries, nullptr, self->events, 0)))
    fail("cannot make a completion queue of %" PRIu64 " entries: %s. Give a smaller -q, -t or -r", entries,
         strerror(errno));
}

void verbs_create(session *self, int (*create_qp)(session *self, pair *which, struct ibv_qp_init_attr *wanted)) {
  static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};
  const settings *const set = &self->set;
  union ibv_gid gid = {};
  if (set->gid_index != UNSET &&
      (ibv_query_gid(self->card, (uint8_t)set->card_port, (int)set->gid_index, &gid) || !gid.global.interface_id))
    fail("the card has no GID %" PRIu64 ". ibv_devinfo -v lists them", set->gid_index);
  if (!(self->domain = ibv_alloc_pd(self->card))) fail("cannot make a protection domain: %s", strerror(errno));
  register_block(self, remote_access(set));
  create_cq(self);
  self->local_key = self->region->lkey;
  self->inline_bytes = set->inline_bytes == UNSET ? usual_inline_bytes(set) : (uint32_t)set->inline_bytes;
  for (pair *each = self->pairs; each < self->pairs + set->qps; each++) {
    struct ibv_qp_init_attr wanted = {
        .send_cq = self->cq,
        .recv_cq = self->cq,
        .qp_type = types[set->connection],
        .cap = {(uint32_t)set->tx_depth, has_receives(set) ? (uint32_t)set->rx_depth : 1, 1, 1, self->inline_bytes}};
    int failed = create_qp(self, each, &wanted);
    if (failed && set->inline_bytes == UNSET)
      wanted.cap.max_inline_data = self->inline_bytes = 0, failed = create_qp(self, each, &wanted);
    if (failed)
      fail("cannot make a queue pair: %s. The card may allow less than -q, -t, -r or -I asks, or ulimit -l may be too "
           "low",
           strerror(errno));
    uint32_t packet = 0;
    if (getrandom(&packet, sizeof packet, 0) < 0) fail("cannot get a random number: %s", strerror(errno));
    each->mine = (address){self->port.lid,
                           self->reads,
                           each->qp->qp_num,
                           packet & 0xffffff,
                           self->region->rkey,
                           (uintptr_t)area_of(self, (size_t)(each - self->pairs), true),
                           gid};
  }
}

static void modify(struct ibv_qp *qp, struct ibv_qp_attr *attributes, enum ibv_qp_state state, int mask) {
  attributes->qp_state = state;
  const int error = ibv_modify_qp(qp, attributes, IBV_QP_STATE | mask);
  if (error)
    fail("cannot connect a queue pair: %s. Check the GID (-x) on both sides, and the route between the cards",
         strerror(error));
}

static int create_qp(session *self, pair *which, struct ibv_qp_init_attr *wanted) {
  struct ibv_qp_attr attributes = {
      .port_num = (uint8_t)self->set.card_port, .qkey = UD_KEY, .qp_access_flags = remote_access(&self->set)};
  if (!(which->qp = ibv_create_qp(self->domain, wanted))) return -1;
  modify(which->qp, &attributes, IBV_QPS_INIT,
         IBV_QP_PKEY_INDEX | IBV_QP_PORT | (wanted->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
  return 0;
}

static void create_pairs(session *self) { verbs_create(self, create_qp); }

static void connect_pairs(session *self) {
  const settings *const set = &self->set;
  const bool rc = set->connection == CONNECTION_RC, ud = set->connection == CONNECTION_UD;
  for (pair *each = self->pairs; each < self->pairs + set->qps; each++) {
    struct ibv_qp_attr attributes = {.path_mtu = self->mtu,
                                     .dest_qp_num = each->theirs.qp_number,
                                     .rq_psn = each->theirs.first_packet,
                                     .sq_psn = each->mine.first_packet,
                                     .max_dest_rd_atomic = (uint8_t)self->reads,
                                     .max_rd_atomic = (uint8_t)larger(1, smaller(self->reads, each->theirs.reads)),
                                     .min_rnr_timer = 12,
                                     .timeout = (uint8_t)set->qp_timeout,
                                     .retry_cnt = 7,
                                     .rnr_retry = 7,
                                     .ah_attr = {.dlid = (uint16_t)each->theirs.lid,
                                                 .sl = (uint8_t)set->service_level,
                                                 .port_num = (uint8_t)set->card_port,
                                                 .is_global = set->gid_index != UNSET,
                                                 .grh = {.dgid = each->theirs.gid,
                                                         .sgid_index = (uint8_t)set->gid_index,
                                                         .hop_limit = 64,
                                                         .traffic_class = (uint8_t)set->traffic_class}}};
    modify(each->qp, &attributes, IBV_QPS_RTR,
           (ud ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
               (rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0));
    modify(each->qp, &attributes, IBV_QPS_RTS,
           IBV_QP_SQ_PSN | (rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0));
    if (ud && !(each->path = ibv_create_ah(self->domain, &attributes.ah_attr)))
      fail("cannot find a path to the other card: %s", strerror(errno));
  }
}

/* All but the queue pairs and the card. */
void verbs_destroy(session *self) {
  int error = ibv_destroy_cq(self->cq);
  if (!error && self->events) error = ibv_destroy_comp_channel(self->events);
  if (!error) error = ibv_dereg_mr(self->region);
  if (!error) error = ibv_dealloc_pd(self->domain);
  if (error) fail("cannot give the card's objects back: %s", strerror(error));
}

static void close_card(session *self) {
  for (const pair *each = self->pairs; each < self->pairs + self->set.qps; each++) {
    ibv_destroy_qp(each->qp);
    if (each->path) ibv_destroy_ah(each->path);
  }
  verbs_destroy(self);
  ibv_close_device(self->card);
}

const transport by_verbs = {open_card, create_pairs, connect_pairs, close_card};
