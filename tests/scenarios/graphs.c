/* Captures, graphs and replay. */
#include "scenario.h"

#define ADD(word, amount) CUPR_WORK_LAUNCH(kernels.add, CUPR_GRID(1, 1), word, 1, amount)

/* It forks, and has a block of its own. */
static cupr_status capture_adding(stage *on, props *made, unsigned amount, cupr_graph **graph) {
  CUPR_TRY(cupr_capture_begin(OWN, nullptr));
  CUPR_TRY(cupr_alloc(OWN, sizeof on->salt, nullptr, &made->blocks[1]));
  CUPR_TRY(cupr_copy(OWN, made->blocks[1], made->blocks[0], sizeof on->salt));
  CUPR_TRY(pass_on(on, OWN, made->streams[1]));
  CUPR_TRY(add_to(made->streams[1], made->blocks[1], amount));
  CUPR_TRY(pass_on(on, made->streams[1], OWN));
  CUPR_TRY(cupr_copy(OWN, made->blocks[0], made->blocks[1], sizeof on->salt));
  CUPR_TRY(cupr_free(OWN, made->blocks[1]));
  made->blocks[1] = nullptr;
  return cupr_capture_end(OWN, graph);
}

SCENARIO(captures) {
  CUPR_TRY(make_word(on, &made->blocks[0]));
  CUPR_TRY(cupr_stream_create(gpu, nullptr, &made->streams[1]));
  CUPR_TRY(capture_adding(on, made, 1, &made->graphs[0]));
  CUPR_TRY(cupr_graph_launch(OWN, made->graphs[0]));
  CUPR_TRY(capture_adding(on, made, 10, &made->graphs[1]));
  CUPR_TRY(cupr_graph_update(made->graphs[0], &made->graphs[1]));
  CUPR_TRY(cupr_graph_launch(OWN, made->graphs[0]));
  return check_word(on, made->blocks[0], on->salt + 11);
}

SCENARIO(graphs_in_captures) {
  CUPR_TRY(make_word(on, &made->blocks[0]));
  CUPR_TRY(cupr_event_create(gpu, nullptr, &made->events[0]));
  CUPR_TRY(cupr_graph_create(gpu, &made->graphs[0]));
  CUPR_TRY(cupr_graph_add(made->graphs[0], ADD(made->blocks[0], 1), nullptr, 0, nullptr));
  CUPR_TRY(cupr_capture_begin(OWN, nullptr));
  CUPR_TRY(cupr_graph_launch(OWN, made->graphs[0]));
  CUPR_TRY(cupr_event_record_external(made->events[0], OWN));
  CUPR_TRY(cupr_capture_end(OWN, &made->graphs[1]));
  CUPR_TRY(cupr_graph_launch(OWN, made->graphs[1]));
  CUPR_TRY(cupr_event_sync(made->events[0]));
  return check_word(on, made->blocks[0], on->salt + 1);
}

static void nothing(void *) {}

SCENARIO(building) {
  cupr_node nodes[4];
  cupr_node_info infos[8];
  cupr_edge edges[8];
  size_t count;
  CUPR_TRY(cupr_alloc(OWN, 8, nullptr, &made->blocks[0]));
  CUPR_TRY(cupr_graph_create(gpu, &made->graphs[0]));
  cupr_graph *const graph = made->graphs[0];
  unsigned *const words = made->blocks[0], first = 0;
  CUPR_TRY(cupr_graph_add(graph, cupr_work_fill(words, &first, 4, 1), nullptr, 0, &nodes[0]));
  CUPR_TRY(cupr_graph_add(graph, ADD(words, 1), &nodes[0], 1, &nodes[1]));
  CUPR_TRY(cupr_graph_add(graph, cupr_work_copy(words + 1, words, 4), &nodes[1], 1, &nodes[2]));
  CUPR_TRY(cupr_graph_add(graph, cupr_work_call(nothing, nullptr, nothing), &nodes[2], 1, &nodes[3]));
  CUPR_TRY(cupr_graph_upload(OWN, graph));
  CUPR_TRY(cupr_graph_change(graph, nodes[0], cupr_work_fill(words, &on->salt, 4, 1)));
  CUPR_TRY(cupr_graph_change(graph, nodes[1], ADD(words, 2)));
  CUPR_TRY(cupr_graph_change(graph, nodes[2], cupr_work_copy(words + 1, words, 4)));
  CUPR_TRY(cupr_graph_change(graph, nodes[3], cupr_work_call(nothing, words, nullptr)));
  CUPR_TRY(cupr_graph_launch(OWN, graph));
  CUPR_TRY(cupr_graph_nodes(graph, infos, COUNT_OF(infos), &count));
  CUPR_TRY(cupr_graph_edges(graph, edges, COUNT_OF(edges), &count));
  assert_int_equal(count, 3);
  return check_word(on, words + 1, on->salt + 2);
}

/* A change that failed must leave the old work or a graph that is refused, never half of each. */
SCENARIO(cooperative_and_disabled_nodes) {
  cupr_node nodes[2];
  const cupr_launch_config together = {1, .block.x = 1, .cooperative = true};
  CUPR_TRY(make_word(on, &made->blocks[0]));
  CUPR_TRY(cupr_graph_create(gpu, &made->graphs[0]));
  CUPR_TRY(cupr_graph_add(made->graphs[0], ADD(made->blocks[0], 100), nullptr, 0, &nodes[0]));
  CUPR_TRY(cupr_graph_add(made->graphs[0], ADD(made->blocks[0], 1), &nodes[0], 1, &nodes[1]));
  const cupr_status changed =
      cupr_graph_change(made->graphs[0], nodes[1], CUPR_WORK_LAUNCH(kernels.add, together, made->blocks[0], 1, 2));
  if (changed == CUPR_ERR_UNSUPPORTED) return changed;
  CUPR_TRY(cupr_graph_enable(made->graphs[0], nodes[0], false));
  CUPR_TRY(cupr_graph_launch(OWN, made->graphs[0]));
  CUPR_TRY(check_word(on, made->blocks[0], on->salt + (changed ? 1 : 2)));
  return changed;
}

SCENARIO(conditionals) {
  cupr_condition condition;
  cupr_graph *body;
  CUPR_TRY(make_word(on, &made->blocks[0]));
  CUPR_TRY(cupr_graph_create(gpu, &made->graphs[0]));
  CUPR_TRY(cupr_graph_condition(made->graphs[0], true, &condition));
  CUPR_TRY(cupr_graph_add_if(made->graphs[0], condition, nullptr, 0, &body, nullptr));
  CUPR_TRY(cupr_graph_add(body, ADD(made->blocks[0], 1), nullptr, 0, nullptr));
  CUPR_TRY(cupr_graph_launch(OWN, made->graphs[0]));
  return check_word(on, made->blocks[0], on->salt + 1);
}

static cupr_status loop(stage *on, props *made, bool foreign_work) {
  enum { PASSES = 4 };
  CUPR_TRY(make_word(on, &made->blocks[0]));
  CUPR_TRY(cupr_replay_create(OWN, &(cupr_replay_options){.foreign_work = foreign_work}, &made->replay));
  for (unsigned pass = 1; pass <= PASSES; pass++) {
    CUPR_TRY(cupr_replay_begin(made->replay));
    CUPR_TRY(cupr_alloc(OWN, sizeof pass, nullptr, &made->blocks[1]));
    CUPR_TRY(cupr_copy(OWN, made->blocks[1], made->blocks[0], sizeof pass));
    CUPR_TRY(add_to(OWN, made->blocks[1], pass));
    CUPR_TRY(cupr_copy(OWN, made->blocks[0], made->blocks[1], sizeof pass));
    CUPR_TRY(cupr_free(OWN, made->blocks[1]));
    made->blocks[1] = nullptr;
    CUPR_TRY(cupr_replay_end(made->replay));
  }
  return check_word(on, made->blocks[0], on->salt + PASSES * (PASSES + 1) / 2);
}

SCENARIO(replays) { return loop(on, made, false); }

SCENARIO(replays_on_an_exposed_stream) {
  cupr_stream_handle(OWN);
  return loop(on, made, true);
}

const scenario graph_scenarios[] = {
    {NAMED(captures), "cuGraphExecUpdate", {CUPR_FEATURE_CAPTURE}},
    {NAMED(graphs_in_captures), .needs = {CUPR_FEATURE_CAPTURE_EDITS, CUPR_FEATURE_EVENT_NODES}},
    {NAMED(building), "cuGraphExec", {CUPR_FEATURE_GRAPHS}},
    {NAMED(cooperative_and_disabled_nodes), .needs = {CUPR_FEATURE_COOPERATIVE_NODES, CUPR_FEATURE_DISABLING}},
    {NAMED(conditionals), .needs = {CUPR_FEATURE_CONDITIONALS}},
    {NAMED(replays), "cuGraph"},
    {NAMED(replays_on_an_exposed_stream), "cuStreamBeginCapture cuGraphExecUpdate"},
    {0}};
