/* Launches from C: arguments, configs, and what is refused. */
#include "support.h"

TEST(the_first_program_gives_the_right_result) {
  enum { N = 10007 };
  static float x[N], y[N];
  float *dx, *dy;
  for (int i = 0; i < N; i++) x[i] = (float)i, y[i] = 1;
  OK(CUPR_ALLOC(stream, N, &dx));
  OK(CUPR_ALLOC(stream, N, &dy));
  OK(cupr_copy(stream, dx, x, sizeof x));
  OK(cupr_copy(stream, dy, y, sizeof y));
  OK(CUPR_LAUNCH(stream, kernel("saxpy"), CUPR_THREADS(N), (size_t)N, 2.0f, dx, dy));
  OK(cupr_copy(stream, y, dy, sizeof y));
  for (int i = 0; i < N; i++) assert_int_equal((int)y[i], 2 * i + 1);
  cupr_free(stream, dx);
  cupr_free(stream, dy);
}

TEST(integers_convert_when_their_value_fits) {
  enum colour { RED = 3 };
  const struct {
    int negative : 3;
    unsigned positive : 9;
  } bits = {-2, 300};
  long long *const out = device_block(stream, 7 * sizeof *out);
  cupr_kernel *const integers = kernel("integers");
  OK(CUPR_LAUNCH(stream, integers, CUPR_GRID(1, 1), out, 'a', -32768, (size_t)7, -1, 255, 4000000000LL, true));
  expect_contents(stream, out, (long long[]){'a', -32768, 7, -1, 255, 4000000000, 1}, 7 * sizeof *out);
  OK(CUPR_LAUNCH(stream, integers, CUPR_GRID(1, 1), out, bits.negative, bits.positive, (signed char)-5, 4000000000U,
                 (enum colour)RED, (bool)1, 0));
  expect_contents(stream, out, (long long[]){-2, 300, -5, 4000000000, 3, 1, 0}, 7 * sizeof *out);
  REFUSED("argument 2 of integers is 256", CUPR_LAUNCH(stream, integers, CUPR_GRID(1, 1), out, 256, 0, 0, 0, 0, 0, 0));
  REFUSED("argument 3 of integers is -32769",
          CUPR_LAUNCH(stream, integers, CUPR_GRID(1, 1), out, 0, -32769, 0, 0, 0, 0, 0));
  REFUSED("is 18446744073709551615", CUPR_LAUNCH(stream, integers, CUPR_GRID(1, 1), out, 0, 0, SIZE_MAX, 0, 0, 0, 0));
  cupr_free(stream, out);
}

TEST(structs_and_vectors_arrive_aligned) {
  const struct {
    int x, y, z, w;
  } vector = {1, 2, 3, 4};
  typedef struct {
    char c;
    double d;
    short s;
  } padded;
  double *const out = device_block(stream, 10 * sizeof *out);
  OK(CUPR_LAUNCH(stream, kernel("aligned"), CUPR_GRID(1, 1), out, vector, 5, 6.5, 7, ((padded){8, 9.5, 10})));
  expect_contents(stream, out, (double[]){1, 2, 3, 4, 5, 6.5, 7, 8, 9.5, 10}, 10 * sizeof *out);
  REFUSED("argument 2 of aligned is a struct of 24 bytes, but the kernel takes a struct of 16",
          CUPR_LAUNCH(stream, kernel("aligned"), CUPR_GRID(1, 1), out, (padded){}, 5, 6.5, 7, (padded){}));
  cupr_free(stream, out);
}

TEST(from_0_to_32_arguments_are_each_evaluated_once) {
  int *const out = device_block(stream, 31 * sizeof *out), calls = 0, wanted[31];
  OK(CUPR_LAUNCH(stream, kernel("nothing"), CUPR_THREADS(++calls)));
  OK(CUPR_LAUNCH(stream, kernel("many"), CUPR_GRID(1, 1), out, 0, calls++, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14,
                 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30));
  assert_int_equal(calls, 2);
  for (int i = 0; i < 31; i++) wanted[i] = i;
  expect_contents(stream, out, wanted, sizeof wanted);
  cupr_free(stream, out);
}

TEST(wrong_arguments_are_refused_by_position_and_nothing_is_queued) {
  cupr_kernel *const saxpy = kernel("saxpy");
  float *const x = device_block(stream, 4);
  const cupr_launch_config one = CUPR_THREADS(1);
  OK(cupr_fill(stream, x, &(float){1}, 4, 1));
  REFUSED("argument 2 of saxpy is a double, but the kernel takes a float. Cast it",
          CUPR_LAUNCH(stream, saxpy, one, 1, 2.0, x, x));
  REFUSED("argument 2 of saxpy is an integer of 4 bytes, but the kernel takes a float",
          CUPR_LAUNCH(stream, saxpy, one, 1, 2, x, x));
  REFUSED("argument 1 of saxpy is a float", CUPR_LAUNCH(stream, saxpy, one, 1.0f, 2.0f, x, x));
  REFUSED("argument 1 of saxpy is a pointer", CUPR_LAUNCH(stream, saxpy, one, x, 2.0f, x, x));
  REFUSED("argument 3 of saxpy is a double, but the kernel takes a pointer or",
          CUPR_LAUNCH(stream, saxpy, one, 1, 2.0f, 0.5, x));
  REFUSED("argument 1 of saxpy is 1099511627776", CUPR_LAUNCH(stream, saxpy, one, 1LL << 40, 2.0f, x, x));
  REFUSED("saxpy takes 4 arguments, but 3 were given", CUPR_LAUNCH(stream, saxpy, one, 1, 2.0f, x));
  REFUSED("saxpy takes 4 arguments, but 5 were given", CUPR_LAUNCH(stream, saxpy, one, 1, 2.0f, x, x, 0));
  REFUSED("takes 4 arguments", CUPR_LAUNCH(stream, saxpy, CUPR_THREADS(0)));
  REFUSED("has no value", cupr_launch(stream, kernel("bounded"), &one, &(cupr_arg){nullptr, 8, CUPR_ARG_POINTER}, 1));
  expect_contents(stream, x, &(float){1}, 4);
  cupr_free(stream, x);
}

TEST(pointers_must_be_ones_that_the_gpu_can_reach) {
  cupr_kernel *const store = kernel("store");
  unsigned char on_stack[8], *const block = device_block(stream, 1000), *const gone = device_block(stream, 512), *whole;
  int reaches;
  OK(cupr_alloc_dedicated(gpu, 2 * MIB, nullptr, (void **)&whole));
  cupr_free(stream, gone);
  OK(cupr_device_attribute(gpu, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, &reaches));
  if (!reaches) REFUSED("argument 1 of store", CUPR_LAUNCH(stream, store, CUPR_THREADS(1), on_stack, 1, 0));
  if (!reaches)
    REFUSED("host memory that the GPU can't reach", CUPR_LAUNCH(stream, store, CUPR_THREADS(1), "text", 1, 0));
  REFUSED("has been freed", CUPR_LAUNCH(stream, store, CUPR_THREADS(1), gone, 1, 0));
  OK(CUPR_LAUNCH(stream, store, CUPR_THREADS(1), nullptr, 0, 0));
  OK(CUPR_LAUNCH(stream, store, CUPR_THREADS(1), NULL, 0, 0));
  OK(CUPR_LAUNCH(stream, store, CUPR_THREADS(1), 0, 0, 0));
  OK(CUPR_LAUNCH(stream, store, CUPR_THREADS(1), block + 1000, 0, 0));
  OK(CUPR_LAUNCH(stream, store, CUPR_THREADS(1), whole + 2 * MIB, 0, 0));
  cupr_free(stream, block);
  cupr_free(stream, whole);
}

/* The grid's sizes, the block's, and the number of threads that ran. */
static const unsigned *shape_of(cupr_launch_config config) {
  static unsigned shape[7];
  unsigned *const out = device_block(stream, sizeof shape);
  fill_bytes(stream, out, 0, sizeof shape);
  OK(CUPR_LAUNCH(stream, kernel("shape"), config, out));
  OK(cupr_copy(stream, shape, out, sizeof shape));
  cupr_free(stream, out);
  return shape;
}

TEST(a_config_gives_the_grid_that_it_says) {
  expect_same(shape_of(CUPR_GRID(3, 40)), (unsigned[]){3, 1, 1, 40, 1, 1, 120}, 7 * sizeof(unsigned));
  expect_same(shape_of(CUPR_CONFIG(.grid = {.x = 2, .y = 3}, .block = {4, 5, 6})), (unsigned[]){2, 3, 1, 4, 5, 6, 720},
              7 * sizeof(unsigned));
  expect_same(shape_of(CUPR_CONFIG(.threads = 65, .block.x = 32)), (unsigned[]){3, 1, 1, 32, 1, 1, 96},
              7 * sizeof(unsigned));
  const unsigned *shape = shape_of(CUPR_THREADS(100001));
  assert_in_range(shape[6], 100001, 100000 + shape[3]);
  assert_int_equal(shape[3] % 32, 0);
  assert_int_equal(shape_of(CUPR_CONFIG(.threads = (size_t)1 << 50, .max_blocks = 5))[0], 5);
  assert_int_equal(shape_of(CUPR_THREADS(0))[6] + shape_of(CUPR_GRID(0, 32))[6] + shape_of(CUPR_GRID(4, 0))[6], 0);
}

TEST(launches_past_a_limit_are_refused) {
  cupr_kernel *const nothing = kernel("nothing");
  unsigned *const count = device_block(stream, sizeof *count);
  REFUSED("1025 threads in a block: its limit is 1024", CUPR_LAUNCH(stream, nothing, CUPR_GRID(1, 1025)));
  REFUSED("threads in a block", CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(.grid.x = 1, .block = {65536, 65536, 1})));
  REFUSED("its limit is 128", CUPR_LAUNCH(stream, kernel("bounded"), CUPR_GRID(1, 256), count));
  REFUSED("block.z = 65", CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(.grid.x = 1, .block = {1, 1, 65})));
  REFUSED("grid.y = 65536", CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(.grid = {1, 65536, 1}, .block.x = 1)));
  REFUSED("grid.x", CUPR_LAUNCH(stream, nothing, CUPR_GRID(((size_t)1 << 32) + 1, 1)));
  REFUSED("grid.x", CUPR_LAUNCH(stream, nothing, CUPR_THREADS((size_t)1 << 50)));
  REFUSED("negative", CUPR_LAUNCH(stream, nothing, CUPR_THREADS(-1)));
  REFUSED("shared memory", CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(.threads = 1, .shared_bytes = MIB)));
  REFUSED("both threads and a grid", CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(.threads = 1, .grid.x = 1)));
  REFUSED("a grid but no block", CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(.grid.x = 1)));
  fill_bytes(stream, count, 0, sizeof *count);
  OK(CUPR_LAUNCH(stream, kernel("bounded"), CUPR_THREADS(1024), count));
  expect_contents(stream, count, &(unsigned){1024}, sizeof *count);
  cupr_free(stream, count);
}

TEST(dynamic_shared_memory_reaches_the_kernel) {
  int values[200], wanted[200], *const block = device_block(stream, sizeof values);
  for (int i = 0; i < 200; i++) values[i] = wanted[199 - i] = i;
  OK(cupr_copy(stream, block, values, sizeof values));
  OK(CUPR_LAUNCH(stream, kernel("reverse"), CUPR_CONFIG(.grid.x = 1, .block.x = 200, .shared_bytes = sizeof values),
                 block));
  expect_contents(stream, block, wanted, sizeof wanted);
  OK(CUPR_LAUNCH(stream, kernel("nothing"), CUPR_CONFIG(.threads = 5000, .shared_bytes = 40 * KIB)));
  cupr_free(stream, block);
}

RUN_TESTS(CASE(the_first_program_gives_the_right_result), CASE(integers_convert_when_their_value_fits),
          CASE(structs_and_vectors_arrive_aligned), CASE(from_0_to_32_arguments_are_each_evaluated_once),
          CASE(wrong_arguments_are_refused_by_position_and_nothing_is_queued),
          CASE(pointers_must_be_ones_that_the_gpu_can_reach), CASE(a_config_gives_the_grid_that_it_says),
          CASE(launches_past_a_limit_are_refused), CASE(dynamic_shared_memory_reaches_the_kernel))
