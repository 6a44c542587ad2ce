/* Graphs built node by node: adding, changing, updating, conditionals, and looking inside. */
#include "support.h"

static cupr_graph *new_graph(void) {
  cupr_graph *graph;
  if (cuda_version() < 10000) FAILS(CUPR_ERR_UNSUPPORTED, "CUDA 10.0", cupr_graph_create(gpu, &graph));
  NEEDS_CUDA(10000);
  OK(cupr_graph_create(gpu, &graph));
  return graph;
}

static cupr_node add(cupr_graph *graph, cupr_work work, cupr_node after) {
  cupr_node node;
  OK(cupr_graph_add(graph, work, &after, after != nullptr, &node));
  return node;
}

#define ADDING(counter, amount) CUPR_WORK_LAUNCH(kernel("add"), CUPR_GRID(1, 1), counter, 1, amount)

static void expect_after_launch(cupr_graph *graph, unsigned *counter, unsigned wanted) {
  *counter = 0;
  OK(cupr_graph_launch(stream, graph));
  expect_count(counter, wanted);
}

static void triple(void *value) { *(unsigned *)value *= 3; }
static void negate(void *value) { *(unsigned *)value = -*(unsigned *)value; }

static char *dot_of(cupr_graph *graph) {
  static char *text;
  static size_t bytes;
  FILE *const file = open_memstream(&text, &bytes);
  OK(cupr_graph_write_dot(graph, file));
  fclose(file);
  return text;
}

TEST(nodes_of_every_kind_run_in_the_order_of_their_edges) {
  cupr_graph *const graph = new_graph(), *const child = new_graph();
  unsigned *const result = new_counter(), *const scratch = device_block(stream, 2 * sizeof *scratch);
  add(child, ADDING(result, 100), nullptr);
  cupr_node sides[2], joined, filled = add(graph, cupr_work_fill(scratch, (unsigned[]){1, 2}, 8, 1), nullptr);
  sides[0] = add(graph, ADDING(scratch, 10), filled);
  sides[1] = add(graph, cupr_work_copy(result, scratch + 1, sizeof *result), filled);
  OK(cupr_graph_add(graph, cupr_work_empty(), sides, 2, &joined));
  cupr_node last = add(graph, CUPR_WORK_LAUNCH(kernel("mix"), CUPR_GRID(1, 1), result, scratch, 1, 0), joined);
  add(graph, cupr_work_graph(child), add(graph, cupr_work_call(triple, result, nullptr), last));
  cupr_graph_destroy(child);
  cupr_free(stream, scratch);
  OK(cupr_memory_trim(gpu));
  for (int i = 0; i < 8; i++) expect_after_launch(graph, result, (2 * 33 + 11 + 1) * 3 + 100);

  cupr_node_info nodes[8];
  cupr_edge edges[8];
  size_t count, kinds[CUPR_NODE_OTHER] = {}, into_the_join = 0;
  OK(cupr_graph_nodes(graph, nodes, COUNT_OF(nodes), &count));
  assert_int_equal(count, 7);
  for (size_t i = 0; i < count; i++) {
    kinds[nodes[i].kind]++;
    if (nodes[i].node == last) assert_string_equal(nodes[i].kernel, "mix");
  }
  assert_true(kinds[CUPR_NODE_COPY] == 1 && kinds[CUPR_NODE_CALL] == 1 && kinds[CUPR_NODE_GRAPH] == 1 &&
              kinds[CUPR_NODE_EMPTY] == 1);
  OK(cupr_graph_edges(graph, edges, COUNT_OF(edges), &count));
  for (size_t i = 0; i < count; i++)
    into_the_join += edges[i].to == joined && (edges[i].from == sides[0] || edges[i].from == sides[1]);
  assert_true(count == 7 && into_the_join == 2);
  char *const dot = dot_of(graph);
  assert_true(strstr(dot, "digraph") && strstr(dot, "label=\"mix\"") &&
              strstr(strstr(dot, "cluster"), "label=\"add\"") && strstr(dot, "\" -> \""));
  free(dot);
  cupr_graph_destroy(graph);
}

TEST(event_nodes_order_a_graph_with_streams) {
  NEEDS_CUDA(11010);
  cupr_graph *const graph = new_graph();
  unsigned *const value = new_counter();
  cupr_stream *const other = new_stream();
  cupr_event *const before = new_event(false), *const after = new_event(false);
  add(graph, cupr_work_record(after),
      add(graph, cupr_work_call(triple, value, nullptr), add(graph, cupr_work_wait(before), nullptr)));
  stall(other);
  count_up(other, value, 2);
  OK(cupr_event_record(before, other));
  OK(cupr_graph_launch(stream, graph));
  OK(cupr_event_sync(after));
  assert_int_equal(*value, 6);
  cupr_event_destroy(before);
  cupr_event_destroy(after);
  cupr_graph_destroy(graph);
}

TEST(nodes_change_after_instantiation_and_queued_launches_keep_the_old_work) {
  cupr_graph *const graph = new_graph();
  unsigned *const result = new_counter(), *const other = new_counter(),
                  *const scratch = device_block(stream, 4 * sizeof *scratch);
  cupr_node fill = add(graph, cupr_work_fill(scratch, &(unsigned){0x01020304}, 4, 4), nullptr);
  cupr_node copy = add(graph, cupr_work_copy(result, scratch, 4), fill), launch = add(graph, ADDING(result, 1), copy);
  cupr_node call = add(graph, cupr_work_call(triple, result, nullptr), launch);
  stall(stream);
  OK(cupr_graph_launch(stream, graph));
  OK(cupr_graph_change(graph, launch, ADDING(result, 2)));
  expect_count(result, 0x01020305 * 3);
  expect_after_launch(graph, result, 0x01020306 * 3);
  OK(cupr_graph_change(graph, fill, cupr_work_fill(scratch, &(unsigned){}, 4, 2)));
  OK(cupr_graph_change(graph, call, cupr_work_call(negate, result, nullptr)));
  expect_after_launch(graph, result, (unsigned)-2);
  *other = 5;
  OK(cupr_graph_change(graph, copy,
                       cupr_work_copy(result, other, 4))); /* another kind of memory, which no patch can do */
  OK(cupr_graph_change(graph, launch, CUPR_WORK_LAUNCH(kernel("mix"), CUPR_GRID(1, 1), result, other, 1, 0)));
  expect_after_launch(graph, result, (unsigned)-(5 * 33 + 6));
  add(graph, ADDING(result, 171), call);
  expect_after_launch(graph, result, 0);
  REFUSED("its own kind", cupr_graph_change(graph, copy, ADDING(result, 1)));
  REFUSED("zero size", cupr_graph_change(graph, copy, cupr_work_copy(result, other, 0)));
  cupr_free(stream, scratch);
  cupr_graph_destroy(graph);
}

TEST(a_changed_node_lets_go_of_its_old_memory) {
  cupr_graph *const graph = new_graph();
  cupr_node node = add(graph, CUPR_WORK_LAUNCH(kernel("store"), CUPR_GRID(1, 1), nullptr, 0, 0), nullptr);
  for (int i = 0; i < 100; i++) {
    void *const block = device_block(stream, 8 * MIB);
    OK(cupr_graph_change(graph, node, CUPR_WORK_LAUNCH(kernel("store"), CUPR_GRID(1, 1), block, 1, i)));
    OK(cupr_graph_launch(stream, graph));
    cupr_free(stream, block);
  }
  assert_true(statistics(CUPR_MEMORY_DEVICE).held_bytes <= 32 * MIB);
  cupr_graph_destroy(graph);
}

TEST(a_disabled_node_does_nothing_until_it_is_enabled) {
  cupr_graph *const graph = new_graph();
  unsigned *const result = new_counter();
  cupr_node first = add(graph, ADDING(result, 1), nullptr), second = add(graph, ADDING(result, 10), first);
  if (cuda_version() < 11060) FAILS(CUPR_ERR_UNSUPPORTED, "CUDA 11.6", cupr_graph_enable(graph, first, false));
  if (cuda_version() < 11060) cupr_graph_destroy(graph);
  NEEDS_CUDA(11060);
  OK(cupr_graph_enable(graph, first, false));
  expect_after_launch(graph, result, 10);
  cupr_node third = add(graph, cupr_work_call(triple, result, nullptr), second);
  expect_after_launch(graph, result, 30);
  OK(cupr_graph_enable(graph, first, true));
  OK(cupr_graph_enable(graph, second, false));
  expect_after_launch(graph, result, 3);
  REFUSED("only launch, copy and fill", cupr_graph_enable(graph, third, false));
  cupr_graph *newer = new_graph();
  add(newer, cupr_work_call(triple, result, nullptr),
      add(newer, ADDING(result, 20), add(newer, ADDING(result, 2), nullptr)));
  OK(cupr_graph_update(graph, &newer));
  expect_after_launch(graph, result, 66);
  cupr_graph_destroy(graph);
}

TEST(an_update_patches_when_it_can_and_instantiates_when_it_must) {
  cupr_graph *const graph = new_graph();
  unsigned *const result = new_counter();
  expect_after_launch(graph, result, 0);
  for (unsigned round = 1; round <= 4; round++) {
    cupr_graph *newer = new_graph();
    cupr_node node = add(newer, ADDING(result, round), nullptr);
    if (round > 2) add(newer, ADDING(result, 100), node);
    const uint64_t before = sim ? instantiations() : 0;
    OK(cupr_graph_update(graph, &newer));
    assert_null(newer);
    expect_after_launch(graph, result, round + (round > 2 ? 100 : 0));
    OK(cupr_graph_change(graph, node, ADDING(result, 50)));
    expect_after_launch(graph, result, round > 2 ? 150 : 50);
    if (sim && cuda_version() >= 10020) assert_int_equal(instantiations() - before, round % 2);
  }
  cupr_graph_destroy(graph);
}

TEST(conditional_nodes_loop_and_branch_on_the_gpu) {
  static const char source[] = CUPR_DECLARE_SET_CONDITIONAL
      "__global__ void step(unsigned *n, unsigned *steps, cudaGraphConditionalHandle go_on, "
      "cudaGraphConditionalHandle odd) {"
      "  *n = *n % 2 ? 3 * *n + 1 : *n / 2; ++*steps;"
      "  cudaGraphSetConditional(go_on, *n != 1); cudaGraphSetConditional(odd, *n % 2); }";
  cupr_graph *const graph = new_graph(), *loop, *branch;
  cupr_condition go_on, odd;
  if (cuda_version() < 12030) FAILS(CUPR_ERR_UNSUPPORTED, "CUDA 12.3", cupr_graph_condition(graph, true, &go_on));
  if (cuda_version() < 12030) cupr_graph_destroy(graph);
  NEEDS_CUDA(12030);
  unsigned *const n = new_counter(), *const steps = new_counter(), *const odds = new_counter();
  cupr_module *module;
  cupr_kernel *step;
  cupr_node looping;
  OK(cupr_module_compile(gpu, source, nullptr, &module));
  OK(cupr_module_kernel(module, "step", &step));
  OK(cupr_graph_condition(graph, true, &go_on));
  OK(cupr_graph_add_while(graph, go_on, nullptr, 0, &loop, &looping));
  OK(cupr_graph_condition(loop, false, &odd));
  cupr_node stepped = add(loop, CUPR_WORK_LAUNCH(step, CUPR_GRID(1, 1), n, steps, go_on, odd), nullptr);
  OK(cupr_graph_add_if(loop, odd, &stepped, 1, &branch, nullptr));
  cupr_node counted = add(branch, ADDING(odds, 1), nullptr);
  add(graph, ADDING(steps, 1000), looping);
  cupr_module_destroy(module);
  FAILS(CUPR_ERR_UNSUPPORTED, "no host call",
        cupr_graph_add(loop, cupr_work_call(triple, n, nullptr), nullptr, 0, nullptr));
  REFUSED("conditional's body", cupr_graph_launch(stream, loop));
  *n = 27;
  expect_after_launch(graph, steps, 1111);
  assert_int_equal(*odds, 41);
  *n = 6;
  OK(cupr_graph_change(branch, counted, ADDING(odds, 100)));
  expect_after_launch(graph, steps, 1008);
  assert_int_equal(*odds, 341);
  char *const dot = dot_of(graph);
  assert_non_null(strstr(strstr(dot, "conditional"), "label=\"step\""));
  free(dot);
  cupr_graph_destroy(graph);
}

TEST(mistaken_nodes_are_refused) {
  cupr_graph *const graph = new_graph(), *const other = new_graph();
  unsigned *const counter = new_counter(), host = 0;
  cupr_node own = add(graph, cupr_work_copy(nullptr, nullptr, 0), nullptr),
            foreign = add(other, cupr_work_empty(), nullptr);
  size_t count;
  REFUSED("not a node of this graph", cupr_graph_add(graph, cupr_work_empty(), &foreign, 1, nullptr));
  REFUSED("the same node", cupr_graph_add(graph, cupr_work_empty(), (cupr_node[]){own, own}, 2, nullptr));
  REFUSED("is a float", cupr_graph_add(graph, ADDING(counter, 1.0f), nullptr, 0, nullptr));
  REFUSED("past the end", cupr_graph_add(graph, cupr_work_fill(counter, &host, 4, 2), nullptr, 0, nullptr));
  REFUSED("Use pinned memory", cupr_graph_add(graph, cupr_work_copy(&host, counter, 4), nullptr, 0, nullptr));
  REFUSED("another graph", cupr_graph_add(graph, cupr_work_graph(graph), nullptr, 0, nullptr));
  REFUSED("not a node of this graph", cupr_graph_change(graph, nullptr, cupr_work_empty()));
  OK(cupr_graph_nodes(graph, nullptr, 0, &count));
  assert_int_equal(count, 1);
  FILE *const full = fopen("/dev/full", "w");
  assert_non_null(full);
  FAILS(CUPR_ERR_IO, "No space", cupr_graph_write_dot(graph, full));
  fclose(full);
  cupr_graph_destroy(graph);
  cupr_graph_destroy(other);
  cupr_graph_destroy(nullptr);
}

TEST(a_copy_node_takes_sizes_past_32_bits) {
  NEEDS_CUDA(10000);
  NEEDS_GPU();
  const size_t bytes = ((size_t)1 << 32) + 4097;
  cupr_graph *const graph = new_graph();
  char *const from = device_block(stream, bytes), *const to = device_block(stream, bytes);
  add(graph, cupr_work_copy(to, from, bytes), add(graph, cupr_work_fill(from, "\7", 1, bytes), nullptr));
  OK(cupr_graph_launch(stream, graph));
  expect_bytes(stream, to + bytes - MIB, 7, MIB);
  cupr_graph_destroy(graph);
  cupr_free(stream, from);
  cupr_free(stream, to);
}

TEST(launches_run_one_at_a_time_across_a_new_instantiation) {
  cupr_graph *const graph = new_graph();
  unsigned *const value = new_counter();
  cupr_node node = add(graph, ADDING(value, 1), nullptr);
  cupr_stream *const other = new_stream();
  stall(other);
  OK(cupr_graph_launch(other, graph));
  add(graph, cupr_work_call(triple, value, nullptr), node);
  OK(cupr_graph_launch(stream, graph));
  expect_count(value, 6);
  cupr_graph_destroy(graph);
}

TEST(an_upload_waits_for_a_host_call_behind_a_graphs_wait_node) {
  NEEDS_CUDA(11010);
  cupr_graph *const graph = new_graph();
  cupr_stream *const other = new_stream();
  cupr_event *const event = new_event(false);
  unsigned source = 2, *const target = device_block(stream, sizeof *target);
  add(graph, cupr_work_wait(event), nullptr);
  stall(other);
  OK(cupr_stream_call(other, triple, &source));
  OK(cupr_event_record(event, other));
  OK(cupr_graph_launch(stream, graph));
  OK(cupr_copy(stream, target, &source, sizeof source));
  expect_contents(stream, target, &(unsigned){6}, sizeof source);
  cupr_free(stream, target);
  cupr_event_destroy(event);
  cupr_graph_destroy(graph);
}

RUN_TESTS(CASE(nodes_of_every_kind_run_in_the_order_of_their_edges), CASE(event_nodes_order_a_graph_with_streams),
          CASE(nodes_change_after_instantiation_and_queued_launches_keep_the_old_work),
          CASE(a_changed_node_lets_go_of_its_old_memory), CASE(a_disabled_node_does_nothing_until_it_is_enabled),
          CASE(an_update_patches_when_it_can_and_instantiates_when_it_must),
          CASE(conditional_nodes_loop_and_branch_on_the_gpu), CASE(mistaken_nodes_are_refused),
          CASE(a_copy_node_takes_sizes_past_32_bits), CASE(launches_run_one_at_a_time_across_a_new_instantiation),
          CASE(an_upload_waits_for_a_host_call_behind_a_graphs_wait_node))
