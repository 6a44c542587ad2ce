/* Sends over TCP, behind the calls of libibverbs. A queue pair is a connection, which carries bare messages. Memory
 * that the CPU keeps off goes through pinned buffers. */
#include "rdma/session.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

typedef struct tcp_pair {
  struct ibv_qp qp; /* first */
  channel link;
  uint64_t posted, sent, depth; /* in messages */
  uint64_t *queue;              /* the identifier of each that wants a completion, and 0 for the others */
  size_t written, read;         /* of the message that is under way */
  char *source, *target;        /* in the session's block */
  char *outgoing, *incoming;    /* the same, or pinned */
} tcp_pair;

typedef struct tcp_card {
  struct ibv_context context; /* first */
  struct ibv_cq cq;
  session *owner;
  size_t turn;
  channel listener;
  char *staging;
  tcp_pair pairs[];
} tcp_card;

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *list, struct ibv_send_wr **refused) {
  tcp_pair *const on = (tcp_pair *)qp;
  for (*refused = nullptr; list; list = list->next)
    on->queue[on->posted++ % on->depth] = list->send_flags & IBV_SEND_SIGNALED ? list->wr_id : 0;
  return 0;
}

/* The socket's buffer holds messages back until there is room. */
static int post_receive(struct ibv_qp *, struct ibv_recv_wr *, struct ibv_recv_wr **refused) {
  *refused = nullptr;
  return 0;
}

static void stage(const session *owner, char *to, const char *from) {
  if (to == from) return;
  must(cupr_copy(owner->block.stream, to, from, owner->bytes));
  must(cupr_stream_sync(owner->block.stream));
}

/* A connection that has ended moves nothing, and the control channel tells why. */
static size_t moved(ssize_t result) { return result > 0 ? (size_t)result : 0; }

/* `written` is one more than the bytes once the message is staged, so that a full socket does not stage it again. */
static bool send_one(const session *owner, tcp_pair *on) {
  if (!on->written) stage(owner, on->outgoing, on->source), on->written = 1;
  on->written +=
      moved(send(on->link.socket, on->outgoing + on->written - 1, owner->bytes + 1 - on->written, MSG_NOSIGNAL));
  if (on->written <= owner->bytes) return false;
  on->written = 0, on->sent++;
  return true;
}

static bool receive_one(const session *owner, tcp_pair *on) {
  on->read += moved(recv(on->link.socket, on->incoming + on->read, owner->bytes - on->read, 0));
  if (on->read < owner->bytes) return false;
  stage(owner, on->target, on->incoming);
  on->read = 0;
  return true;
}

/* Each call serves the next pair. */
static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *done) {
  tcp_card *const card = (tcp_card *)cq->context;
  const size_t index = card->turn++ % card->owner->set.qps;
  tcp_pair *const on = &card->pairs[index];
  int count = 0;
  const uint64_t id = on->queue[on->sent % on->depth];
  if (on->sent < on->posted && send_one(card->owner, on) && id)
    done[count++] = (struct ibv_wc){.wr_id = id, .opcode = IBV_WC_SEND};
  if (count < room && peer_posts(&card->owner->set) && receive_one(card->owner, on))
    done[count++] = (struct ibv_wc){.wr_id = work_id(index, 0), .opcode = IBV_WC_RECV};
  return count;
}

static void open_card(session *self) { self->mtu = IBV_MTU_4096; }

/* The address has a port in place of the LID, and a random key that the client must show there. */
static void create_pairs(session *self) {
  const size_t count = self->set.qps;
  tcp_card *const card = checked(calloc(1, sizeof *card + count * sizeof(tcp_pair)));
  card->context.ops = (struct ibv_context_ops){.poll_cq = poll_cq, .post_send = post_send, .post_recv = post_receive};
  card->cq.context = &card->context, card->owner = self;
  self->cq = &card->cq;
  self->registration = cpu_keeps_off(&self->set) ? "staged through pinned memory" : "read and written by the CPU";
  if (cpu_keeps_off(&self->set))
    must(cupr_alloc_dedicated(self->gpu, self->block.bytes, &(cupr_memory_options){.kind = CUPR_MEMORY_PINNED},
                              (void **)&card->staging));
  if (!self->control.is_client) card->listener = channel_listen(self->control, with_port(own_end(&self->control), 0));
  for (size_t i = 0; i < count; i++) {
    tcp_pair *const each = &card->pairs[i];
    *each =
        (tcp_pair){.qp.context = &card->context, .source = area_of(self, i, false), .target = area_of(self, i, true)};
    each->queue = checked(calloc(each->depth = self->set.tx_depth, sizeof *each->queue));
    each->outgoing = card->staging ? card->staging + (each->source - self->block.memory) : each->source;
    each->incoming = card->staging ? card->staging + (each->target - self->block.memory) : each->target;
    self->pairs[i].qp = &each->qp;
    self->pairs[i].mine.lid = self->control.is_client ? 0 : port_of(own_end(&card->listener));
    if (getrandom(&self->pairs[i].mine.memory, sizeof(uint64_t), 0) < 0)
      fail("cannot get a random number: %s", strerror(errno));
  }
}

static void connect_pairs(session *self) {
  tcp_card *const card = (tcp_card *)self->cq->context;
  const endpoint here = with_port(own_end(&self->control), 0);
  for (size_t i = 0; i < self->set.qps; i++) {
    const pair *const each = &self->pairs[i];
    channel *const link = &card->pairs[i].link;
    *link = self->control.is_client
                ? channel_connect(self->control, with_port(peer_end(&self->control), each->theirs.lid), &here)
                : channel_accept(&card->listener, false);
    link->framed = false;
    if (channel_swap_number(link, each->theirs.memory) != each->mine.memory)
      fail("something other than %s connected for the data", peer_word(link));
  }
  if (!self->control.is_client) channel_close(&card->listener);
}

static void close_card(session *self) {
  tcp_card *const card = (tcp_card *)self->cq->context;
  for (size_t i = 0; i < self->set.qps; i++) channel_close(&card->pairs[i].link), free(card->pairs[i].queue);
  if (card->staging) must(cupr_release(card->staging));
  free(card);
}

const transport by_tcp = {open_card, create_pairs, connect_pairs, close_card};
