/* perftest's table, which scripts parse, and its JSON. Warnings go to standard error, so the table has no other lines.
 */
#include "machine/machine.h"
#include "rdma/session.h"
#include "results/results.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char RULE[] = "---------------------------------------------------------------------------------------\n";

static bool has_table(const session *self) { return self->set.output == UNSET && !self->set.json; }
static const char *unit_of(const session *self) { return self->set.gigabits ? "Gb/sec" : "MiB/sec"; }
static const char *on_or_off(bool on) { return on ? "ON" : "OFF"; }

/* The busy share of all CPUs since the last call, in percent. */
static double cpu_use(void) {
  static double all_before, idle_before;
  char line[256] = "", *at = line + strlen("cpu");
  double all = 0, idle = 0;
  FILE *const file = fopen("/proc/stat", "re");
  if (!file || !fgets(line, sizeof line, file)) fail("--cpu_util cannot read /proc/stat");
  fclose(file);
  for (int field = 0; field < 8; field++) {
    const double time = strtod(at, &at);
    all += time, idle += field == 3 || field == 4 ? time : 0;
  }
  const double use = all > all_before ? 100 * (1 - (idle - idle_before) / (all - all_before)) : 0;
  all_before = all, idle_before = idle;
  return use;
}

static const char *title_of(const settings *set, const char *gap) {
  static const char *const verbs[] = {"Send", "RDMA_Write", "RDMA_Read", "Atomic"};
  return say("%s%s%s%s%s%s%sTest", verbs[set->verb], set->immediate ? "_imm" : "", gap,
             set->verb == VERB_ATOMIC ? say("%s%s", set->adds ? "FETCH_AND_ADD" : "CMP_AND_SWAP", gap) : "",
             set->duplex ? say("Bidirectional%s", gap) : "", set->post_list > 1 ? say("Post%sList%s", gap, gap) : "",
             say("%s%s", set->latency ? "Latency" : "BW", gap));
}

/* A fact of the heading, and its key in the JSON. Those of the right column have shorter labels, and no indent. */
static void fact(session *self, const char *label, const char *key, json_t *value, const char *after) {
  const size_t RIGHT_LABEL = strlen("Transport type ");
  json_object_set_new(json_object_get(self->report, "test_info"), key, checked(value));
  if (!has_table(self)) return;
  printf("%s%s: %s%s", strlen(label) == RIGHT_LABEL ? "" : " ", label,
         json_is_string(value) ? json_string_value(value) : say("%lld", (long long)json_integer_value(value)), after);
}

static json_t *number(uint64_t value) { return json_integer((json_int_t)value); }

static void describe_gpu(session *self, const char *card) {
  const cupr_device_info info = info_of(self->gpu);
  const distance far = self->card ? distance_between(info.pci_address, card) : (distance){};
  const settings *const set = &self->set;
  fact(self, "CUDA device     ", "cuda_device", number((uint64_t)cupr_device_ordinal(self->gpu)), "\n");
  fact(self, "GPU             ", "GPU",
       json_text(say("%s%s, %s", simulated() ? "SIMULATED: " : "", info.name, info.pci_address)), "\n");
  fact(self, "GPU memory      ", "GPU_memory",
       json_sprintf("%s%s%s", kind_names[set->kind], set->hint ? "/" : "", set->hint ? hint_names[set->hint] : ""),
       "\n");
  if (self->card)
    fact(self, "GPU to card     ", "GPU_distance",
         json_string(far.code ? say("%s, %s", far.code, far.meaning) : "not known"), "\n");
}

static void describe_test(session *self) {
  const settings *const set = &self->set;
  const char *const card = self->card ? ibv_get_device_name(self->card->device) : "none";
  fact(self, "Dual-port       ", "Dual_port", json_string("OFF"), "\t\t");
  fact(self, "Device         ", "Device", json_text(card), "\n");
  fact(self, "Number of qps   ", "Number_of_qps", number(set->qps), "\t\t");
  fact(self, "Transport type ", "Transport_type",
       json_string(!self->card                                                 ? "TCP"
                   : self->card->device->transport_type == IBV_TRANSPORT_IWARP ? "IW"
                                                                               : "IB"),
       "\n");
  fact(self, "Connection type ", "Connection_type", json_string(self->card ? connection_names[set->connection] : "TCP"),
       "\t\t");
  fact(self, "Using SRQ      ", "Using_SRQ", json_string("OFF"), "\n");
  fact(self, "PCIe relax order", "PCIe_relax_order", json_string(on_or_off(self->card)), "\n");
  fact(self, "ibv_wr* API     ", "ibv_wr_API", json_string("OFF"), "\n");
  if (posts(set)) fact(self, "TX depth        ", "TX_depth", number(set->tx_depth), "\n");
  if (set->post_list > 1) fact(self, "Post List       ", "Post_List", number(set->post_list), "\n");
  if (has_receives(set) && peer_posts(set)) fact(self, "RX depth        ", "RX_depth", number(set->rx_depth), "\n");
  if (!set->latency) fact(self, "CQ Moderation   ", "CQ_Moderation", number(set->moderation), "\n");
  if (self->card) {
    fact(self, "Mtu             ", "Mtu", number(128U << self->mtu), "[B]\n");
    fact(self, "Link type       ", "Link_type",
         json_string(self->port.link_layer == IBV_LINK_LAYER_ETHERNET ? "Ethernet" : "IB"), "\n");
    if (set->gid_index != UNSET) fact(self, "GID index       ", "GID_index", number(set->gid_index), "\n");
    if (set->verb <= VERB_WRITE) fact(self, "Max inline data ", "Max_inline_data", number(self->inline_bytes), "[B]\n");
    if (set->verb > VERB_WRITE) fact(self, "Outstand reads  ", "Outstand_reads", number(self->reads), "\n");
  }
  fact(self, "rdma_cm QPs\t ", "rdma_cm_QPs", json_string(on_or_off(set->use_cm)), "\n");
  fact(self, "Data ex. method ", "Data_ex_method", json_string(set->exchange_by_cm ? "rdma_cm" : "Ethernet"), "\n");
  if (set->tos != UNSET) fact(self, "TOS             ", "TOS", number(set->tos), "\n");
  if (self->gpu) describe_gpu(self, card);
  fact(self, "Registration    ", "Registration", json_string(self->registration), "\n");
  fact(self, "Data validation ", "Data_validation", json_string(on_or_off(self->control.framed)), "\n");
}

static void print_address(const session *self, const char *whose, const address *at) {
  printf(" %s address: LID %#04" PRIx32 " QPN %#06" PRIx32 " PSN %#06" PRIx32, whose, at->lid, at->qp_number,
         at->first_packet);
  if (self->set.verb == VERB_READ) printf(" OUT %#04" PRIx32, at->reads);
  if (self->set.verb == VERB_READ || self->set.verb == VERB_WRITE)
    printf(" RKey %#08" PRIx32 " VAddr %#016" PRIx64, at->key, at->memory);
  for (size_t i = 0; self->set.gid_index != UNSET && i < sizeof at->gid; i++)
    printf("%s%02d", i ? ":" : "\n GID: ", at->gid.raw[i]);
  putchar('\n');
}

/* Each row rewrites the file, so a run that is cut short keeps what it measured. */
static void save(const session *self) {
  if (!self->set.save_json && !self->set.json_file) return;
  const char *const fault = save_file(json_path(&self->set), write_json, self->report);
  if (fault) fail("%s", fault);
}

static void print_bandwidth_headings(const session *self) {
  printf(" #bytes     #iterations    BW peak[%s]    BW average[%s]   MsgRate[Mpps]", unit_of(self), unit_of(self));
}

void output_begin(session *self) {
  const settings *const set = &self->set;
  json_t *const units = set->latency
                            ? json_pack("{ss ss ss}", "MsgSize", "bytes", "times", "usec", "tps_average", "1/sec")
                            : json_pack("{ss ss ss ss}", "MsgSize", "bytes", "BW_peak", unit_of(self), "BW_average",
                                        unit_of(self), "MsgRate", "Mpps");
  self->report = checked(json_pack("{s{ss} s{} s[] so}", "test_info", "test", title_of(set, "_"), "results",
                                   "all_results", "units", units));
  if (has_table(self)) printf("%s                    %s\n", RULE, title_of(set, " "));
  describe_test(self);
  if (set->cpu_use) cpu_use();
  if (!has_table(self)) return;
  fputs(RULE, stdout);
  for (size_t i = 0; self->card && i < set->qps; i++) print_address(self, "local", &self->pairs[i].mine);
  for (size_t i = 0; self->card && i < set->qps; i++) print_address(self, "remote", &self->pairs[i].theirs);
  if (self->card) fputs(RULE, stdout);
  if (set->latency && !posts(set)) return;
  if (!set->latency)
    print_bandwidth_headings(self);
  else if (set->seconds)
    fputs(" #bytes        #iterations       t_avg[usec]    tps average", stdout);
  else
    fputs(" #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]   99% "
          "percentile[usec]   99.9% percentile[usec] ",
          stdout);
  puts(set->cpu_use ? "    CPU_Util[%]" : "");
  fflush(stdout);
}

/* Ends the table's line, or prints the one figure that --output names. */
static void add_row(session *self, json_t *row, uint64_t iterations, double figure) {
  const double use = self->set.cpu_use ? cpu_use() : 0;
  json_t *const whole = checked(
      json_pack("{sI sI}", "MsgSize", (json_int_t)self->bytes, "n_iterations", (json_int_t)(iterations & INT64_MAX)));
  json_object_update_new(whole, checked(row));
  if (self->set.cpu_use) json_object_set_new(whole, "CPU_util", json_real(use));
  json_object_set(self->report, "results", whole);
  json_array_append_new(json_object_get(self->report, "all_results"), whole);
  if (has_table(self)) fputs(self->set.cpu_use ? say("\t    %-3.2f\n", use) : "\n", stdout);
  if (self->set.output != UNSET) printf("%f\n", figure);
  fflush(stdout);
  save(self);
}

/* A completed message for each of `rate` a second, in the table's unit. */
static double bandwidth_of(const session *self, double rate) {
  return rate * (double)self->bytes / bytes_in_a_unit(&self->set);
}

static void print_bandwidth(const session *self, const tally *of) {
  const double mean = bandwidth_of(self, of->send_rate);
  const int digits = self->set.gigabits && mean < 0.1 ? 6 : 2;
  printf(" %-7" PRIu64 "    %-10" PRIu64 "       %-7.*f            %-7.*f\t\t   %-7.6f", self->bytes, of->counted,
         digits, bandwidth_of(self, of->peak_rate), digits, mean, of->send_rate / 1e6);
}

void output_bandwidth(session *self, const tally *mine, const tally *theirs) {
  const settings *const set = &self->set;
  tally sum = posts(set) ? *mine : *theirs;
  if (set->duplex) sum.send_rate += theirs->send_rate, sum.peak_rate += theirs->peak_rate;
  const double mean = bandwidth_of(self, sum.send_rate);
  json_t *const row = checked(json_pack("{sf sf sf}", "BW_peak", bandwidth_of(self, sum.peak_rate), "BW_average", mean,
                                        "MsgRate", sum.send_rate / 1e6));
  if (set->duplex)
    json_object_update_new(row, json_pack("{sf sf}", "BW_average_local", bandwidth_of(self, mine->send_rate),
                                          "BW_average_remote", bandwidth_of(self, theirs->send_rate)));
  self->best_bandwidth = fmax(self->best_bandwidth, mean);
  self->last_ways[0] = *mine, self->last_ways[1] = *theirs;
  if (has_table(self)) print_bandwidth(self, &sum);
  add_row(self, row, sum.counted, set->output == OUTPUT_BANDWIDTH ? mean : sum.send_rate / 1e6);
}

void output_latency(session *self, const tally *mine, double *samples) {
  const size_t count = mine->counted;
  if (!samples) {
    const double mean = mine->send_rate > 0 ? 1e6 / mine->send_rate / (both_post(&self->set) ? 2 : 1) : 0;
    if (has_table(self))
      printf(" %-7" PRIu64 "       %" PRIu64 "            %-7.2f        %-7.2f", self->bytes, mine->counted, mean,
             mine->send_rate);
    add_row(self, json_pack("{sf sf}", "t_avg", mean, "tps_average", mine->send_rate), mine->counted, mean);
    return;
  }
  double mean = 0, variance = 0;
  sort_values(samples, count);
  for (size_t i = 0; i < count; i++) mean += samples[i] / (double)count;
  for (size_t i = 0; i < count; i++) variance += pow(samples[i] - mean, 2) / (double)count;
  const double typical = median(samples, count), p99 = percentile(samples, count, 0.99),
               p999 = percentile(samples, count, 0.999);
  if (has_table(self))
    printf(" %-7" PRIu64 " %" PRIu64
           "          %-7.2f        %-7.2f      %-7.2f  \t       %-7.2f     \t%-7.2f\t\t%-7.2f \t\t%-7.2f",
           self->bytes, self->set.iterations, samples[0], samples[count - 1], typical, mean, sqrt(variance), p99, p999);
  add_row(self,
          json_pack("{sf sf sf sf sf sf sf}", "t_min", samples[0], "t_max", samples[count - 1], "t_typical", typical,
                    "t_avg", mean, "t_stdev", sqrt(variance), "percentile_99", p99, "percentile_99.9", p999),
          self->set.iterations, mean);
}

int output_end(session *self) {
  const settings *const set = &self->set;
  for (size_t i = 0; has_table(self) && set->report_both && set->duplex && i < 2; i++) {
    printf("%s\n %s results: \n%s", RULE, i ? "Remote" : "Local", RULE);
    print_bandwidth_headings(self), putchar('\n');
    print_bandwidth(self, &self->last_ways[i]), putchar('\n');
  }
  if (has_table(self) && (posts(set) || !set->latency)) fputs(RULE, stdout);
  if (set->json) write_json(stdout, self->report);
  json_decref(self->report);
  if (!set->least || self->best_bandwidth >= strtod(set->least, nullptr)) return EXIT_SUCCESS;
  fprintf(stderr, "FAILED: %.2f %s is under -w %s\n", self->best_bandwidth, unit_of(self), set->least);
  return EXIT_FAILURE;
}
