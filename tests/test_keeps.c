/* What a captured graph keeps alive, and which blocks a capture may reuse. */
#include "capturing.h"

typedef struct tally {
  int runs, *total, *releases;
} tally;

static void run_tally(void *data) { ((tally *)data)->runs++; }

static void release_tally(void *data) {
  *((tally *)data)->total += ((tally *)data)->runs;
  ++*((tally *)data)->releases;
  free(data);
}

TEST(owned_data_lives_until_the_last_launch_is_over) {
  for (int launches = -1; launches <= 5; launches += launches ? 1 : 5) { /* -1: no capture */
    int total = 0, releases = 0;
    if (launches >= 0) begin();
    tally *const data = malloc(sizeof *data);
    *data = (tally){0, &total, &releases};
    OK(cupr_stream_call_owning(stream, run_tally, data, release_tally));
    cupr_graph *const graph = launches >= 0 ? end() : nullptr;
    stall(stream);
    if (graph) launch_and_destroy(graph, launches);
    OK(cupr_stream_sync(stream));
    assert_true(total == abs(launches) && releases == 1);
  }
}

TEST(a_graph_keeps_its_memory_and_modules) {
  NEEDS_CUDA(10010);
  unsigned *const total = new_counter(), *const input = device_block(stream, BYTES);
  cupr_module *module;
  cupr_kernel *gather;
  OK(cupr_module_compile(gpu, "__global__ void gather(unsigned *total, const unsigned *input) { *total += *input; }",
                         nullptr, &module));
  OK(cupr_module_kernel(module, "gather", &gather));
  OK(cupr_fill(stream, input, &(unsigned){3}, sizeof *input, 1));
  begin();
  OK(CUPR_LAUNCH(stream, gather, CUPR_GRID(1, 1), total, input));
  cupr_graph *const graph = end();
  cupr_module_destroy(module);
  OK(cupr_release(input));
  OK(cupr_memory_trim(gpu));
  cupr_stream *const runner = new_stream();
  void *others[2]; /* not freed between the rounds, or the second would only get the first again */
  for (int round = 0; round < 2; round++) { /* while the graph lives, and then while only its launch does */
    gate *const held = gate_close(runner);
    OK(cupr_graph_launch(runner, graph));
    if (round) cupr_graph_destroy(graph);
    fill_bytes(stream, others[round] = device_block(stream, BYTES), 0xff, BYTES);
    OK(cupr_stream_sync(stream));
    gate_open(held);
  }
  OK(cupr_stream_sync(runner));
  expect_count(total, 6);
  for (int round = 0; round < 2; round++) cupr_free(stream, others[round]);
}

TEST(a_launch_waits_for_what_the_graphs_blocks_inherited) {
  NEEDS_CUDA(10010);
  cupr_stream *const first = new_stream();
  void *const block = device_block(first, BYTES);
  stall(first);
  fill_bytes(first, block, 1, BYTES);
  cupr_free(first, block);
  assert_ptr_equal(device_block(first, BYTES), block);
  begin();
  fill_bytes(stream, block, 2, BYTES);
  launch_and_destroy(end(), 1);
  OK(cupr_stream_sync(stream));
  OK(cupr_device_sync(gpu));
  expect_bytes(stream, block, 2, BYTES);
  cupr_free(stream, block);
}

TEST(a_capture_reuses_its_own_blocks_and_no_busy_ones) {
  NEEDS_CUDA(10010);
  unsigned *const total = new_counter();
  cupr_stream *const fork = new_stream();
  void *const busy = device_block(stream, BYTES), *const input = device_block(stream, BYTES);
  gate *const held = gate_close(stream);
  fill_bytes(stream, busy, 1, BYTES);
  cupr_free(stream, busy);
  begin();
  hand_over(stream, fork);
  cupr_free(stream, input);
  unsigned *first = nullptr;
  for (int i = 0; i < 50; i++) {
    unsigned *const scratch = device_block(stream, BYTES);
    assert_true(scratch != busy && scratch != input && (!first || scratch == first));
    cupr_stream *const user = i < 49 ? stream : fork; /* the last waits for the block's earlier lives */
    fill_bytes(user, first = scratch, 0, BYTES);
    count_up(user, scratch, (unsigned)i);
    OK(cupr_copy(user, total, scratch, sizeof *total));
    cupr_free(stream, scratch);
  }
  hand_over(fork, stream);
  cupr_graph *const graph = end();
  gate_open(held);
  for (int i = 0; i < 8; i++) {
    OK(cupr_graph_launch(stream, graph));
    expect_count(total, 49);
  }
  cupr_graph_destroy(graph);
}

TEST(other_codes_capture_keeps_what_we_put_in_it_for_as_long_as_its_graph_lives) {
  NEEDS_CUDA(11030);
  unsigned *const total = new_counter();
  cupr_stream *const fork = new_stream();
  CUstream handle = cupr_stream_handle(stream);
  CUgraph raw;
  cupr_graph *graph;
  OK(cupr_device_push(gpu));
  assert_int_equal(RAW(cuStreamBeginCapture_v2)(handle, CU_STREAM_CAPTURE_MODE_GLOBAL), 0);
  assert_true(state_of(stream).capturing);
  unsigned *const scratch = device_block(stream, MIB);
  hand_over(stream, fork);
  OK(cupr_fill(fork, scratch, &(unsigned){4}, sizeof *scratch, 1));
  hand_over(fork, stream);
  OK(cupr_copy(stream, total, scratch, sizeof *total));
  cupr_free(stream, scratch);
  FAILS(CUPR_ERR_CAPTURE, "has not begun", cupr_capture_end(stream, &graph));
  assert_int_equal(RAW(cuStreamEndCapture)(handle, &raw), 0);
  OK(cupr_memory_trim(gpu));
  OK(cupr_graph_borrow(gpu, raw, &graph));
  assert_ptr_equal(cupr_graph_handle(graph), raw);
  launch_and_destroy(graph, 1);
  expect_count(total, 4);
  assert_int_equal(RAW(cuGraphDestroy)(raw), 0);
  OK(cupr_device_pop(gpu));
  for (int tries = 0; tries < 40 && statistics(CUPR_MEMORY_DEVICE).held_bytes;
       tries++) { /* the driver tells us later */
    stall(stream);
    OK(cupr_device_sync(gpu));
    OK(cupr_memory_trim(gpu));
  }
  assert_int_equal(statistics(CUPR_MEMORY_DEVICE).held_bytes, 0);
}

TEST(parallel_branches_never_share_a_block_even_when_one_stream_follows_another) {
  NEEDS_CUDA(10010);
  cupr_event *const fork = new_event(false);
  void *blocks[2];
  begin();
  OK(cupr_event_record(fork, stream));
  for (size_t i = 0; i < 2; i++) {
    cupr_stream *branch;
    OK(cupr_stream_create(gpu, nullptr, &branch));
    OK(cupr_stream_wait(branch, fork));
    fill_bytes(branch, blocks[i] = device_block(branch, BYTES), 1, BYTES);
    cupr_free(branch, blocks[i]);
    hand_over(branch, stream);
    cupr_stream_destroy(branch);
  }
  assert_ptr_not_equal(blocks[0], blocks[1]);
  cupr_capture_abort(stream);
  cupr_event_destroy(fork);
}

RUN_TESTS(CASE(owned_data_lives_until_the_last_launch_is_over), CASE(a_graph_keeps_its_memory_and_modules),
          CASE(a_launch_waits_for_what_the_graphs_blocks_inherited),
          CASE(a_capture_reuses_its_own_blocks_and_no_busy_ones),
          CASE(other_codes_capture_keeps_what_we_put_in_it_for_as_long_as_its_graph_lives),
          CASE(parallel_branches_never_share_a_block_even_when_one_stream_follows_another))
