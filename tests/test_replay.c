/* Replay regions: when they replay, what sends held work, and what they say. test_programs has the random ones. */
#include "support.h"

#include "graph/pacing.h"

#include <pthread.h>
#include <stdatomic.h>

static cupr_replay *new_replay(cupr_stream *on, bool foreign_work) {
  cupr_replay *replay;
  OK(cupr_replay_create(on, &(cupr_replay_options){.foreign_work = foreign_work}, &replay));
  return replay;
}

static cupr_replay_stats stats_of(const cupr_replay *replay) {
  cupr_replay_stats stats;
  OK(cupr_replay_statistics(replay, &stats));
  return stats;
}

static void run_pass(cupr_replay *replay, cupr_stream *on, unsigned *counter, unsigned launches,
                     unsigned first_amount) {
  OK(cupr_replay_begin(replay));
  for (unsigned i = 0; i < launches; i++) count_up(on, counter, i ? 1 : first_amount);
  OK(cupr_replay_end(replay));
}

static void expect_reason(const cupr_replay *replay, const char *words) {
  const char *const why = stats_of(replay).why_not;
  if (!why || !strstr(why, words)) fail_msg("the reason is \"%s\", not \"%s\"", why ? why : "(none)", words);
}

/* A load would wait for all work on the GPU. This comes first, before anything has loaded cuprum's kernels. */
TEST(a_download_in_a_region_never_loads_a_module) {
  NEEDS_SIMULATOR();
  unsigned *const word = device_block(stream, sizeof *word), seen;
  count_up(stream, word, 1);
  cupr_replay *const replay = new_replay(stream, false);
  const uint64_t loads = sim->calls("cuModuleLoadDataEx");
  for (int pass = 0; pass < 200; pass++) {
    OK(cupr_replay_begin(replay));
    count_up(stream, word, 1);
    OK(cupr_copy(stream, &seen, word, sizeof seen));
    OK(cupr_replay_end(replay));
  }
  assert_int_equal(sim->calls("cuModuleLoadDataEx"), loads);
  cupr_replay_destroy(replay);
  OK(cupr_free(stream, word));
}

TEST(a_loop_replays_from_its_second_pass_and_patches_only_what_changed) {
  static const unsigned lengths[] = {1, 8, 9, 700};
  for (size_t i = 0; i < COUNT_OF(lengths); i++) {
    unsigned *const total = new_counter();
    cupr_replay *const replay = new_replay(stream, false);
    run_pass(replay, stream, total, lengths[i], 0);
    expect_reason(replay, cuda_version() < 10020 ? "CUDA 10.2" : "not been seen");
    for (unsigned pass = 1; pass < 6; pass++) run_pass(replay, stream, total, lengths[i], pass);
    const cupr_replay_stats stats = stats_of(replay);
    cupr_replay_destroy(replay);
    expect_count(total, 15 + 6 * (lengths[i] - 1));
    if (cuda_version() >= 10020)
      assert_true(stats.passes == 6 && stats.replayed == 5 && stats.patches == 4 && !stats.why_not);
  }
}

TEST(a_replayed_pass_makes_no_launch_call) {
  NEEDS_SIMULATOR();
  NEEDS_CUDA(10020);
  unsigned *const total = new_counter();
  cupr_replay *const replay = new_replay(stream, false);
  for (unsigned pass = 0; pass < 9; pass++) {
    const uint64_t launches = sim->calls("cuLaunchKernel") + sim->calls("cuLaunchKernelEx"), built = instantiations();
    run_pass(replay, stream, total, 30 + pass % 3, pass);
    if (pass >= 3) assert_int_equal(sim->calls("cuLaunchKernel") + sim->calls("cuLaunchKernelEx"), launches);
    if (pass >= 6) assert_int_equal(instantiations(), built);
  }
  cupr_replay_destroy(replay);
}

static void note_value(void *counter) { ((unsigned *)counter)[1] = ((unsigned *)counter)[0]; }

static void *sync_device(void *) { return (void *)(uintptr_t)cupr_device_sync(gpu); }

/* Each gives what it sees of the counter. */
static unsigned observe(int way, cupr_stream *on, unsigned *counter) {
  cupr_stream *const other = new_stream();
  unsigned seen = 0;
  bool done = false;
  pthread_t thread;
  switch (way) {
  case 0: OK(cupr_stream_sync(on)); break;
  case 1: OK(cupr_device_sync(gpu)); break;
  case 2: OK(cupr_copy(on, &seen, counter, sizeof seen)); return seen;
  case 3: OK(cupr_stream_call(on, note_value, counter)); return OK(cupr_stream_sync(on)), counter[1];
  case 4:
    hand_over(on, other);
    OK(cupr_stream_sync(other));
    break;
  case 5:
    while (!done) OK(cupr_stream_done(on, &done));
    break;
  case 6: OK(cupr_release(device_block(other, 1))); break;
  case 7: assert_true(!pthread_create(&thread, nullptr, sync_device, nullptr) && !pthread_join(thread, nullptr)); break;
  default:
    OK(cupr_device_push(gpu));
    assert_int_equal(RAW(cuStreamSynchronize)(cupr_stream_handle(on)), 0);
    OK(cupr_device_pop(gpu));
  }
  return *counter;
}

TEST(whatever_could_observe_held_work_sends_it) {
  unsigned *const counter = pinned_block(stream, 2 * sizeof *counter);
  for (int way = 0; way < 9; way++) {
    cupr_stream *const on = new_stream();
    cupr_replay *const replay = new_replay(on, false);
    *counter = 0;
    for (int pass = 0; pass < 2; pass++) run_pass(replay, on, counter, 3, 1);
    OK(cupr_replay_begin(replay));
    count_up(on, counter, 1);
    count_up(on, counter, 1);
    assert_int_equal(observe(way, on, counter), 8);
    count_up(on, counter, 1);
    cupr_replay_destroy(replay); /* ends the region */
    expect_count(counter, 9);
  }
  cupr_free(stream, counter);
}

TEST(held_work_keeps_its_memory_and_holds_up_the_blocks_next_owner) {
  cupr_stream *const other = new_stream();
  cupr_replay *const replay = new_replay(stream, false);
  for (int pass = 0; pass < 4; pass++) {
    OK(cupr_replay_begin(replay));
    void *const block = device_block(stream, MIB);
    fill_bytes(stream, block, 1, MIB);
    cupr_free(stream, block);
    if (pass == 2) OK(cupr_memory_trim(gpu));
    void *const reused = device_block(stream, MIB);
    fill_bytes(other, reused, 2, MIB);
    OK(cupr_stream_sync(other));
    OK(cupr_replay_end(replay));
    OK(cupr_device_sync(gpu));
    expect_bytes(stream, reused, 2, MIB);
    cupr_free(stream, reused);
  }
  cupr_replay_destroy(replay);
}

TEST(copies_replay_rightly_after_their_memory_has_been_away) {
  cupr_replay *const replay = new_replay(stream, false);
  for (unsigned char pass = 1; pass < 7; pass++) {
    void *const from = device_block(stream, MIB), *const to = device_block(stream, MIB);
    OK(cupr_replay_begin(replay));
    fill_bytes(stream, from, pass, MIB);
    OK(cupr_copy(stream, to, from, MIB));
    OK(cupr_replay_end(replay));
    expect_bytes(stream, to, pass, MIB);
    cupr_free(stream, from);
    cupr_free(stream, to);
    if (pass % 2) OK(cupr_memory_trim(gpu));
  }
  cupr_replay_destroy(replay);
}

TEST(a_new_kernel_at_a_dead_ones_address_is_not_mistaken_for_it) {
  unsigned *const total = new_counter();
  cupr_replay *const replay = new_replay(stream, false);
  for (int version = 1; version <= 3; version++) {
    char source[100];
    cupr_module *module;
    cupr_kernel *bump;
    snprintf(source, sizeof source, "__global__ void bump(unsigned *total) { *total += %d; }", version);
    OK(cupr_module_compile(gpu, source, nullptr, &module));
    OK(cupr_module_kernel(module, "bump", &bump));
    for (int pass = 0; pass < 3; pass++) {
      OK(cupr_replay_begin(replay));
      OK(CUPR_LAUNCH(stream, bump, CUPR_GRID(1, 1), total));
      if (pass == 2) cupr_module_destroy(module);
      OK(cupr_replay_end(replay));
    }
    expect_count(total, (unsigned)(3 * version * (version + 1) / 2));
  }
  cupr_replay_destroy(replay);
}

TEST(a_region_that_cannot_replay_runs_plainly_and_says_why) {
  NEEDS_CUDA(10020);
  unsigned *const total = new_counter();
  cupr_stream *blocking, *const exposed = new_stream();
  OK(cupr_stream_create(gpu, &(cupr_stream_options){.blocking = true}, &blocking));
  cupr_stream_handle(exposed);
  cupr_stream *const streams[] = {blocking, exposed, stream, stream};
  static const char *const reasons[] = {"legacy", "foreign_work", "inside another region", "was capturing"};
  cupr_replay *const outer = new_replay(stream, false);
  for (size_t i = 0; i < COUNT_OF(reasons); i++) {
    cupr_replay *const replay = new_replay(streams[i], false);
    cupr_graph *graph = nullptr;
    if (i >= 2) OK(cupr_replay_begin(outer));
    if (i == 3) OK(cupr_capture_begin(stream, nullptr));
    for (int pass = 0; pass < 3; pass++) run_pass(replay, streams[i], total, 2, 1);
    if (i == 3) OK(cupr_capture_end(stream, &graph));
    if (i == 3) OK(cupr_graph_launch(stream, graph));
    if (i >= 2) OK(cupr_replay_end(outer));
    expect_reason(replay, reasons[i]);
    expect_count(total, 6 * ((unsigned)i + 1));
    cupr_graph_destroy(graph);
    cupr_replay_destroy(replay);
  }
  REFUSED("not open", cupr_replay_end(outer));
  OK(cupr_replay_begin(outer));
  REFUSED("open already", cupr_replay_begin(outer));
  cupr_replay_destroy(outer);
  cupr_stream_destroy(blocking);
}

TEST(destroying_the_stream_inside_a_region_sends_its_work) {
  unsigned *const total = new_counter();
  for (unsigned foreign = 0; foreign < 2; foreign++) {
    cupr_stream *doomed;
    OK(cupr_stream_create(gpu, nullptr, &doomed));
    if (foreign) cupr_stream_handle(doomed);
    cupr_replay *const replay = new_replay(doomed, foreign);
    for (int pass = 0; pass < 3; pass++) run_pass(replay, doomed, total, 2, 1);
    OK(cupr_replay_begin(replay));
    count_up(doomed, total, 1);
    cupr_stream_destroy(doomed);
    OK(cupr_replay_end(replay));
    cupr_replay_destroy(replay);
    expect_count(total, 7 * (foreign + 1));
  }
}

TEST(when_graph_calls_fail_the_work_goes_out_plainly) {
  NEEDS_SIMULATOR();
  NEEDS_CUDA(11040);
  static const char *const calls[] = {"cuGraphCreate", "cuGraphAddKernelNode", "cuGraphInstantiateWithFlags",
                                      "cuGraphExecKernelNodeSetParams", "cuGraphLaunch"};
  for (size_t i = 0; i < COUNT_OF(calls); i++) {
    unsigned *const total = new_counter();
    cupr_replay *const replay = new_replay(stream, false);
    sim->fail_calls(calls[i], 1, 1, CUDA_ERROR_UNKNOWN);
    for (unsigned pass = 0; pass < 4; pass++) run_pass(replay, stream, total, 3, pass);
    expect_reason(replay, "refused");
    expect_count(total, 14);
    cupr_replay_destroy(replay);
  }
}

TEST(held_work_that_the_driver_refuses_is_reported_at_the_end) {
  NEEDS_SIMULATOR();
  NEEDS_CUDA(11080);
  unsigned *const total = new_counter();
  cupr_replay *const replay = new_replay(stream, false);
  run_pass(replay, stream, total, 3, 1);
  sim->fail_calls("cuGraphLaunch", 1, 1, CUDA_ERROR_UNKNOWN);
  sim->fail_calls("cuLaunchKernelEx", 2, 1, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  OK(cupr_replay_begin(replay));
  for (int i = 0; i < 3; i++) count_up(stream, total, 1);
  REFUSED("was not queued", cupr_replay_end(replay));
  expect_count(total, 5);
  cupr_replay_destroy(replay);
}

TEST(foreign_work_replays_and_a_call_that_cannot_be_captured_is_reported) {
  NEEDS_CUDA(10020);
  unsigned *const total = new_counter();
  CUstream handle = cupr_stream_handle(stream);
  cupr_replay *const replay = new_replay(stream, true);
  pthread_t thread;
  OK(cupr_device_push(gpu));
  for (unsigned pass = 0; pass < 6; pass++) {
    OK(cupr_replay_begin(replay));
    assert_int_equal(RAW(cuMemsetD32Async)((uintptr_t)total, pass, 1, handle), 0);
    assert_true(!pthread_create(&thread, nullptr, sync_device, nullptr) &&
                !pthread_join(thread, nullptr)); /* spares the capture */
    count_up(stream, total, 10);
    OK(cupr_replay_end(replay));
    expect_count(total, pass + 10);
  }
  assert_int_equal(stats_of(replay).replayed, 4);
  OK(cupr_replay_begin(replay));
  assert_int_not_equal(RAW(cuStreamSynchronize)(handle), 0);
  FAILS(CUPR_ERR_CAPTURE, "Do not set foreign_work", cupr_replay_end(replay));
  OK(cupr_device_pop(gpu));
  run_pass(replay, stream, total, 1, 1);
  expect_count(total, 16);
  cupr_replay_destroy(replay);
}

static atomic_bool stop_syncing;

static void *keep_syncing(void *failed) {
  while (!stop_syncing && !failed) failed = sync_device(nullptr);
  return failed;
}

TEST(another_threads_device_syncs_never_lose_a_captured_pass) {
  unsigned *const total = new_counter();
  pthread_t thread;
  void *failed;
  cupr_status status = CUPR_OK;
  cupr_stream_handle(stream);
  assert_int_equal(pthread_create(&thread, nullptr, keep_syncing, nullptr), 0);
  for (int loop = 0; loop < 200; loop++) {
    cupr_replay *const replay = new_replay(stream, true);
    for (int pass = 0; pass < 10 && !status; pass++)
      if (!(status = cupr_replay_begin(replay)) &&
          !(status = CUPR_LAUNCH(stream, kernel("add"), CUPR_GRID(1, 1), total, 1, 1)))
        status = cupr_replay_end(replay);
    cupr_replay_destroy(replay);
  }
  stop_syncing = true;
  pthread_join(thread, &failed);
  OK(status);
  assert_null(failed);
  expect_count(total, 2000);
}

/* How many of 5000 passes replay, on a clock that we make up. */
static unsigned paced(uint64_t replayed_ns, uint64_t plain_ns, bool suspect, bool wasted) {
  pacing state = {};
  unsigned replayed = 0;
  for (uint64_t pass = 0, clock = 1; pass < 5000; pass++) {
    const bool replays = pacing_begin(&state, clock) == PACE_REPLAY;
    clock += (replays ? replayed_ns : plain_ns) * (pass % 11 ? 1 : 50);
    pacing_end(&state, replays && suspect, replays && wasted ? WASTE_OF_A_GRAPH : 0);
    replayed += replays;
  }
  return replayed;
}

TEST(a_region_that_measures_slower_goes_plain_and_trials_are_rare) {
  assert_int_equal(paced(2000, 1000, false, false), 5000);
  assert_in_range(paced(1000, 2000, true, false), 4950, 4999);
  assert_in_range(paced(2000, 1000, true, false), 16, 70);
  assert_in_range(paced(1000, 1000, false, true), 4, 20);
}

TEST(a_launch_on_another_librarys_memory_is_not_held_past_its_free) {
  unsigned *const total = new_counter();
  cupr_replay *const replay = new_replay(stream, false);
  OK(cupr_device_push(gpu));
  for (int pass = 0; pass < 3; pass++) {
    CUdeviceptr foreign;
    assert_int_equal(RAW(cuMemAlloc_v2)(&foreign, 4 * MIB), 0);
    OK(cupr_replay_begin(replay));
    count_up(stream, (void *)foreign, 1);
    assert_int_equal(RAW(cuMemFree_v2)(foreign), 0);
    count_up(stream, total, 1);
    OK(cupr_replay_end(replay));
  }
  OK(cupr_device_pop(gpu));
  expect_count(total, 3);
  if (cuda_version() >= 10020) expect_reason(replay, "other code could free");
  cupr_replay_destroy(replay);
}

TEST(no_pass_is_lost_to_a_moments_lack_of_memory_or_to_another_wrapper) {
  NEEDS_SIMULATOR();
  NEEDS_CUDA(11080);
  unsigned *const total = new_counter();
  cupr_replay *const held = new_replay(stream, false), *const captured = new_replay(stream, true);
  cupr_stream *twin;
  run_pass(held, stream, total, 3, 1);
  sim->fail_calls("cuLaunchKernelEx", 1, 1, CUDA_ERROR_OUT_OF_MEMORY);
  run_pass(held, stream, total, 2, 1);
  OK(cupr_stream_borrow(gpu, cupr_stream_handle(stream), &twin));
  sim->fail_calls("cuGraphInstantiateWithFlags", 1, 1, CUDA_ERROR_OUT_OF_MEMORY);
  for (int pass = 0; pass < 2; pass++) run_pass(captured, stream, total, 1, 1);
  OK(cupr_replay_begin(captured));
  count_up(stream, total, 1);
  OK(cupr_stream_sync(twin));
  assert_int_equal(*total, 8);
  OK(cupr_replay_end(captured));
  cupr_stream_destroy(twin);
  cupr_replay_destroy(held);
  cupr_replay_destroy(captured);
}

/* Each loop ends before it could be timed against the plain way, which does use a DMA. */
TEST(numbers_that_are_read_back_in_a_region_are_right_and_need_no_dma) {
  unsigned *words;
  OK(CUPR_ALLOC(stream, 4, &words));
  fill_bytes(stream, words, 0, 4 * sizeof *words);
  cupr_replay *replays[4];
  for (size_t i = 0; i < COUNT_OF(replays); i++) replays[i] = new_replay(stream, false);
  cupr_module *module;
  OK(cupr_module_compile(gpu, "__global__ void nothing() {}", nullptr, &module));
  cupr_module_destroy(module);
  const uint64_t copies = sim ? sim->calls("cuMemcpyDtoHAsync_v2") : 0;
  for (unsigned pass = 1; pass <= 10 * COUNT_OF(replays); pass++) {
    cupr_replay *const replay = replays[(pass - 1) / 10];
    unsigned char seen[9] = {}, wanted[9] = {};
    const size_t skipped = pass % 4, bytes = 4 + pass % 5;
    memcpy(wanted + skipped, &pass, sizeof pass);
    OK(cupr_replay_begin(replay));
    count_up(stream, words + 1, 1);
    OK(cupr_copy(stream, seen, (char *)(words + 1) - skipped, bytes));
    OK(cupr_replay_end(replay));
    expect_same(seen, wanted, sizeof seen);
  }
  if (sim && cuda_version() >= 10020) assert_int_equal(sim->calls("cuMemcpyDtoHAsync_v2"), copies);
  for (size_t i = 0; i < COUNT_OF(replays); i++) cupr_replay_destroy(replays[i]);
  OK(cupr_free(stream, words));
}

RUN_TESTS(CASE(a_download_in_a_region_never_loads_a_module),
          CASE(a_loop_replays_from_its_second_pass_and_patches_only_what_changed),
          CASE(a_replayed_pass_makes_no_launch_call), CASE(whatever_could_observe_held_work_sends_it),
          CASE(held_work_keeps_its_memory_and_holds_up_the_blocks_next_owner),
          CASE(copies_replay_rightly_after_their_memory_has_been_away),
          CASE(a_new_kernel_at_a_dead_ones_address_is_not_mistaken_for_it),
          CASE(a_region_that_cannot_replay_runs_plainly_and_says_why),
          CASE(destroying_the_stream_inside_a_region_sends_its_work),
          CASE(when_graph_calls_fail_the_work_goes_out_plainly),
          CASE(held_work_that_the_driver_refuses_is_reported_at_the_end),
          CASE(foreign_work_replays_and_a_call_that_cannot_be_captured_is_reported),
          CASE(another_threads_device_syncs_never_lose_a_captured_pass),
          CASE(a_region_that_measures_slower_goes_plain_and_trials_are_rare),
          CASE(a_launch_on_another_librarys_memory_is_not_held_past_its_free),
          CASE(no_pass_is_lost_to_a_moments_lack_of_memory_or_to_another_wrapper),
          CASE(numbers_that_are_read_back_in_a_region_are_right_and_need_no_dma))
