/* Blocks that grow in place. */
#include "support.h"

#include <pthread.h>
#include <unistd.h>

constexpr size_t FAR_MORE_THAN_IS_USED = 1024 * MIB;

static unsigned char *growable(size_t bytes) {
  void *memory;
  NEEDS_CUDA(10020);
  OK(cupr_alloc_growable(gpu, bytes, FAR_MORE_THAN_IS_USED, &memory));
  return memory;
}

TEST(a_block_grows_under_queued_work_and_keeps_its_address_and_bytes) {
  unsigned char *const block = growable(0);
  REFUSED("past the end", cupr_fill(stream, block, "x", 1, 1));
  OK(cupr_memory_resize(block, 3 * MIB + 1));
  gate *const closed = gate_close(stream);
  fill_bytes(stream, block, 1, 3 * MIB + 1);
  OK(cupr_memory_resize(block, 71 * MIB));
  gate_open(closed);
  OK(CUPR_LAUNCH(stream, kernel("move"), CUPR_GRID(8, 128), block + 68 * MIB, block, 3 * MIB));
  expect_bytes(stream, block + 68 * MIB, 1, 3 * MIB);
  REFUSED("past the end", cupr_fill(stream, block + 71 * MIB - 1, "x", 1, 2));
  const cupr_memory_stats stats = statistics(CUPR_MEMORY_DEVICE);
  assert_true(stats.used_bytes == 71 * MIB && stats.held_bytes == 72 * MIB && !stats.cached_bytes);
  cupr_free(stream, block);
}

TEST(shrinking_and_releasing_wait_for_the_work_and_give_memory_back) {
  unsigned char *const block = growable(100 * MIB), *const last = pinned_block(stream, 1);
  stall(stream);
  fill_bytes(stream, block, 2, 100 * MIB);
  OK(cupr_memory_resize(block, 5));
  assert_true(statistics(CUPR_MEMORY_DEVICE).held_bytes <= 32 * MIB);
  expect_bytes(stream, block, 2, 5);
  OK(cupr_memory_resize(block, 0));
  assert_int_equal(statistics(CUPR_MEMORY_DEVICE).held_bytes, 0);
  OK(cupr_memory_resize(block, 9 * MIB));
  OK(cupr_device_push(gpu)); /* as other code's work, which only the driver knows of */
  cupr_stream *const other = new_stream();
  stall(other);
  assert_false(RAW(cuMemsetD8Async)((uintptr_t)block, 3, 1, cupr_stream_handle(other)));
  assert_false(RAW(cuMemcpyAsync)((uintptr_t)last, (uintptr_t)block, 1, cupr_stream_handle(other)));
  OK(cupr_device_pop(gpu));
  OK(cupr_release(block));
  expect_bytes(other, last, 3, 1);
  cupr_free(stream, last);
}

static void *shrink_to_half(void *block) { return (void *)(uintptr_t)cupr_memory_resize(block, 32 * MIB); }

TEST(a_block_can_shrink_while_another_thread_resizes_it) {
  unsigned char *const block = growable(64 * MIB);
  pthread_t other;
  void *status;
  stall(stream);
  assert_false(pthread_create(&other, nullptr, shrink_to_half, block));
  usleep(5000); /* until it waits for the stream */
  const cupr_status own = cupr_memory_resize(block, 1);
  pthread_join(other, &status);
  OK(own);
  assert_null(status);
  cupr_free(stream, block);
}

TEST(a_failed_growth_changes_nothing_and_the_cache_makes_way) {
  unsigned char *const block = growable(MIB);
  fill_bytes(stream, block, 4, MIB);
  cupr_free(stream, device_block(stream, 30 * MIB));
  OK(cupr_memory_set_limit(gpu, CUPR_MEMORY_DEVICE, 40 * MIB));
  OK(cupr_memory_resize(block, 30 * MIB));
  FAILS(CUPR_ERR_OUT_OF_MEMORY, "limit", cupr_memory_resize(block, 50 * MIB));
  OK(cupr_memory_set_limit(gpu, CUPR_MEMORY_DEVICE, 0));
  if (sim) FAILS(CUPR_ERR_OUT_OF_MEMORY, "out of memory", cupr_memory_resize(block, FAR_MORE_THAN_IS_USED));
  assert_int_equal(statistics(CUPR_MEMORY_DEVICE).held_bytes, 30 * MIB);
  expect_bytes(stream, block, 4, MIB);
  cupr_free(stream, block);
}

TEST(mistaken_resizes_are_refused) {
  unsigned char *const block = growable(4 * MIB), *const fixed = device_block(stream, 1);
  cupr_graph *graph;
  REFUSED("at most", cupr_memory_resize(block, FAR_MORE_THAN_IS_USED + 1));
  REFUSED("cupr_alloc_growable", cupr_memory_resize(fixed, 2));
  REFUSED("not the start", cupr_memory_resize(block + 1, 2));
  void *tiny;
  OK(cupr_alloc_growable(gpu, 0, 1000, &tiny));
  REFUSED("at most 1000", cupr_memory_resize(tiny, 1001));
  cupr_free(stream, tiny);
  REFUSED("from the first", cupr_alloc_growable(gpu, 2, 1, &(void *){}));
  OK(cupr_graph_create(gpu, &graph));
  OK(cupr_graph_add(graph, cupr_work_fill(block, "x", 1, 4 * MIB), nullptr, 0, nullptr));
  REFUSED("a graph", cupr_memory_resize(block, 1));
  cupr_graph_destroy(graph);
  cupr_free(stream, block);
  cupr_free(stream, fixed);
}

TEST(an_old_driver_says_what_it_lacks) {
  SKIP_UNLESS(cuda_version() < 10020, "needs a driver before CUDA 10.2");
  FAILS(CUPR_ERR_UNSUPPORTED, "CUDA 10.2", cupr_alloc_growable(gpu, 1, 1, &(void *){}));
}

RUN_TESTS(CASE(a_block_grows_under_queued_work_and_keeps_its_address_and_bytes),
          CASE(shrinking_and_releasing_wait_for_the_work_and_give_memory_back),
          CASE(a_block_can_shrink_while_another_thread_resizes_it),
          CASE(a_failed_growth_changes_nothing_and_the_cache_makes_way), CASE(mistaken_resizes_are_refused),
          CASE(an_old_driver_says_what_it_lacks))
