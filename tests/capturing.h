/* Shorthands for tests that capture on the test's stream. */
#ifndef TESTS_CAPTURING_H
#define TESTS_CAPTURING_H

#include "support.h"

constexpr size_t BYTES = 4 * KIB;

static inline void begin(void) {
  NEEDS_CUDA(10010);
  OK(cupr_capture_begin(stream, nullptr));
}

static inline cupr_graph *end(void) {
  cupr_graph *graph;
  OK(cupr_capture_end(stream, &graph));
  return graph;
}

static inline void launch_and_destroy(cupr_graph *graph, int times) {
  while (times--) OK(cupr_graph_launch(stream, graph));
  cupr_graph_destroy(graph);
}

static inline cupr_capture_info state_of(cupr_stream *on) {
  cupr_capture_info info;
  OK(cupr_capture_describe(on, &info));
  return info;
}

#endif
