/* Preloaded in place of libibverbs: a card that completes each message at once and moves nothing. What a program then
 * spends on a message is its own loop. */
#pragma GCC visibility push(default)
#include <infiniband/verbs.h>
#pragma GCC visibility pop
#include <stdlib.h>

#undef ibv_query_port
#undef ibv_reg_mr
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

enum { RING = 1 << 16 };
static uint64_t waiting[RING];
static unsigned head, tail;

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
  for (; wr; wr = wr->next)
    if (wr->send_flags & IBV_SEND_SIGNALED) waiting[tail++ % RING] = wr->wr_id;
  return 0;
}

/* One at a time, as from a card that is slower than the CPU. */
static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *done) {
  if (head == tail) return 0;
  done->wr_id = waiting[head++ % RING], done->status = IBV_WC_SUCCESS, done->opcode = IBV_WC_RDMA_WRITE;
  return 1;
}

static struct ibv_device card = {.name = "fake0"};
static struct ibv_context opened = {.device = &card, .ops = {.poll_cq = poll_cq, .post_send = post_send}};
static struct ibv_device *cards[] = {&card, nullptr};
static struct ibv_pd domain = {.context = &opened};
static struct ibv_mr region;
static struct ibv_cq queue = {.context = &opened};
static struct ibv_qp queue_pair = {.context = &opened, .qp_num = 1};

// clang-format off
struct ibv_device **ibv_get_device_list(int *num_devices) { if (num_devices) *num_devices = 1; return cards; }
void ibv_free_device_list(struct ibv_device **list) {}
const char *ibv_get_device_name(struct ibv_device *device) { return device->name; }
struct ibv_context *ibv_open_device(struct ibv_device *device) { return &opened; }
int ibv_close_device(struct ibv_context *context) { return 0; }
int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr) {
  *device_attr = (struct ibv_device_attr){.max_qp_rd_atom = 16, .max_qp_wr = 16384, .atomic_cap = IBV_ATOMIC_HCA};
  return 0;
}
int ibv_query_port(struct ibv_context *context, uint8_t port_num, struct _compat_ibv_port_attr *port_attr) {
  struct ibv_port_attr *const port = (struct ibv_port_attr *)port_attr;
  port->state = IBV_PORT_ACTIVE, port->active_mtu = IBV_MTU_4096, port->lid = 1, port->link_layer = IBV_LINK_LAYER_INFINIBAND;
  return 0;
}
struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) { return &domain; }
int ibv_dealloc_pd(struct ibv_pd *pd) { return 0; }
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access) { return &region; }
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned access) { return &region; }
int ibv_dereg_mr(struct ibv_mr *mr) { return 0; }
struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context, struct ibv_comp_channel *channel, int comp_vector) { return &queue; }
int ibv_destroy_cq(struct ibv_cq *cq) { return 0; }
struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr) { return &queue_pair; }
int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask) { return 0; }
int ibv_destroy_qp(struct ibv_qp *qp) { return 0; }
// clang-format on
// NOLINTEND(misc-unused-parameters)
