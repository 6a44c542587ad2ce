// The macros, from C++. It is built as C++11 too.
#include "support.h"

template <class T> constexpr bool is(cupr_arg_kind kind) {
  return cupr_detail::kind_of(static_cast<const T *>(nullptr)) == kind;
}
static_assert(is<signed char>(CUPR_ARG_SIGNED) && is<long>(CUPR_ARG_SIGNED) && is<unsigned short>(CUPR_ARG_UNSIGNED) &&
                  is<char16_t>(CUPR_ARG_UNSIGNED) && is<bool>(CUPR_ARG_UNSIGNED),
              "integers");
static_assert(is<void (*)()>(CUPR_ARG_POINTER) && is<const volatile int *>(CUPR_ARG_POINTER), "pointers");
static_assert(is<cupr_arg>(CUPR_ARG_STRUCT) && is<double>(CUPR_ARG_FLOAT), "the rest");

TEST(arguments_are_described_as_in_c) {
  enum class small : signed char { minus_two = -2 };
  enum plain { three = 3 };
  long long *out;
  int calls = 7;
  const volatile short fixed = -9;
  OK(CUPR_ALLOC(stream, 7, &out));
  OK(CUPR_LAUNCH(stream, kernel("integers"), CUPR_GRID(1, 1), out, 'a', small::minus_two, calls++, fixed, three,
                 4000000000LL, true));
  const long long wanted[] = {'a', -2, 7, -9, 3, 4000000000, 1};
  expect_contents(stream, out, wanted, sizeof wanted);
  assert_int_equal(calls, 8);
  OK(CUPR_LAUNCH(stream, kernel("nothing"), CUPR_THREADS(1)));
  OK(CUPR_LAUNCH(stream, kernel("move"), CUPR_THREADS(1), nullptr, NULL, 0));
  REFUSED("is a double", CUPR_LAUNCH(stream, kernel("saxpy"), CUPR_THREADS(1), 1, 2.0, out, out));
  REFUSED("is a pointer", CUPR_LAUNCH(stream, kernel("saxpy"), CUPR_THREADS(1), nullptr, 2.0f, out, out));
  cupr_free(stream, out);
}

TEST(structs_and_configs_are_written_in_place) {
  struct span {
    unsigned char *start;
    unsigned long long count;
  };
  unsigned char *block;
  OK(CUPR_ALLOC(stream, 100, &block));
  OK(CUPR_LAUNCH(stream, kernel("store_through"), CUPR_CONFIG(.threads = 64, .max_blocks = 1), span{block, 100}, 5));
  expect_bytes(stream, block, 5, 100);
  cupr_free(stream, block);
}

TEST(a_launch_node_is_written_as_a_launch_is) {
  NEEDS_CUDA(10000);
  unsigned *const total = new_counter();
  cupr_graph *graph;
  OK(cupr_graph_create(gpu, &graph));
  OK(cupr_graph_add(graph, CUPR_WORK_LAUNCH(kernel("add"), CUPR_GRID(1, 1), total, 1, 5), nullptr, 0, nullptr));
  OK(cupr_graph_launch(stream, graph));
  cupr_graph_destroy(graph);
  expect_count(total, 5);
}

RUN_TESTS(CASE(arguments_are_described_as_in_c), CASE(structs_and_configs_are_written_in_place),
          CASE(a_launch_node_is_written_as_a_launch_is))
