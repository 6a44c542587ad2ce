/* Captures: their state, their edges, and what does and does not ruin them. */
#include "capturing.h"

#include <pthread.h>
#include <stdatomic.h>

TEST(captured_work_runs_at_each_launch_on_any_stream_and_not_before) {
  NEEDS_CUDA(10010);
  unsigned *const total = new_counter();
  cupr_stream *const other = new_stream();
  begin();
  count_up(stream, total, 5);
  cupr_graph *const graph = end();
  expect_count(total, 0);
  OK(cupr_graph_upload(other, graph));
  stall(other);
  for (int i = 0; i < 6; i++) OK(cupr_graph_launch(i % 2 ? stream : other, graph));
  cupr_graph_destroy(graph);
  expect_count(total, 30);
}

TEST(a_stream_says_whether_it_captures_and_in_which_capture) {
  assert_false(state_of(stream).capturing);
  if (cuda_version() < 10010) FAILS(CUPR_ERR_UNSUPPORTED, "CUDA 10.1", cupr_capture_begin(stream, nullptr));
  cupr_stream *const fork = new_stream(), *const other = new_stream();
  cupr_graph *graph;
  begin();
  OK(cupr_capture_begin(other, nullptr));
  hand_over(stream, fork);
  assert_true(state_of(stream).capturing && state_of(stream).id);
  assert_int_equal(state_of(fork).id, state_of(stream).id);
  assert_int_not_equal(state_of(other).id, state_of(stream).id);
  FAILS(CUPR_ERR_CAPTURE, "capturing already", cupr_capture_begin(fork, nullptr));
  FAILS(CUPR_ERR_CAPTURE, "has not begun", cupr_capture_end(fork, &graph));
  cupr_capture_abort(other);
  cupr_capture_abort(other);
  cupr_graph_destroy(end());
  assert_false(state_of(stream).capturing || state_of(fork).capturing || state_of(other).capturing);
}

TEST(streams_fork_and_join_by_events) {
  NEEDS_CUDA(10010);
  unsigned *const left = new_counter(), *const right = new_counter();
  cupr_stream *const fork = new_stream();
  cupr_graph *graph;
  size_t nodes, edges;
  begin();
  count_up(stream, right, 1);
  hand_over(stream, fork);
  count_up(stream, left, 2);
  count_up(fork, right, 3);
  hand_over(fork, stream);
  OK(cupr_copy(stream, left, right, sizeof *left));
  OK(cupr_graph_nodes(graph = end(), nullptr, 0, &nodes));
  OK(cupr_graph_edges(graph, nullptr, 0, &edges));
  assert_true(nodes == 4 && edges == 4);
  launch_and_destroy(graph, 2);
  expect_count(left, 8);
  begin();
  hand_over(stream, fork);
  count_up(fork, right, 1);
  FAILS(CUPR_ERR_CAPTURE, "never joined", cupr_capture_end(stream, &graph));
  count_up(fork, right, 1);
  expect_count(right, 9);
}

TEST(events_cross_the_captures_edge) {
  NEEDS_CUDA(11030);
  unsigned *const value = new_counter(), *const copy = new_counter();
  cupr_stream *const producer = new_stream(), *const consumer = new_stream();
  cupr_event *const ready = new_event(false), *const done = new_event(false), *const start = new_event(true),
                    *const stop = new_event(true);
  double seconds;
  begin();
  OK(cupr_stream_wait(stream, ready));
  OK(cupr_event_record(start, stream));
  OK(CUPR_LAUNCH(stream, kernel("mix"), CUPR_GRID(1, 1), value, copy, 1, 0));
  OK(cupr_event_record(stop, stream));
  OK(cupr_event_record(done, stream));
  cupr_graph *const graph = end();
  for (unsigned round = 0, wanted = 0, copied = 0; round < 3; round++, copied = wanted) {
    stall(producer);
    count_up(producer, value, 7);
    OK(cupr_event_record(ready, producer));
    OK(cupr_graph_launch(stream, graph));
    OK(cupr_stream_wait(consumer, done));
    OK(cupr_copy(consumer, copy, value, sizeof *copy));
    OK(cupr_stream_sync(consumer));
    assert_int_equal(*copy, wanted = (wanted + 7) * 33 + copied + 1);
    OK(cupr_event_elapsed(start, stop, &seconds));
    assert_true(seconds > 0);
  }
  cupr_event_destroy(ready);
  cupr_event_destroy(done);
  cupr_event_destroy(start);
  cupr_event_destroy(stop);
  launch_and_destroy(graph, 1); /* it keeps its events */
}

TEST(a_graph_waits_for_an_event_that_only_other_code_records) {
  NEEDS_CUDA(11030);
  unsigned *const value = new_counter(), *const seen = new_counter();
  cupr_stream *const producer = new_stream();
  cupr_event *const ready = new_event(false);
  struct CUevent_st *const raw = cupr_event_handle(ready);
  begin();
  OK(cupr_stream_wait_external(stream, ready));
  OK(CUPR_LAUNCH(stream, kernel("mix"), CUPR_GRID(1, 1), seen, value, 1, 0));
  cupr_graph *const graph = end();
  for (unsigned round = 1, wanted = 0; round <= 3; round++) {
    stall(producer);
    count_up(producer, value, 7);
    OK(cupr_device_push(gpu));
    assert_int_equal(RAW(cuEventRecord)(raw, cupr_stream_handle(producer)), 0);
    OK(cupr_device_pop(gpu));
    OK(cupr_graph_launch(stream, graph));
    expect_count(seen, wanted = wanted * 33 + 7 * round + 1);
  }
  cupr_graph_destroy(graph);
  cupr_event_destroy(ready);
}

TEST(a_record_that_only_orders_nodes_is_not_mistaken_for_a_real_one) {
  NEEDS_CUDA(11010);
  unsigned *const value = new_counter();
  cupr_stream *const fork = new_stream();
  cupr_event *const inner = new_event(false), *const both = new_event(false);
  begin();
  count_up(stream, value, 1);
  OK(cupr_event_record(inner, stream));
  OK(cupr_event_record_external(both, stream));
  OK(cupr_stream_wait(fork, inner));
  OK(cupr_stream_wait(fork, both));
  FAILS(CUPR_ERR_CAPTURE, "cupr_event_record_external", cupr_event_sync(inner));
  hand_over(fork, stream);
  cupr_graph *const graph = end();
  stall(stream);
  launch_and_destroy(graph, 1);
  FAILS(CUPR_ERR_CAPTURE, "only orders the nodes", cupr_stream_wait(fork, inner));
  OK(cupr_event_sync(both));
  assert_int_equal(*value, 1);
  OK(cupr_event_record(inner, stream));
  OK(cupr_event_sync(inner));
  cupr_event_destroy(inner);
  cupr_event_destroy(both);
}

TEST(copies_and_fills_are_captured_but_pageable_ones_are_refused_harmlessly) {
  NEEDS_CUDA(10010);
  unsigned char host[300] = {1, 2, 3}, *const source = pinned_block(stream, BYTES),
                *const middle = pinned_block(stream, BYTES);
  unsigned char *const target = device_block(stream, BYTES), *const wanted = malloc(BYTES);
  begin();
  FAILS(CUPR_ERR_CAPTURE, "Use pinned memory", cupr_copy(stream, target, host, sizeof host));
  FAILS(CUPR_ERR_CAPTURE, "Use pinned memory", cupr_copy(stream, host, target, sizeof host));
  FAILS(CUPR_ERR_CAPTURE, "Use pinned memory", cupr_fill(stream, host, "", 1, 1));
  OK(cupr_copy(stream, middle, source, BYTES));
  OK(cupr_copy(stream, target, middle, BYTES));
  OK(cupr_fill(stream, target + 1, host, sizeof host, 2));
  cupr_graph *const graph = end();
  for (int round = 1; round < 3; round++) {
    memset(source, round, BYTES);
    memcpy((unsigned char *)memset(wanted, round, BYTES) + 1, host, sizeof host);
    memcpy(wanted + 1 + sizeof host, host, sizeof host);
    OK(cupr_graph_launch(stream, graph));
    expect_contents(stream, target, wanted, BYTES);
  }
  cupr_graph_destroy(graph);
  free(wanted);
  cupr_free(stream, source);
  cupr_free(stream, middle);
  cupr_free(stream, target);
}

TEST(freeing_a_block_that_a_capturing_stream_has_used_leaves_the_capture_alone) {
  NEEDS_CUDA(10010);
  cupr_stream *const other = new_stream();
  void *const block = device_block(other, MIB);
  OK(cupr_memory_use(stream, block));
  stall(stream);
  fill_bytes(stream, block, 1, MIB);
  begin();
  OK(cupr_free(other, block));
  cupr_free(other, device_block(other, 2 * MIB));
  OK(cupr_memory_trim(gpu));
  cupr_graph_destroy(end());
}

TEST(releasing_things_inside_a_global_capture_leaves_it_alone) {
  NEEDS_CUDA(10010);
  unsigned *const total = new_counter();
  cupr_module *module;
  void *dedicated, *const cached = pinned_block(stream, BYTES);
  const size_t held_before = statistics(CUPR_MEMORY_PINNED).held_bytes;
  OK(cupr_module_compile(gpu, "__global__ void unrelated() {}", nullptr, &module));
  OK(cupr_alloc_dedicated(gpu, 4 * MIB, &(cupr_memory_options){.kind = CUPR_MEMORY_PINNED}, &dedicated));
  begin();
  count_up(stream, total, 1);
  cupr_graph *const old = end();
  OK(cupr_graph_launch(stream, old));
  begin();
  count_up(stream, total, 10);
  cupr_module_destroy(module);
  cupr_graph_destroy(old);
  OK(cupr_release(dedicated));
  OK(cupr_release(cached));
  OK(cupr_memory_trim(gpu));
  launch_and_destroy(end(), 1);
  expect_count(total, 11);
  assert_true(statistics(CUPR_MEMORY_PINNED).held_bytes <= held_before);
}

static atomic_bool stop_working;

static void *work_beside(void *own) {
  unsigned char *const source = random_bytes(MIB, 1), *const back = malloc(MIB), *block;
  bool right = true;
  for (size_t i = 0; right && !stop_working; i++) {
    const size_t bytes = MIB >> i % 8;
    right = !CUPR_ALLOC(own, bytes, &block) && !cupr_copy(own, block, source, bytes) &&
            !cupr_copy(own, back, block, bytes) && !cupr_stream_sync(own) &&
            !(i % 5 ? cupr_free(own, block) : cupr_release(block)) && (i % 9 || !cupr_memory_trim(gpu)) &&
            !memcmp(source, back, bytes);
  }
  if (!right) print_error("%s\n", cupr_error_message());
  free(source);
  free(back);
  return right ? nullptr : own;
}

TEST(another_threads_work_never_ruins_a_capture_in_any_mode) {
  NEEDS_CUDA(10010);
  unsigned *const total = new_counter();
  pthread_t thread;
  void *failed;
  cupr_status status = CUPR_OK;
  assert_int_equal(pthread_create(&thread, nullptr, work_beside, new_stream()), 0);
  for (int i = 0; i < 3000 && !status; i++) {
    cupr_graph *graph = nullptr;
    unsigned *scratch;
    if (!(status = cupr_capture_begin(stream, &(cupr_capture_options){.mode = (cupr_capture_mode)(i % 3)})) &&
        !(status = CUPR_ALLOC(stream, 1 + i, &scratch)) &&
        !(status = CUPR_LAUNCH(stream, kernel("add"), CUPR_GRID(1, 1), total, 1, 1)) &&
        !(status = cupr_free(stream, scratch)) && !(status = cupr_capture_end(stream, &graph)))
      status = cupr_graph_launch(stream, graph);
    cupr_graph_destroy(graph);
  }
  stop_working = true;
  pthread_join(thread, &failed);
  OK(status);
  assert_null(failed);
  expect_count(total, 3000);
}

TEST(a_ruined_capture_names_the_call_and_the_stream_goes_on) {
  NEEDS_CUDA(10010);
  static const char *const culprits[] = {"cupr_stream_sync", "cupr_stream_done", "cupr_device_sync",
                                         "a CUDA call that cuprum did not make"};
  unsigned *const total = new_counter();
  for (size_t i = 0; i < COUNT_OF(culprits); i++) {
    cupr_graph *graph;
    bool done;
    begin();
    void *const scratch = device_block(stream, BYTES);
    count_up(stream, total, 100);
    if (i < 3)
      FAILS(CUPR_ERR_CAPTURE, nullptr,
            i == 0   ? cupr_stream_sync(stream)
            : i == 1 ? cupr_stream_done(stream, &done)
                     : cupr_device_sync(gpu));
    OK(cupr_device_push(gpu));
    if (i == 3) assert_int_not_equal(RAW(cuStreamSynchronize)(cupr_stream_handle(stream)), 0);
    OK(cupr_device_pop(gpu));
    assert_true(state_of(stream).ruined);
    FAILS(CUPR_ERR_CAPTURE, "ruined the capture", cupr_fill(stream, scratch, "", 1, 1));
    OK(cupr_free(stream, scratch));
    FAILS(CUPR_ERR_CAPTURE, culprits[i], cupr_capture_end(stream, &graph));
    assert_null(graph);
    count_up(stream, total, 1);
    expect_count(total, (unsigned)i + 1);
  }
}

static void *end_it(void *) {
  cupr_graph *graph;
  const cupr_status status = cupr_capture_end(stream, &graph);
  cupr_graph_destroy(graph);
  return (void *)(uintptr_t)status;
}

TEST(only_a_relaxed_capture_ends_on_another_thread_and_destroying_the_stream_aborts) {
  NEEDS_CUDA(10010);
  for (int mode = CUPR_CAPTURE_GLOBAL; mode <= CUPR_CAPTURE_RELAXED; mode++) {
    pthread_t thread;
    void *status;
    OK(cupr_capture_begin(stream, &(cupr_capture_options){.mode = (cupr_capture_mode)mode}));
    assert_int_equal(pthread_create(&thread, nullptr, end_it, nullptr), 0);
    pthread_join(thread, &status);
    assert_int_equal((uintptr_t)status, mode == CUPR_CAPTURE_RELAXED ? CUPR_OK : CUPR_ERR_CAPTURE);
    if (status) cupr_graph_destroy(end());
  }
  cupr_stream *doomed, *legacy;
  OK(cupr_stream_borrow(gpu, nullptr, &legacy));
  FAILS(CUPR_ERR_CAPTURE, "legacy", cupr_capture_begin(legacy, nullptr));
  OK(cupr_stream_create(gpu, nullptr, &doomed));
  OK(cupr_capture_begin(doomed, nullptr));
  cupr_free(doomed, device_block(doomed, BYTES));
  cupr_stream_destroy(doomed);
  cupr_stream_destroy(legacy);
}

TEST(a_graph_launched_in_a_capture_becomes_a_child) {
  NEEDS_CUDA(11030);
  unsigned *const total = new_counter();
  begin();
  unsigned *const scratch = device_block(stream, MIB);
  OK(cupr_fill(stream, scratch, &(unsigned){2}, sizeof *scratch, 1));
  OK(CUPR_LAUNCH(stream, kernel("mix"), CUPR_GRID(1, 1), total, scratch, 1, 0));
  cupr_free(stream, scratch);
  cupr_graph *const inner = end();
  begin();
  count_up(stream, total, 1);
  launch_and_destroy(inner, 2);
  cupr_graph *const outer = end();
  OK(cupr_memory_trim(gpu));
  launch_and_destroy(outer, 1);
  expect_count(total, (1 * 33 + 3) * 33 + 3);
}

TEST(an_event_is_itself_again_after_a_capture_that_gave_no_graph_or_only_borrowed_it) {
  NEEDS_CUDA(11030);
  cupr_event *const event = new_event(false);
  OK(cupr_event_record(event, stream));
  for (int round = 0; round < 3; round++) { /* aborted; recorded by a graph; and then used inside another */
    begin();
    OK(cupr_event_record(event, stream));
    if (round != 1) OK(cupr_stream_wait(stream, event));
    if (round) launch_and_destroy(end(), 1);
    cupr_capture_abort(stream);
    OK(cupr_event_sync(event));
    OK(cupr_stream_wait(stream, event));
  }
  cupr_event_destroy(event);
}

RUN_TESTS(CASE(captured_work_runs_at_each_launch_on_any_stream_and_not_before),
          CASE(a_stream_says_whether_it_captures_and_in_which_capture), CASE(streams_fork_and_join_by_events),
          CASE(events_cross_the_captures_edge), CASE(a_graph_waits_for_an_event_that_only_other_code_records),
          CASE(a_record_that_only_orders_nodes_is_not_mistaken_for_a_real_one),
          CASE(copies_and_fills_are_captured_but_pageable_ones_are_refused_harmlessly),
          CASE(freeing_a_block_that_a_capturing_stream_has_used_leaves_the_capture_alone),
          CASE(releasing_things_inside_a_global_capture_leaves_it_alone),
          CASE(another_threads_work_never_ruins_a_capture_in_any_mode),
          CASE(a_ruined_capture_names_the_call_and_the_stream_goes_on),
          CASE(only_a_relaxed_capture_ends_on_another_thread_and_destroying_the_stream_aborts),
          CASE(a_graph_launched_in_a_capture_becomes_a_child),
          CASE(an_event_is_itself_again_after_a_capture_that_gave_no_graph_or_only_borrowed_it))
