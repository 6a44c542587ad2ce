/* Defaults, and which settings go together. */
#include "rdma/settings.h"

#include "memory/buffer.h"

#include <math.h>
#include <string.h>

enum { LARGEST_MODERATED = 8192, MOST_FOR_A_PEAK = 20000, MOST_SAMPLES = 100000000 };

void settings_complete(settings *set) {
  if (set->bytes == UNSET) set->bytes = set->verb == VERB_ATOMIC ? 8 : set->latency ? 2 : 65536;
  if (set->all_sizes && set->verb != VERB_ATOMIC) set->bytes = LARGEST_OF_ALL;
  if (set->iterations == UNSET)
    set->iterations = rounded_up(set->verb == VERB_WRITE && !set->latency ? 5000 : 1000, set->post_list);
  if (set->endless && !set->seconds) set->seconds = 5;
  if (set->tx_depth == UNSET) set->tx_depth = set->latency ? 1 : larger(128, set->post_list);
  if (set->moderation == UNSET)
    set->moderation =
        set->bytes <= LARGEST_MODERATED || set->all_sizes || set->events || set->connection == CONNECTION_UD ? 100 : 1;
  /* A completion must come before the queue is full. */
  set->moderation =
      set->latency ? 1 : larger(1, smaller(set->moderation, set->tx_depth / set->post_list * set->post_list));
  if (set->seconds || set->iterations > MOST_FOR_A_PEAK) set->no_peak = true;
}

typedef struct rule {
  bool broken;
  const char *message;
} rule;

static const char *first_broken(const rule *rules, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (rules[i].broken) return rules[i].message;
  return nullptr;
}

static const char *test_fault(const settings *set) {
  const bool is_rc = set->connection == CONNECTION_RC;
  const rule rules[] = {
      {set->connection == CONNECTION_UD && set->verb != VERB_SEND, "-c UD has only the send tests"},
      {!is_rc && set->verb > VERB_WRITE, "-c UC has only the send and write tests"},
      {!is_rc && set->use_cm, "-R is implemented only for -c RC"},
      {set->tos != UNSET && !set->use_cm, "-T needs -R. Without it, use --tclass"},
      {set->mtu & (set->mtu - 1), "-m must be 256, 512, 1024, 2048 or 4096"},
      {set->immediate && set->verb != VERB_WRITE, "--write_with_imm is for the write tests"},
      {set->verb == VERB_ATOMIC && (set->bytes != 8 || set->all_sizes),
       "atomics are 8 bytes, so they take neither -s nor -a"},
      {set->verb > VERB_WRITE && set->inline_bytes && set->inline_bytes != UNSET, "-I is for the send and write tests"},
      {set->seconds && set->all_sizes, "-a goes with neither -D nor --run_infinitely"},
      {set->margin != UNSET && (set->endless || 2 * set->margin >= set->seconds),
       "-f needs -D of more than twice as long"},
      {set->latency && (set->duplex || set->endless || set->qps > 1 || set->post_list > 1),
       "-b, -q, -l and --run_infinitely are for the bandwidth tests"},
      {set->latency && set->iterations > MOST_SAMPLES, "-n is past the limit of 100000000 for a latency test. Use -D"},
      {set->events && polls_memory(set), "write_lat polls memory, so -e needs --write_with_imm"},
      {set->post_list > set->tx_depth, "-l must not be more than -t"},
      {!set->seconds && set->iterations % set->post_list, "-n must be a multiple of -l"},
      {set->tcp && set->verb != VERB_SEND, "--transport tcp has only send_bw and send_lat"},
      {set->tcp && (!is_rc || set->use_cm || set->events || set->mtu || set->inline_bytes != UNSET ||
                    set->service_level || set->traffic_class),
       "-c, -R, -e, -m, -I, -S and --tclass need an RDMA card, which --transport tcp does not use"}};
  return first_broken(rules, COUNT_OF(rules));
}

static bool is_rate(const char *text) {
  char *end;
  const double rate = strtod(text, &end);
  return end != text && !*end && isfinite(rate) && rate >= 0;
}

static const char *side_fault(const settings *set) {
  const bool cuda = uses_cuda(set), on_device = cuda && set->kind == CUPR_MEMORY_DEVICE;
  const rule rules[] = {
      {!cuda && (set->gpu_of_branch || set->kind || set->hint || set->dma_buf || set->touch != UNSET ||
                 set->invalidate_after),
       "the flags for GPU memory need --use_cuda"},
      {(set->gpu && *set->gpu) + !!set->gpu_of_branch + !!set->gpu_by_address > 1,
       "name the GPU once: by --use_cuda, --cuda_use_gpu or --use_cuda_bus_id"},
      {set->hint && !takes_hints((cupr_memory_kind)set->kind),
       "--cuda_mem_hints is for managed and pageable memory, the only kinds that can move"},
      {set->dma_buf && !on_device, "--use_cuda_dmabuf is for device memory"},
      {set->pcie_mapping && !set->dma_buf, "--use_cuda_pcie_mapping needs --use_cuda_dmabuf"},
      {set->touch != UNSET && !set->odp, "--gpu_touch needs --odp"},
      {set->odp && set->verb == VERB_ATOMIC, "--odp does not work with atomics"},
      {set->huge_pages && cuda,
       "--use_hugepages is for host memory. With --use_cuda, large pinned blocks have them anyway"},
      {on_device && set->inline_bytes && set->inline_bytes != UNSET,
       "-I can't be used with device memory: the CPU copies what is inline"},
      {set->invalidate_after && (set->verb != VERB_WRITE || set->latency || !set->all_sizes || set->touch != UNSET),
       "--cuda_force_invalidation is for write_bw -a, without --gpu_touch"},
      {set->tcp && (set->odp || set->dma_buf || set->exchange_by_cm),
       "--odp, --use_cuda_dmabuf and -z need an RDMA card, which --transport tcp does not use"},
      {set->stay && (set->server || set->exchange_by_cm), "--stay is for a server, without -z"},
      {set->server && !set->port, "-p 0 is for a server"},
      {set->report_both && set->server && !set->duplex, "--report-both needs -b"},
      {set->output != UNSET && (set->output == OUTPUT_LATENCY) != set->latency,
       "this test does not measure what --output names"},
      {set->output != UNSET && set->json, "give only one of --output and --json"},
      {set->least && (set->latency || !is_rate(set->least)),
       "-w is for the bandwidth tests, and is a number in the table's unit"}};
  return first_broken(rules, COUNT_OF(rules));
}

const char *settings_fault(const settings *set) { return test_fault(set) ? test_fault(set) : side_fault(set); }

const char *settings_needless(const settings *set, const char *name) {
  const struct {
    bool holds;
    const char *names, *when;
  } cases[] = {{set->use_cm, " gid-index ib-port mtu sl tclass ", "with -R, which takes it from the route"},
               {set->tcp, " ib-dev ib-port gid-index qp-timeout rx-depth ", "with --transport tcp"},
               {set->connection != CONNECTION_RC, " qp-timeout ", "on UC and UD"},
               {set->verb <= VERB_WRITE, " outs ", "on sends and writes"},
               {set->verb != VERB_ATOMIC, " atomic_type ", "but on atomics"},
               {!has_receives(set), " rx-depth ", "where nothing is received"},
               {set->latency, " cq-mod noPeak ", "on latency"},
               {set->seconds, " iters ", "on a run by time"},
               {set->all_sizes, " size ", "with -a"},
               {set->server, " max_memory ", "on a client"}};
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    if (cases[i].holds && strstr(cases[i].names, say(" %s ", name))) return cases[i].when;
  return nullptr;
}
