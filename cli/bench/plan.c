/* The tests, and the trials that a request makes of them. */
#include "bench/bench.h"
#include "machine/machine.h"

// clang-format off
#define WITH_HOST(suffix, engine) \
  {"host_to_device_memcpy_" suffix, EACH_WITH_HOST, true, false, engine}, \
  {"device_to_host_memcpy_" suffix, EACH_WITH_HOST, false, false, engine}, \
  {"host_to_device_bidirectional_memcpy_" suffix, EACH_WITH_HOST, true, true, engine}, \
  {"device_to_host_bidirectional_memcpy_" suffix, EACH_WITH_HOST, false, true, engine}
#define WITH_OTHERS(suffix, engine) \
  {"device_to_device_memcpy_read_" suffix, EACH_PAIR, true, false, engine}, \
  {"device_to_device_memcpy_write_" suffix, EACH_PAIR, false, false, engine}, \
  {"device_to_device_bidirectional_memcpy_read_" suffix, EACH_PAIR, true, true, engine}, \
  {"device_to_device_bidirectional_memcpy_write_" suffix, EACH_PAIR, false, true, engine}, \
  {"all_to_host_memcpy_" suffix, ALL_WITH_HOST, false, false, engine}, \
  {"all_to_host_bidirectional_memcpy_" suffix, ALL_WITH_HOST, false, true, engine}, \
  {"host_to_all_memcpy_" suffix, ALL_WITH_HOST, true, false, engine}, \
  {"host_to_all_bidirectional_memcpy_" suffix, ALL_WITH_HOST, true, true, engine}, \
  {"all_to_one_write_" suffix, ALL_WITH_ONE, false, false, engine}, \
  {"all_to_one_read_" suffix, ALL_WITH_ONE, true, false, engine}, \
  {"one_to_all_write_" suffix, ONE_WITH_ALL, false, false, engine}, \
  {"one_to_all_read_" suffix, ONE_WITH_ALL, true, false, engine}

const test tests[TESTS] = {
  WITH_HOST("ce", COPY_ENGINE), WITH_OTHERS("ce", COPY_ENGINE),
  WITH_HOST("sm", COPY_KERNEL), WITH_OTHERS("sm", COPY_KERNEL),
  {"host_device_latency_sm", EACH_WITH_HOST, true, false, CHASE_KERNEL},
  {"device_to_device_latency_sm", EACH_PAIR, true, false, CHASE_KERNEL},
  {"device_local_copy", EACH_ALONE, true, false, COPY_ENGINE},
  {"device_local_copy_sm", EACH_ALONE, true, false, COPY_KERNEL},
  {"device_local_latency_sm", EACH_ALONE, true, false, CHASE_KERNEL}};
// clang-format on

/* A sample of this much takes about a millisecond, against which starting and stopping it is under 1%. */
constexpr uint64_t SAMPLE_ACROSS_A_LINK = 64 << 20;
constexpr uint64_t SAMPLE_IN_A_GPU = 2ULL << 30;
enum { MOST_SLOTS = 64, SLOT_ALIGNMENT = 256, SHARES_OF_A_GPU = 16 };

layout layout_for(const trial *which, const request *wanted, uint64_t bytes) {
  if (which->test->engine == CHASE_KERNEL) return (layout){sizeof(unsigned), CHASE_STRIDE, CHASE_LINKS};
  const uint64_t stride = (bytes + SLOT_ALIGNMENT - 1) / SLOT_ALIGNMENT * SLOT_ALIGNMENT;
  const uint64_t share = info_of(which->flows[0].worker).total_bytes / SHARES_OF_A_GPU / which->flow_count;
  const uint64_t sample =
      which->test->arrangement > ALL_WITH_HOST && !wanted->latency ? SAMPLE_IN_A_GPU : SAMPLE_ACROSS_A_LINK;
  const uint64_t slots = (sample < share ? sample : share) / stride;
  return (layout){bytes, stride, slots < 1 ? 1 : slots > MOST_SLOTS ? MOST_SLOTS : slots};
}

uint64_t buffer_bytes(const trial *which, const request *wanted) {
  uint64_t most = 0;
  for (uint64_t bytes = first_size(wanted); bytes; bytes = next_size(wanted, bytes)) {
    const layout parts = layout_for(which, wanted, bytes);
    if (parts.slots * parts.stride > most) most = parts.slots * parts.stride;
  }
  return most;
}

static bool reaches(const cupr_device *gpu, const cupr_device *other) {
  cupr_peer_info peer;
  must(cupr_peer_describe(gpu, other, &peer));
  return peer.reachable;
}

bool through_the_host(const flow *path) {
  return path->from && path->to && !(reaches(path->from, path->to) && reaches(path->to, path->from));
}

typedef struct planner {
  const request *wanted;
  void (*visit)(const trial *next);
  trial next;
  size_t trials;
  const char *why_not; /* some of the test's trials can't run */
} planner;

static void add_flow(trial *to, cupr_device *worker, cupr_device *other, bool reads) {
  to->flows[to->flow_count++] = (flow){reads ? other : worker, reads ? worker : other, worker};
}

/* The way back is the other GPU's work, or the same GPU's if the other end is the host. */
static void add_flows(planner *state, cupr_device *worker, cupr_device *other) {
  const test *const which = state->next.test;
  const bool needs_peers = which->engine != COPY_ENGINE || which->arrangement != EACH_PAIR;
  if (needs_peers && through_the_host(&(flow){worker, other, worker})) {
    state->why_not = "GPUs without peer access";
  } else if (!other && state->next.kind == CUPR_MEMORY_PAGEABLE && which->engine != COPY_ENGINE &&
             !attribute_of(worker, GPU_REACHES_PAGEABLE)) {
    state->why_not = "pageable memory, which this GPU's kernels can't reach";
  } else {
    add_flow(&state->next, worker, other, which->reads);
    if (which->both_ways)
      add_flow(&state->next, other ? other : worker, other ? worker : nullptr, which->reads == !!other);
  }
}

static void finish_trial(planner *state) {
  if (state->next.flow_count) state->trials++, state->visit(&state->next);
  state->next.flow_count = 0;
}

static void arrange(planner *state) {
  const test *const which = state->next.test;
  cupr_device *const *const gpus = state->wanted->gpus;
  for (size_t i = 0; i < state->wanted->gpu_count; i++) {
    if (which->arrangement <= EACH_ALONE)
      add_flows(state, gpus[i], which->arrangement == EACH_ALONE ? gpus[i] : nullptr);
    for (size_t j = which->both_ways ? i : 0; which->arrangement > EACH_ALONE && j < state->wanted->gpu_count; j++) {
      if (i != j)
        add_flows(state, gpus[which->arrangement == ALL_WITH_ONE ? j : i],
                  gpus[which->arrangement == ALL_WITH_ONE ? i : j]);
      if (which->arrangement == EACH_PAIR) finish_trial(state);
    }
    if (which->arrangement != ALL_WITH_HOST) finish_trial(state);
  }
  finish_trial(state);
}

static void arrange_each_memory(planner *state) {
  trial *const next = &state->next;
  for (unsigned choice = 0; choice < MEMORY_KINDS * MEMORY_HINTS * 2; choice++) {
    next->kind = (cupr_memory_kind)(choice / 2 / MEMORY_HINTS);
    next->hint = (cupr_memory_hint)(choice / 2 % MEMORY_HINTS);
    next->drivers_way = choice % 2;
    const bool hint_wanted = takes_hints(next->kind) ? state->wanted->hints[next->hint] : !next->hint;
    if (state->wanted->kinds[next->kind] && hint_wanted &&
        (!next->drivers_way || (next->kind == CUPR_MEMORY_PAGEABLE && next->test->engine == COPY_ENGINE)))
      arrange(state);
  }
}

void plan(const request *wanted, json_t *results, void (*visit)(const trial *next)) {
  for (size_t i = 0; i < TESTS; i++) {
    if (!wanted->tests[i]) continue;
    planner state = {wanted, visit, .next.test = &tests[i]};
    (tests[i].arrangement <= ALL_WITH_HOST ? arrange_each_memory : arrange)(&state);
    if (state.why_not)
      results_note(results, wanted->named && !state.trials ? "failures" : "skipped",
                   say("%s can't run on %s", wanted->named ? tests[i].name : "a test by a kernel or by all peers",
                       state.why_not));
    else if (!state.trials)
      results_note(results, wanted->named ? "failures" : "skipped",
                   wanted->named ? say("%s needs two GPUs", tests[i].name) : "the tests between GPUs need two");
  }
}
