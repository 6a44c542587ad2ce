/* One GPU reaching another. The simulator's GPUs are peers in pairs, so GPU 2 is nobody's peer here. */
#include "support.h"

__attribute__((constructor)) static void simulate_three_gpus(void) { setenv("CUPRUM_SIM_DEVICES", "3", 1); }

static cupr_peer_info link_to(const cupr_device *other) {
  cupr_peer_info info;
  OK(cupr_peer_describe(gpu, other, &info));
  return info;
}

static cupr_stream *stream_on_a_gpu(bool reachable) {
  cupr_device *other;
  cupr_stream *made = nullptr;
  for (int ordinal = 1; !made && cupr_device_get(ordinal, &other) == CUPR_OK; ordinal++)
    if (link_to(other).reachable == reachable) OK(cupr_stream_create(other, nullptr, &made));
  SKIP_UNLESS(made, reachable ? "needs two GPUs with peer access" : "needs two GPUs without peer access");
  return made;
}

static void store_and_check(cupr_stream *owner, unsigned char *block, size_t bytes) {
  OK(cupr_stream_sync(owner));
  OK(CUPR_LAUNCH(stream, kernel("store"), CUPR_GRID(4, 64), block, bytes, 5));
  OK(cupr_stream_sync(stream));
  expect_bytes(owner, block, 5, bytes);
  cupr_free(owner, block);
}

TEST(a_kernel_reaches_a_peers_blocks_from_before_and_after_its_first_use) {
  cupr_stream *const far = stream_on_a_gpu(true);
  unsigned char *const mapped_before = device_block(far, MIB), *const small = device_block(far, 100);
  assert_false(link_to(cupr_stream_device(far)).enabled);
  store_and_check(far, small, 100);
  assert_true(link_to(cupr_stream_device(far)).enabled);
  store_and_check(far, mapped_before, MIB);
  unsigned char *const mapped_after = device_block(far, 80 * MIB);
  OK(CUPR_LAUNCH(stream, kernel("store"), CUPR_GRID(1, 1), mapped_after + 79 * MIB, 1, 6));
  expect_bytes(stream, mapped_after + 79 * MIB, 6, 1);
  cupr_free(far, mapped_after);
  OK(cupr_peer_enable(gpu, cupr_stream_device(far)));
  cupr_stream_destroy(far);
}

TEST(a_kernel_reaches_a_block_of_a_peers_pool) {
  NEEDS_CUDA(11020);
  cupr_stream *const far = stream_on_a_gpu(true);
  cupr_pool *pool;
  void *block;
  OK(cupr_pool_create(cupr_stream_device(far), nullptr, &pool));
  OK(cupr_peer_enable(gpu, cupr_stream_device(far)));
  REFUSED("on a stream of GPU 0", cupr_pool_alloc(stream, pool, KIB, &block));
  OK(cupr_pool_alloc(far, pool, KIB, &block));
  store_and_check(far, block, KIB);
  OK(cupr_pool_enable_peer(pool, gpu));
  cupr_pool_destroy(pool);
  OK(cupr_device_sync(cupr_stream_device(far)));
  cupr_stream_destroy(far);
}

TEST(without_peer_access_copies_are_right_and_launches_are_refused) {
  cupr_stream *const far = stream_on_a_gpu(false);
  unsigned char *const there = device_block(far, MIB), *const here = device_block(stream, MIB);
  FAILS(CUPR_ERR_UNSUPPORTED, "argument 1 of store",
        CUPR_LAUNCH(stream, kernel("store"), CUPR_GRID(1, 1), there, 1, 1));
  FAILS(CUPR_ERR_UNSUPPORTED, "can't reach", cupr_peer_enable(gpu, cupr_stream_device(far)));
  FAILS(CUPR_ERR_UNSUPPORTED, "can't reach", cupr_stream_write_value(stream, there, 4, 0));
  FAILS(CUPR_ERR_UNSUPPORTED, "cannot fill", cupr_fill(stream, there, "x", 1, 1));
  fill_bytes(stream, here, 3, MIB);
  OK(cupr_copy(stream, there + 1, here, MIB - 1));
  OK(cupr_copy_2d(stream, there + 1, 100, here, 90, 80, 70));
  OK(cupr_stream_sync(stream));
  expect_bytes(far, there + 1, 3, MIB - 1);
  cupr_free(stream, here);
  cupr_free(far, there);
  cupr_stream_destroy(far);
}

TEST(a_gpu_reaches_itself) {
  assert_true(link_to(gpu).reachable && link_to(gpu).enabled);
  OK(cupr_peer_enable(gpu, gpu));
}

RUN_TESTS(CASE(a_kernel_reaches_a_peers_blocks_from_before_and_after_its_first_use),
          CASE(a_kernel_reaches_a_block_of_a_peers_pool),
          CASE(without_peer_access_copies_are_right_and_launches_are_refused), CASE(a_gpu_reaches_itself))
