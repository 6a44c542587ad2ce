/* The driver's memory pools. */
#include "support.h"

static cupr_pool *new_pool(const cupr_pool_options *options) {
  cupr_pool *pool;
  NEEDS_CUDA(11030);
  OK(cupr_pool_create(gpu, options, &pool));
  return pool;
}

static unsigned char *take(cupr_stream *on, cupr_pool *pool, size_t bytes) {
  void *memory;
  OK(cupr_pool_alloc(on, pool, bytes, &memory));
  return memory;
}

static cupr_pool_stats figures(const cupr_pool *pool) {
  cupr_pool_stats stats;
  OK(cupr_pool_statistics(pool, &stats));
  return stats;
}

TEST(a_pool_keeps_its_memory_until_a_trim) {
  cupr_pool *const pool = new_pool(nullptr);
  unsigned char *const block = take(stream, pool, 5 * MIB);
  assert_null(take(stream, pool, 0));
  fill_bytes(stream, block, 1, 5 * MIB);
  REFUSED("past the end", cupr_fill(stream, block, "x", 1, 5 * MIB + 1));
  assert_int_equal(figures(pool).used_bytes, 5 * MIB);
  OK(cupr_free(stream, block));
  REFUSED("freed", cupr_free(stream, block));
  OK(cupr_stream_sync(stream));
  assert_true(!figures(pool).used_bytes && figures(pool).peak_used_bytes == 5 * MIB &&
              figures(pool).held_bytes >= 5 * MIB);
  OK(cupr_pool_trim(pool, 0));
  assert_int_equal(figures(pool).held_bytes, 0);
  cupr_pool_destroy(pool);
}

TEST(another_streams_use_follows_the_allocation_and_precedes_the_free) {
  cupr_pool *const pool = new_pool(nullptr);
  cupr_stream *const other = new_stream();
  unsigned char *const out = pinned_block(stream, KIB);
  stall(stream);
  unsigned char *const block = take(stream, pool, KIB);
  fill_bytes(other, block, 7, KIB);
  OK(cupr_stream_sync(other));
  OK(cupr_stream_sync(stream));
  gate *const closed = gate_close(other);
  OK(cupr_copy(other, out, block, KIB));
  cupr_free(stream, block);
  unsigned char *const next = take(stream, pool, KIB);
  fill_bytes(stream, next, 8, KIB);
  cupr_pool_destroy(pool);
  OK(cupr_stream_done(stream, &(bool){}));
  gate_open(closed);
  expect_bytes(stream, next, 8, KIB);
  expect_bytes(other, out, 7, KIB);
  OK(cupr_release(next));
  cupr_free(stream, out);
}

TEST(a_capture_keeps_a_block_of_the_default_pool) {
  NEEDS_CUDA(11030);
  cupr_pool *pool;
  cupr_graph *graph;
  unsigned *const count = new_counter();
  OK(cupr_pool_borrow(gpu, nullptr, &pool));
  assert_non_null(cupr_pool_handle(pool));
  OK(cupr_capture_begin(stream, nullptr));
  unsigned char *const block = take(stream, pool, sizeof *count);
  OK(cupr_copy(stream, block, count, sizeof *count));
  count_up(stream, block, 2);
  OK(cupr_copy(stream, count, block, sizeof *count));
  cupr_free(stream, block);
  OK(cupr_capture_end(stream, &graph));
  for (int launch = 0; launch < 3; launch++) OK(cupr_graph_launch(stream, graph));
  cupr_graph_destroy(graph);
  expect_count(count, 6);
  OK(cupr_memory_trim(gpu));
  assert_int_equal(figures(pool).used_bytes, 0);
  cupr_pool_destroy(pool);
}

TEST(a_pool_stops_at_its_limit) {
  NEEDS_CUDA(12020);
  cupr_pool *const pool = new_pool(&(cupr_pool_options){.most_bytes = 64 * MIB});
  cupr_free(stream, take(stream, pool, 32 * MIB));
  FAILS(CUPR_ERR_OUT_OF_MEMORY, "whose limit is", cupr_pool_alloc(stream, pool, 200 * MIB, &(void *){}));
  cupr_pool_destroy(pool);
}

TEST(a_driver_or_gpu_without_pools_says_so) {
  NEEDS_SIMULATOR();
  cupr_pool *pool;
  sim->set_attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 0);
  FAILS(CUPR_ERR_UNSUPPORTED, cuda_version() < 11020 ? "CUDA 11.2" : "needs memory pools",
        cupr_pool_create(gpu, nullptr, &pool));
  sim->set_attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, -1);
}

TEST(a_pools_work_spares_a_capture_on_another_stream) {
  cupr_pool *const pool = new_pool(nullptr);
  cupr_stream *const other = new_stream();
  cupr_graph *graph;
  void *block;
  OK(cupr_capture_begin(stream, nullptr));
  OK(cupr_pool_alloc(other, pool, KIB, &block));
  OK(cupr_free(other, block));
  OK(cupr_capture_end(stream, &graph));
  cupr_graph_destroy(graph);
  cupr_pool_destroy(pool);
}

RUN_TESTS(CASE(a_pool_keeps_its_memory_until_a_trim),
          CASE(another_streams_use_follows_the_allocation_and_precedes_the_free),
          CASE(a_capture_keeps_a_block_of_the_default_pool), CASE(a_pool_stops_at_its_limit),
          CASE(a_driver_or_gpu_without_pools_says_so), CASE(a_pools_work_spares_a_capture_on_another_stream))
