/* What a test is, and how this side takes part in it. One table gives the flags, their ranges, their help and the
 * handshake's keys. */
#ifndef CLI_RDMA_SETTINGS_H
#define CLI_RDMA_SETTINGS_H

#include "command.h"

#define UNSET UINT64_MAX

enum { VERB_SEND, VERB_WRITE, VERB_READ, VERB_ATOMIC };
enum { CONNECTION_RC, CONNECTION_UC, CONNECTION_UD };
enum { TOUCH_ONCE, TOUCH_INFINITE };
enum { OUTPUT_BANDWIDTH, OUTPUT_MESSAGE_RATE, OUTPUT_LATENCY };
enum { LARGEST_OF_ALL = 1 << 23, MOST_QPS = 16384 };

/* Every number is a uint64_t, for the table's sake. */
typedef struct settings {
  /* A cuprum server takes these from its client. */
  uint64_t verb, latency, connection, tcp, use_cm, immediate, adds;
  uint64_t bytes, all_sizes, iterations, seconds, margin, endless, duplex, warm_up, no_peak, events;
  uint64_t qps, tx_depth, rx_depth, post_list, moderation, mtu, inline_bytes, reads;
  uint64_t service_level, tos, traffic_class, qp_timeout;
  /* These are each side's own. */
  const char *server, *source, *card, *gpu, *gpu_of_branch, *gpu_by_address, *json_file, *least;
  uint64_t port, card_port, gid_index, exchange_by_cm, timeout, stay, most_memory, validate, quiet_clock;
  uint64_t kind, hint, odp, dma_buf, pcie_mapping, touch, invalidate_after, huge_pages;
  uint64_t gigabits, report_both, cpu_use, output, json, save_json;
} settings;

extern const char *const connection_names[3];

/* Exits on a mistake. argv[0] is the test's name. */
settings settings_from(int argc, char **argv);
json_t *settings_json(const settings *from);
/* Exits unless the client's test is whole, in range and makes sense. */
void settings_take(settings *into, const json_t *from);

/* Fills in the defaults that depend on the test. */
void settings_complete(settings *set);
/* Why the test makes no sense, or this side can't take part in it; or NULL. */
const char *settings_fault(const settings *set);
/* When the flag of this long name does nothing, if that is now; or NULL. Scripts give such flags to perftest. */
const char *settings_needless(const settings *set, const char *name);

static inline const char *json_path(const settings *set) {
  return set->json_file ? set->json_file : "perftest_out.json";
}
/* Of the table's bandwidth: Gb/sec or MiB/sec. */
static inline double bytes_in_a_unit(const settings *set) { return set->gigabits ? 125e6 : 1 << 20; }
static inline bool uses_cuda(const settings *set) { return set->gpu || set->gpu_by_address; }
/* Reading managed memory would pull it off the GPU. */
static inline bool cpu_keeps_off(const settings *set) { return uses_cuda(set) && set->kind <= CUPR_MEMORY_MANAGED; }
static inline bool has_receives(const settings *set) { return set->verb == VERB_SEND || set->immediate; }
static inline bool both_post(const settings *set) { return set->duplex || (set->latency && set->verb <= VERB_WRITE); }
static inline bool posts(const settings *set) { return set->server || both_post(set); }
static inline bool peer_posts(const settings *set) { return !set->server || both_post(set); }
/* The arrival of a write shows in its last byte. */
static inline bool polls_memory(const settings *set) {
  return set->latency && set->verb == VERB_WRITE && !set->immediate;
}
static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }
static inline uint64_t rounded_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }
static inline uint64_t marks_for_a_peak(const settings *set) {
  return set->no_peak || set->latency ? 0 : smaller(1 << 20, set->qps * set->iterations);
}

#endif
