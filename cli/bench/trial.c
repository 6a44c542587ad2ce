/* One trial: its buffers, its samples with their checks, and its rows. */
#include "bench/bench.h"
#include "machine/machine.h"

#include <math.h>

/* The shortest time that CUDA's events tell from none. */
constexpr double RESOLUTION = 0.5e-6;

static buffer new_buffer(const trial *which, cupr_device *end, cupr_device *worker, size_t bytes) {
  buffer made = {
      .bytes = bytes, .kind = end ? CUPR_MEMORY_DEVICE : which->kind, .hint = end ? CUPR_HINT_NONE : which->hint};
  const cupr_memory_options options = {made.kind, .hint = made.hint};
  must(cupr_stream_create(end ? end : worker, nullptr, &made.stream));
  /* A cached block would keep the pages' place, and count against what managed memory may take. */
  must(takes_hints(made.kind) ? cupr_alloc_dedicated(worker, bytes, &options, (void **)&made.memory)
                              : cupr_alloc(made.stream, bytes, &options, (void **)&made.memory));
  if (made.kind == CUPR_MEMORY_PAGEABLE && !made.hint) place_near(info_of(worker).pci_address, made.memory, bytes);
  return made;
}

static void end_buffer(const buffer *over) {
  must(takes_hints(over->kind) ? cupr_release(over->memory) : cupr_free(over->stream, over->memory));
  must(cupr_stream_sync(over->stream));
  cupr_stream_destroy(over->stream);
}

static lane new_lane(const trial *which, flow path, size_t bytes, size_t samples) {
  lane made = {which, path, new_buffer(which, path.from, path.worker, bytes),
               new_buffer(which, path.to, path.worker, target_bytes(which, bytes)),
               .samples = checked(calloc(samples, sizeof(double)))};
  must(cupr_stream_create(path.worker, nullptr, &made.stream));
  must(cupr_event_create(path.worker, &(cupr_event_options){.timing = true}, &made.start));
  must(cupr_event_create(path.worker, &(cupr_event_options){.timing = true}, &made.end));
  made.kernel = kernel_on(path.worker, which->test->engine == CHASE_KERNEL ? "chase" : "copy_slots");
  return made;
}

static void end_lane(const lane *over) {
  end_buffer(&over->source);
  end_buffer(&over->target);
  cupr_event_destroy(over->start);
  cupr_event_destroy(over->end);
  cupr_stream_destroy(over->stream);
  free(over->samples);
}

static const char *end_name(const cupr_device *end) { return end ? say("gpu%d", cupr_device_ordinal(end)) : "host"; }

static bool fail_data(const lane *one, const char *fault, json_t *results) {
  if (fault)
    results_note(results, "failures",
                 say("%s, %s > %s, %s memory: the data arrived wrong: %s", one->trial->test->name,
                     end_name(one->flow.from), end_name(one->flow.to), kind_names[one->trial->kind], fault));
  return fault;
}

/* Each round has a new pattern, so that what an earlier one left is never right. Round 0 only warms up. */
static bool take_samples(lane *lanes, size_t count, const request *wanted, json_t *results) {
  static uint64_t last_seed;
  const size_t each_round = wanted->latency ? lanes->parts.slots : 1;
  for (size_t round = 0, taken = 0; taken < wanted->samples; taken += round++ ? each_round : 0) {
    layout checked_parts = lanes->parts;
    if (wanted->latency && wanted->samples - taken < each_round) checked_parts.slots = wanted->samples - taken;
    last_seed++;
    for (size_t i = 0; i < count; i++) {
      buffer_write(&lanes[i].source, lanes->parts.slots * lanes->parts.stride, lanes[i].seed = last_seed ^ i << 24);
      buffer_settle(&lanes[i].target);
    }
    if (wanted->latency)
      time_latencies(lanes, count, taken, checked_parts.slots);
    else
      time_copies(lanes, count, taken, !round);
    for (size_t i = 0; i < count; i++)
      if (fail_data(&lanes[i], buffer_check(&lanes[i].target, checked_parts, lanes[i].seed), results)) return false;
    if (interrupted) return false;
  }
  return true;
}

static bool hint_skipped(const lane *one) {
  cupr_pointer_info host;
  must(cupr_pointer_describe((one->flow.from ? one->target : one->source).memory, &host));
  return host.hint_skipped;
}

/* Whether there is a host's end, and its data really is on the host. */
static bool crosses_the_link(const lane *one) {
  const buffer *const host = !one->flow.from ? &one->source : !one->flow.to ? &one->target : nullptr;
  return host && host->kind != CUPR_MEMORY_DEVICE && (host->hint <= CUPR_HINT_HOST || hint_skipped(one));
}

/* Returns the link's rate. The GPU has just been busy, so its link is as fast as it gets. */
static double inspect_link(const lane *one, json_t *row, json_t *results) {
  const char *const gpu = end_name(one->flow.worker);
  const cupr_device_info info = info_of(one->flow.worker);
  const buffer *const host = one->flow.from ? &one->target : &one->source;
  const pcie_link link = link_of(one->flow.worker);
  if (link.width && link.width < link.most_width)
    results_note(results, "warnings",
                 say("%s's link is narrowed: it has %u lanes of %u. Reseat the card, and check its slot and riser", gpu,
                     link.width, link.most_width));
  if (link.generation && link.generation < link.most_generation)
    results_note(results, "warnings",
                 say("%s's link is slowed: it runs PCIe %u, and the GPU can do %u. Check its slot and the BIOS", gpu,
                     link.generation, link.most_generation));
  if (cpus_are_far_from(info.pci_address))
    results_note(results, "warnings",
                 say("this process may run only on CPUs that are far from %s, whose NUMA node is %d", gpu,
                     numa_node_of(info.pci_address)));
  if (host->kind != CUPR_MEMORY_MANAGED && memory_is_far_from(info.pci_address, host->memory, one->parts.bytes))
    results_note(results, "warnings",
                 say("host memory for %s is on a far NUMA node. Its own, %d, is full or barred to this process", gpu,
                     numa_node_of(info.pci_address)));
  const double rate = link_gb_per_s(link.generation, link.width),
               best = link_gb_per_s(link.most_generation, link.most_width);
  if (rate > 0 && best > rate) json_object_set_new(row, "best_limit_gb_per_s", json_real(best));
  return rate;
}

static const char *note_of(const lane *one) {
  if (one->late) return "includes launch time";
  if (hint_skipped(one)) return "hint skipped";
  if (through_the_host(&one->flow)) return "through the host";
  return !(one->flow.from && one->flow.to) && !crosses_the_link(one) ? "starts on the GPU" : nullptr;
}

static json_t *new_row(const lane *one, bool summed, json_t *results) {
  const trial *const which = one->trial;
  const bool from_many = (which->test->arrangement == ONE_WITH_ALL) == which->test->reads;
  const bool has_ways = which->kind == CUPR_MEMORY_PAGEABLE && which->test->engine == COPY_ENGINE;
  json_t *const row =
      checked(json_pack("{ss ss ss ss ss* ss* sI so* ss*}", "test", which->test->name, "from",
                        summed && from_many ? "peers" : end_name(one->flow.from), "to",
                        summed && !from_many ? "peers" : end_name(one->flow.to), "memory", kind_names[which->kind],
                        "hint", which->hint ? hint_names[which->hint] : nullptr, "way",
                        !has_ways            ? nullptr
                        : which->drivers_way ? "driver"
                                             : "cuprum",
                        "bytes", (json_int_t)one->parts.bytes, "pair",
                        which->test->arrangement == EACH_PAIR ? json_true() : nullptr, "note", note_of(one)));
  json_array_append_new(json_object_get(results, "results"), row);
  return row;
}

/* A sum is all the lanes' bytes over the slowest one's time, which holds whether they share the link or take turns. */
static void add_rows(lane *lanes, size_t count, size_t samples, bool latency, json_t *results) {
  const bool summed = lanes->trial->test->arrangement >= ALL_WITH_ONE && !latency;
  const double bytes = (double)(lanes->parts.bytes * lanes->parts.slots * (summed ? count : 1));
  for (size_t i = 1; summed && i < count; i++)
    for (size_t j = 0; j < samples; j++) lanes->samples[j] = fmax(lanes->samples[j], lanes[i].samples[j]);
  for (lane *one = lanes; one < lanes + (summed ? 1 : count); one++) {
    json_t *const row = new_row(one, summed, results);
    const double limit = crosses_the_link(one)            ? inspect_link(one, row, results)
                         : one->flow.from == one->flow.to ? local_gb_per_s(one->flow.worker)
                                                          : 0;
    for (double *value = one->samples; value < one->samples + samples; value++)
      *value = latency ? *value * 1e9 : bytes / fmax(*value, RESOLUTION) / 1e9;
    if (latency)
      row_set_latency(row, one->samples, samples);
    else
      row_set_bandwidth(row, one->samples, samples, limit);
  }
}

/* The kernels of one GPU share it, so that they run side by side. */
static cupr_launch_config share_of_the_gpu(const lane *one, uint64_t bytes) {
  cupr_launch_config config = striding(one->flow.worker, bytes / 16);
  unsigned sharers = 0;
  for (size_t i = 0; i < one->trial->flow_count; i++) sharers += one->trial->flows[i].worker == one->flow.worker;
  if (sharers > 1) config.max_blocks = (config.max_blocks + sharers - 1) / sharers;
  return config;
}

void run_trial(const trial *which, const request *wanted, json_t *results) {
  const bool chases = which->test->engine == CHASE_KERNEL;
  const size_t count = which->flow_count, samples = chases ? CHASE_LINKS : wanted->samples;
  lane *const lanes = checked(calloc(count, sizeof *lanes));
  for (size_t i = 0; i < count && which->kind == CUPR_MEMORY_MANAGED; i++)
    must(cupr_memory_trim(which->flows[i].worker));
  for (size_t i = 0; i < count; i++) lanes[i] = new_lane(which, which->flows[i], buffer_bytes(which, wanted), samples);
  for (uint64_t bytes = first_size(wanted); bytes; bytes = chases ? 0 : next_size(wanted, bytes)) {
    progress("%s, %s > %s, %s, %s", which->test->name, end_name(lanes->flow.from), end_name(lanes->flow.to),
             kind_names[which->kind], size_text((double)bytes));
    for (lane *one = lanes; one < lanes + count; one++) {
      one->parts = layout_for(which, wanted, bytes);
      one->config = share_of_the_gpu(one, bytes);
    }
    if (chases ? fail_data(lanes, time_chase(lanes), results) : !take_samples(lanes, count, wanted, results)) break;
    add_rows(lanes, count, samples, chases || wanted->latency, results);
  }
  for (size_t i = 0; i < count; i++) end_lane(&lanes[i]);
  free(lanes);
}
