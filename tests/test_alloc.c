/* The allocator on one stream: placement, figures, refusals, and running out. */
#include "support.h"

TEST(a_warm_allocation_makes_no_driver_call) {
  NEEDS_SIMULATOR();
  static const size_t sizes[] = {1, 1000, 300 * KIB, 5 * MIB};
  gate *const held = gate_close(stream);
  for (int round = 0; round < 20; round++) {
    const uint64_t calls = sim->calls(nullptr);
    void *blocks[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++) blocks[i] = device_block(stream, sizes[i]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) OK(cupr_free(stream, blocks[i]));
    if (round) assert_int_equal(sim->calls(nullptr), calls);
  }
  gate_open(held);
}

TEST(blocks_are_split_and_merged) {
  for (int busy = 0; busy < 2; busy++) {
    if (busy) stall(stream);
    char *const whole = device_block(stream, 64 * MIB);
    cupr_free(stream, whole);
    const uint64_t grown = statistics(CUPR_MEMORY_DEVICE).driver_allocations;
    char *parts[4];
    for (size_t i = 0; i < 4; i++) assert_ptr_equal(parts[i] = device_block(stream, 16 * MIB), whole + i * 16 * MIB);
    for (size_t i = 0; i < 4; i++) cupr_free(stream, parts[(i * 3 + 1) % 4]);
    assert_ptr_equal(device_block(stream, 64 * MIB), whole);
    assert_int_equal(statistics(CUPR_MEMORY_DEVICE).driver_allocations, grown);
    cupr_free(stream, whole);
  }
}

TEST(a_streams_block_joins_an_idle_neighbour_before_the_cache_grows) {
  char *const whole = device_block(stream, 64 * MIB);
  OK(cupr_release(whole));
  gate *const held = gate_close(stream);
  cupr_free(stream, device_block(stream, 32 * MIB));
  assert_ptr_equal(device_block(stream, 64 * MIB), whole);
  assert_int_equal(statistics(CUPR_MEMORY_DEVICE).held_bytes, 64 * MIB);
  gate_open(held);
  cupr_free(stream, whole);
}

TEST(statistics_follow_the_blocks) {
  const cupr_memory_stats before = statistics(CUPR_MEMORY_DEVICE);
  void *const small = device_block(stream, 1000), *const large = device_block(stream, 100 * MIB);
  cupr_memory_stats stats = statistics(CUPR_MEMORY_DEVICE);
  assert_int_equal(stats.used_bytes, 100 * MIB + 1000);
  assert_int_equal(stats.blocks, 2);
  assert_int_equal(stats.held_bytes - stats.cached_bytes, 100 * MIB + 1024);
  assert_int_equal(stats.driver_allocations, before.driver_allocations + 2);
  cupr_free(stream, large);
  stats = statistics(CUPR_MEMORY_DEVICE);
  assert_int_equal(stats.used_bytes, 1000);
  assert_true(stats.peak_bytes >= 100 * MIB + 1000 && stats.cached_bytes >= 100 * MIB);
  OK(cupr_memory_trim(gpu));
  assert_int_equal(statistics(CUPR_MEMORY_DEVICE).held_bytes, 2 * MIB);
  cupr_free(stream, small);
}

TEST(blocks_have_the_alignment_asked_for) {
  for (size_t alignment = 1; alignment <= 8 * MIB; alignment *= 8)
    for (int kind = CUPR_MEMORY_DEVICE; kind <= CUPR_MEMORY_PINNED; kind += 2) {
      const cupr_memory_options options = {.kind = (cupr_memory_kind)kind, .alignment = alignment};
      void *blocks[3];
      OK(cupr_alloc(stream, 3, &options, &blocks[0]));
      OK(cupr_alloc(stream, 777, &options, &blocks[1]));
      OK(cupr_alloc_dedicated(gpu, 777, &options, &blocks[2]));
      for (size_t i = 0; i < 3; i++) {
        assert_int_equal((uintptr_t)blocks[i] % (alignment < 256 ? 256 : alignment), 0);
        fill_bytes(stream, blocks[i], 1, i ? 777 : 3);
        OK(cupr_free(stream, blocks[i]));
      }
    }
}

TEST(zero_bytes_are_null) {
  void *memory = &memory;
  OK(cupr_alloc(stream, 0, nullptr, &memory));
  assert_null(memory);
  OK(cupr_alloc_dedicated(gpu, 0, nullptr, &memory));
  assert_null(memory);
  OK(cupr_free(stream, nullptr));
  OK(cupr_release(nullptr));
}

TEST(bad_requests_are_refused) {
  double *numbers = &(double){};
  void *memory;
  REFUSED("overflows", CUPR_ALLOC(stream, SIZE_MAX / 4, &numbers));
  assert_null(numbers);
  REFUSED("negative", cupr_alloc(stream, (size_t)-5, nullptr, &memory));
  REFUSED("power of two", cupr_alloc(stream, 1, &(cupr_memory_options){.alignment = 48}, &memory));
  REFUSED("not a cupr_memory_kind",
          cupr_alloc(stream, 1, &(cupr_memory_options){.kind = (cupr_memory_kind)9}, &memory));
  REFUSED("takes no hint", cupr_alloc(stream, 1, &(cupr_memory_options){.hint = CUPR_HINT_HOST}, &memory));
  REFUSED("cupr_stream_borrow", cupr_alloc(nullptr, 1, nullptr, &memory));
  FAILS(CUPR_ERR_OUT_OF_MEMORY, "bytes of device memory", cupr_alloc(stream, MIB * MIB * 8, nullptr, &memory));
  FAILS(CUPR_ERR_OUT_OF_MEMORY, "bytes of pinned memory",
        cupr_alloc(stream, MIB * MIB * 32, &(cupr_memory_options){.kind = CUPR_MEMORY_PINNED}, &memory));
}

TEST(bad_frees_are_refused) {
  char *const block = device_block(stream, 1000), on_stack = 0;
  REFUSED("100 bytes into the block", cupr_free(stream, block + 100));
  REFUSED("did not allocate", cupr_free(stream, &on_stack));
  REFUSED("did not allocate", cupr_release(&on_stack));
  OK(cupr_free(stream, block));
  REFUSED("freed already", cupr_free(stream, block));
  REFUSED("freed already", cupr_release(block));
  REFUSED("has been freed", cupr_memory_use(stream, block));
  OK(cupr_memory_use(stream, &on_stack));
}

TEST(a_dedicated_block_really_goes_back) {
  size_t before, during, after;
  void *block;
  OK(cupr_device_free_bytes(gpu, &before));
  OK(cupr_alloc_dedicated(gpu, 64 * MIB, nullptr, &block));
  OK(cupr_device_free_bytes(gpu, &during));
  assert_true(during <= before - 64 * MIB);
  stall(stream);
  fill_bytes(stream, block, 1, 64 * MIB);
  OK(cupr_release(block));
  OK(cupr_device_free_bytes(gpu, &after));
  assert_true(after >= during + 64 * MIB);
}

TEST(a_freed_dedicated_block_goes_back_at_the_next_sync) {
  void *block;
  cupr_stream *forgotten; /* its work ends unseen */
  OK(cupr_stream_create(gpu, nullptr, &forgotten));
  OK(CUPR_LAUNCH(forgotten, kernel("nothing"), CUPR_GRID(1, 1)));
  hand_over(forgotten, stream);
  cupr_stream_destroy(forgotten);
  OK(cupr_alloc_dedicated(gpu, MIB, nullptr, &block));
  gate *const held = gate_close(stream);
  fill_bytes(stream, block, 1, MIB);
  OK(cupr_free(stream, block));
  gate_open(held);
  OK(cupr_stream_sync(stream));
  assert_int_equal(statistics(CUPR_MEMORY_DEVICE).held_bytes, 0);
}

TEST(cached_memory_is_never_the_reason_for_running_out) {
  leave_free(256 * MIB);
  cupr_stream *const other = new_stream();
  void *blocks[800], *memory;
  stall(other);
  for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = device_block(other, 256 * KIB);
  for (size_t i = 0; i < COUNT_OF(blocks); i++) cupr_free(other, blocks[i]);
  memory = device_block(stream, 180 * MIB); /* from small blocks that are still busy */
  stall(stream);
  cupr_free(stream, memory);
  OK(cupr_alloc_dedicated(gpu, 200 * MIB, nullptr, &memory)); /* from a large one */
  stall(stream);
  cupr_free(stream, memory);
  memory = device_block(other, 210 * MIB); /* from a retired one */
  FAILS(CUPR_ERR_OUT_OF_MEMORY, "in use through cuprum", cupr_alloc(stream, 100 * MIB, nullptr, &blocks[0]));
  cupr_free(other, memory);
  void *const pin = device_block(other, MIB); /* must not hold the rest hostage */
  OK(cupr_alloc_dedicated(gpu, 200 * MIB, nullptr, &memory));
  OK(cupr_release(memory));
  cupr_free(other, pin);
}

TEST(allocation_works_when_addresses_cannot_be_reserved) {
  NEEDS_SIMULATOR();
  sim->fail_calls("cuMemAddressReserve", 1, UINT64_MAX, CUDA_ERROR_OUT_OF_MEMORY);
  void *const block = device_block(stream, MIB);
  fill_bytes(stream, block, 3, MIB);
  expect_bytes(stream, block, 3, MIB);
  cupr_free(stream, block);
}

TEST(pinned_memory_is_had_even_when_registering_fails) {
  NEEDS_SIMULATOR();
  sim->fail_calls("cuMemHostRegister_v2", 1, UINT64_MAX, CUDA_ERROR_NOT_SUPPORTED);
  unsigned char *const block = pinned_block(stream, 4 * MIB);
  fill_bytes(stream, block, 3, 4 * MIB);
  OK(cupr_stream_sync(stream));
  assert_int_equal(block[4 * MIB - 1], 3);
  cupr_free(stream, block);
}

/* The model is the contents: each block holds its own byte, which any overlap or early reuse would spoil. */
TEST(random_blocks_on_random_streams_keep_their_bytes) {
  enum { SLOTS = 48, STREAMS = 4, STEPS = 3000 };
  struct {
    unsigned char *memory, value;
    size_t bytes;
    cupr_stream *writer;
  } slots[SLOTS] = {{0}};
  cupr_stream *const all[STREAMS] = {stream, new_stream(), new_stream(), new_stream()};
  uint64_t seed = 1;
  for (size_t step = 0; step < STEPS + SLOTS; step++) {
    const size_t at = step < STEPS ? next_random(&seed) % SLOTS : step - STEPS;
    cupr_stream *const on = all[next_random(&seed) % STREAMS];
    if (slots[at].memory) {
      if (next_random(&seed) % 4 == 0)
        expect_bytes(slots[at].writer, slots[at].memory, slots[at].value, slots[at].bytes);
      fill_bytes(slots[at].writer, slots[at].memory, 0, slots[at].bytes); /* still queued at the free */
      OK(cupr_free(on, slots[at].memory));
      slots[at].memory = nullptr;
    } else if (step < STEPS) {
      slots[at].bytes = 1 + next_random(&seed) % ((size_t)2 << next_random(&seed) % 21);
      slots[at].memory = (step % 7 ? device_block : pinned_block)(on, slots[at].bytes);
      slots[at].writer = all[next_random(&seed) % STREAMS];
      slots[at].value = (unsigned char)(1 + step % 255);
      fill_bytes(slots[at].writer, slots[at].memory, slots[at].value, slots[at].bytes);
    }
    if (step % 701 == 700) OK(cupr_memory_trim(gpu));
  }
}

TEST(a_small_block_comes_from_the_large_ones_when_nothing_else_is_left) {
  void *blocks[400], *small;
  size_t count = 0;
  leave_free(128 * MIB);
  while (count < COUNT_OF(blocks) && cupr_alloc(stream, MIB, nullptr, &blocks[count]) == CUPR_OK) count++;
  for (size_t i = 0; i < count; i += 2) cupr_free(stream, blocks[i]);
  OK(cupr_alloc(stream, 4, nullptr, &small));
  cupr_free(stream, small);
  for (size_t i = 1; i < count; i += 2) cupr_free(stream, blocks[i]);
}

static cupr_module *empty_module(void) {
  cupr_module *module;
  OK(cupr_module_compile(gpu, "", nullptr, &module));
  return module;
}

TEST(scattered_free_memory_is_moved_together_under_its_queued_work) {
  NEEDS_CUDA(10020);
  enum { BLOCKS = 16 };
  cupr_device_info info;
  OK(cupr_device_describe(gpu, &info));
  const size_t size = info.total_bytes / 50 / (2 * MIB) * 2 * MIB, large = 3 * size; /* half of them are a backlog */
  cupr_stream *const other = new_stream();
  unsigned char *blocks[BLOCKS], *larger[2], *const out = pinned_block(stream, BLOCKS);
  size_t count = 0;
  for (size_t i = 0; i < BLOCKS; i++) fill_bytes(other, blocks[i] = device_block(other, size), 1, size);
  gate *const closed = gate_close(other);
  for (size_t i = 0; i < BLOCKS; i += 2) {
    OK(cupr_copy(other, out + i / 2, blocks[i] + size / 2, 1));
    cupr_free(other, blocks[i]);
  }
  const size_t held = statistics(CUPR_MEMORY_DEVICE).held_bytes;
  for (; count < 2; count++) fill_bytes(stream, larger[count] = device_block(stream, large), 2, large);
  if (sim) cupr_module_destroy(empty_module()); /* a load collects what is retired */
  gate_open(closed);
  assert_true(statistics(CUPR_MEMORY_DEVICE).held_bytes < held + 2 * large);
  expect_bytes(other, out, 1, BLOCKS / 2);
  while (count--) expect_bytes(stream, larger[count] + large - MIB, 2, MIB), cupr_free(stream, larger[count]);
  for (size_t i = 1; i < BLOCKS; i += 2) expect_bytes(other, blocks[i], 1, MIB), cupr_free(other, blocks[i]);
  cupr_free(stream, out);
}

RUN_TESTS(CASE(a_warm_allocation_makes_no_driver_call), CASE(blocks_are_split_and_merged),
          CASE(a_streams_block_joins_an_idle_neighbour_before_the_cache_grows), CASE(statistics_follow_the_blocks),
          CASE(blocks_have_the_alignment_asked_for), CASE(zero_bytes_are_null), CASE(bad_requests_are_refused),
          CASE(bad_frees_are_refused), CASE(a_dedicated_block_really_goes_back),
          CASE(a_freed_dedicated_block_goes_back_at_the_next_sync),
          CASE(cached_memory_is_never_the_reason_for_running_out),
          CASE(allocation_works_when_addresses_cannot_be_reserved),
          CASE(pinned_memory_is_had_even_when_registering_fails),
          CASE(random_blocks_on_random_streams_keep_their_bytes),
          CASE(a_small_block_comes_from_the_large_ones_when_nothing_else_is_left),
          CASE(scattered_free_memory_is_moved_together_under_its_queued_work))
