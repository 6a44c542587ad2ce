/* The simulator runs CUDA C as a GPU does, and is as unkind as CUDA allows. */
#include "support.h"

#include "os/pages.h"

static const char source[] = {
#embed "features.cu" suffix(, 0)
};

enum { THREADS = 80, FEATURES = 12 }; /* the last warp is not full */

static cupr_kernel *feature_kernel(const char *name) {
  static cupr_module *module;
  cupr_kernel *found;
  if (!module) OK(cupr_module_compile(gpu, source, nullptr, &module));
  OK(cupr_module_kernel(module, name, &found));
  return found;
}

TEST(warps_barriers_atomics_and_maths_agree_with_a_gpu) {
  int wanted[THREADS][FEATURES], *const out = device_block(stream, sizeof wanted);
  for (int t = 0; t < THREADS; t++) {
    const int lane = t % 32, base = t - lane, lanes = t < 64 ? 32 : 16;
    const int row[FEATURES] = {base + 3,
                               lane % 16 < 14 ? t + 2 : t,
                               lane % 8 ? t - 1 : t,
                               t ^ 5,
                               lanes == 32 ? 0x55555555 : 0x5555,
                               t >= 64,
                               27,
                               THREADS * (THREADS - 1) / 2,
                               THREADS - 1 - t,
                               THREADS,
                               t + 2,
                               __builtin_popcount((unsigned)t) + 7};
    memcpy(wanted[t], row, sizeof row);
  }
  OK(CUPR_LAUNCH(stream, feature_kernel("features"),
                 CUPR_CONFIG(.grid.x = 1, .block = {8, 5, 2}, .shared_bytes = THREADS * sizeof(int)), out));
  expect_contents(stream, out, wanted, sizeof wanted);
  cupr_free(stream, out);
}

TEST(threads_that_have_returned_do_not_hold_up_a_barrier) {
  int *const out = device_block(stream, sizeof *out);
  OK(CUPR_LAUNCH(stream, feature_kernel("early_return"), CUPR_GRID(1, 128), out));
  expect_contents(stream, out, &(int){64}, sizeof *out);
  cupr_free(stream, out);
}

/* Which of two unordered fills came last. */
static unsigned char race(uint64_t seed, cupr_stream *other, unsigned char *byte) {
  sim->seed(seed);
  fill_bytes(stream, byte, 1, 1);
  fill_bytes(other, byte, 2, 1);
  OK(cupr_device_sync(gpu));
  return *byte;
}

TEST(a_missing_wait_gives_a_wrong_result_on_a_seed_that_repeats) {
  NEEDS_SIMULATOR();
  cupr_stream *const other = new_stream();
  unsigned char *const byte = pinned_block(stream, 1);
  unsigned seen = 0;
  for (uint64_t seed = 0; seed < 16; seed++) {
    seen |= race(seed, other, byte);
    assert_int_equal(race(seed, other, byte), race(seed, other, byte));
  }
  assert_int_equal(seen, 3);
  cupr_free(stream, byte);
}

TEST(a_missing_barrier_gives_a_wrong_result) {
  NEEDS_SIMULATOR();
  int *const out = pinned_block(stream, 64 * sizeof *out), right = 0;
  OK(CUPR_LAUNCH(stream, feature_kernel("no_barrier"), CUPR_GRID(1, 64), out));
  OK(cupr_stream_sync(stream));
  for (int i = 0; i < 64; i++) right += out[i] == 64 - i;
  assert_true(right < 64);
  cupr_free(stream, out);
}

TEST(fresh_device_memory_holds_garbage_and_is_closed_to_the_cpu) {
  NEEDS_SIMULATOR();
  unsigned char byte = 0, *const block = device_block(stream, MIB);
  assert_false(os_readable(block));
  OK(cupr_copy(stream, &byte, block, 1));
  assert_int_not_equal(byte, 0);
  cupr_free(stream, block);
}

TEST(a_held_stream_stands_still) {
  NEEDS_SIMULATOR();
  bool done;
  sim->hold(cupr_stream_handle(stream), true);
  OK(CUPR_LAUNCH(stream, kernel("nothing"), CUPR_GRID(1, 1)));
  for (int i = 0; i < 50; i++) {
    OK(cupr_stream_done(stream, &done));
    assert_false(done);
  }
  sim->hold(cupr_stream_handle(stream), false);
  OK(cupr_stream_sync(stream));
}

TEST(the_nth_call_fails_on_order) {
  NEEDS_SIMULATOR();
  sim->fail_calls("cuEventCreate", 2, 1, CUDA_ERROR_UNKNOWN);
  cupr_event *event;
  for (int call = 1; call <= 3; call++) {
    FAILS(call == 2 ? CUPR_ERR_DRIVER : CUPR_OK, call == 2 ? "CUDA_ERROR_UNKNOWN, 999" : nullptr,
          cupr_event_create(gpu, nullptr, &event));
    cupr_event_destroy(event);
  }
}

TEST(driver_calls_need_a_context) {
  CUdeviceptr address;
  assert_int_equal(RAW(cuMemAlloc_v2)(&address, 1), CUDA_ERROR_INVALID_CONTEXT);
}

RUN_TESTS(CASE(warps_barriers_atomics_and_maths_agree_with_a_gpu),
          CASE(threads_that_have_returned_do_not_hold_up_a_barrier),
          CASE(a_missing_wait_gives_a_wrong_result_on_a_seed_that_repeats),
          CASE(a_missing_barrier_gives_a_wrong_result),
          CASE(fresh_device_memory_holds_garbage_and_is_closed_to_the_cpu), CASE(a_held_stream_stands_still),
          CASE(the_nth_call_fails_on_order), CASE(driver_calls_need_a_context))
