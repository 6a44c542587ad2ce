/* Memory is never reused under queued work, and may be released in any order. Most cases hold a stream with a write
 * of 1 behind it, let a new owner write 2, and look for the 2 once all has run. */
#include "support.h"

#include <pthread.h>

constexpr size_t BYTES = 64 * KIB;

static void expect_after_all_work(const void *block, unsigned char value, size_t bytes) {
  OK(cupr_device_sync(gpu));
  expect_bytes(stream, block, value, bytes);
}

/* The old write is behind the gate. Whatever block each stream gets now must keep what its new owner writes. */
static void expect_safe_reuse(gate *held, cupr_stream *first, cupr_stream *second) {
  cupr_stream *const owners[] = {first, second};
  void *blocks[2];
  for (size_t i = 0; i < 2; i++) fill_bytes(owners[i], blocks[i] = device_block(owners[i], BYTES), 2, BYTES);
  bool done;
  for (int polls = 0; polls < 200; polls++) OK(cupr_stream_done(owners[polls % 2], &done));
  gate_open(held);
  for (size_t i = 0; i < 2; i++) {
    expect_after_all_work(blocks[i], 2, BYTES);
    cupr_free(stream, blocks[i]);
  }
}

static void raw_fill(cupr_stream *on, void *block, unsigned char value, size_t bytes) {
  OK(cupr_device_push(gpu));
  assert_int_equal(RAW(cuMemsetD8Async)((uintptr_t)block, value, bytes, cupr_stream_handle(on)), 0);
  OK(cupr_device_pop(gpu));
}

TEST(a_stream_gets_its_own_busy_block_back_and_others_do_not) {
  cupr_stream *const other = new_stream();
  void *const block = device_block(stream, BYTES);
  gate *const held = gate_close(stream);
  fill_bytes(stream, block, 1, BYTES);
  cupr_free(stream, block);
  void *const others = device_block(other, BYTES);
  assert_ptr_not_equal(others, block);
  fill_bytes(other, others, 2, BYTES);
  expect_bytes(other, others, 2, BYTES); /* it did not wait for the gate */
  assert_ptr_equal(device_block(stream, BYTES), block);
  gate_open(held);
  cupr_free(other, others);
  cupr_free(stream, block);
}

TEST(every_sort_of_use_on_another_stream_holds_the_block) {
  cupr_stream *const user = new_stream();
  for (int sort = 0; sort < 6; sort++) {
    unsigned char *const block = device_block(stream, BYTES), *const ones = pinned_block(stream, BYTES);
    const struct {
      unsigned char *start;
      uint64_t count;
    } hidden = {block, BYTES};
    memset(ones, 1, BYTES);
    gate *const held = gate_close(user);
    if (sort == 0) fill_bytes(user, block, 1, BYTES);
    if (sort == 1) OK(cupr_copy(user, block, ones, BYTES));
    if (sort == 2) OK(CUPR_LAUNCH(user, kernel("store"), CUPR_THREADS(64), block, BYTES, 1));
    if (sort == 3) OK(CUPR_LAUNCH(user, kernel("store"), CUPR_THREADS(64), block + BYTES - 9, 9, 1));
    if (sort == 4) OK(CUPR_LAUNCH(user, kernel("store"), CUPR_THREADS(64), (uintptr_t)block, BYTES, 1));
    if (sort == 5) OK(cupr_memory_use(user, block + 1));
    if (sort == 5) OK(CUPR_LAUNCH(user, kernel("store_through"), CUPR_THREADS(64), hidden, 1));
    cupr_free(stream, block);
    cupr_free(stream, ones);
    expect_safe_reuse(held, stream, new_stream());
  }
}

TEST(a_reused_block_makes_its_first_use_on_another_stream_wait) {
  for (int declared = 0; declared < 2; declared++) {
    cupr_stream *const other = new_stream();
    void *const block = device_block(stream, BYTES);
    stall(stream);
    fill_bytes(stream, block, 1, BYTES);
    cupr_free(stream, block);
    assert_ptr_equal(device_block(stream, BYTES), block);
    if (declared) OK(cupr_memory_use(other, block));
    (declared ? raw_fill : fill_bytes)(other, block, 2, BYTES);
    OK(cupr_stream_sync(other));
    expect_after_all_work(block, 2, BYTES);
    cupr_free(stream, block);
  }
}

TEST(an_event_that_already_orders_the_streams_adds_no_second_wait) {
  cupr_stream *const consumer = new_stream();
  cupr_event *ready;
  OK(cupr_event_create(gpu, nullptr, &ready));
  stall(stream);
  cupr_free(stream, device_block(stream, BYTES));
  void *const block = device_block(stream, BYTES);
  fill_bytes(stream, block, 1, BYTES);
  OK(cupr_event_record(ready, stream));
  gate *const later = gate_close(stream);
  OK(cupr_stream_wait(consumer, ready));
  fill_bytes(consumer, block, 2, BYTES);
  cupr_free(consumer, block);
  assert_ptr_equal(device_block(consumer, BYTES), block);
  expect_bytes(consumer, block, 2, BYTES);
  gate_open(later);
  cupr_free(consumer, block);
  cupr_event_destroy(ready);
}

TEST(freeing_and_allocating_count_as_uses_of_other_codes_work) {
  for (int free_elsewhere = 0; free_elsewhere < 2; free_elsewhere++) {
    cupr_stream *const raw = new_stream(), *const first = new_stream();
    cupr_event *opened;
    OK(cupr_event_create(gpu, nullptr, &opened));
    void *const block = device_block(free_elsewhere ? raw : first, BYTES);
    gate *const held = gate_close(stream);
    OK(cupr_event_record(opened, stream));
    OK(cupr_device_push(gpu));
    assert_int_equal(RAW(cuStreamWaitEvent)(cupr_stream_handle(raw), cupr_event_handle(opened), 0), 0);
    OK(cupr_device_pop(gpu));
    raw_fill(raw, block, 1, BYTES);
    cupr_free(free_elsewhere ? first : raw, block);
    expect_safe_reuse(held, first, new_stream());
    cupr_event_destroy(opened);
  }
}

TEST(a_new_stream_inherits_nothing_from_a_destroyed_one_with_its_handle) {
  NOT_SANITIZED("destroying a stream waits for it");
  for (int borrowed = 0; borrowed < 2; borrowed++) {
    cupr_stream *owner, *wrapper;
    OK(cupr_stream_create(gpu, nullptr, &owner));
    OK(cupr_stream_borrow(gpu, borrowed ? cupr_stream_handle(owner) : nullptr, &wrapper));
    cupr_stream *const user = borrowed ? wrapper : owner;
    void *const block = device_block(user, BYTES);
    gate *const held = gate_close(user);
    fill_bytes(user, block, 1, BYTES);
    cupr_free(user, block);
    cupr_stream_destroy(wrapper);
    cupr_stream_destroy(owner);
    expect_safe_reuse(held, new_stream(), new_stream());
  }
}

TEST(a_destroyed_streams_memory_comes_back_without_a_device_sync) {
  cupr_stream *doomed;
  OK(cupr_stream_create(gpu, nullptr, &doomed));
  void *const block = device_block(doomed, BYTES);
  stall(doomed);
  fill_bytes(doomed, block, 1, BYTES);
  cupr_stream_destroy(doomed);
  cupr_free(stream, block);
  OK(cupr_memory_trim(gpu));
  assert_int_equal(statistics(CUPR_MEMORY_DEVICE).held_bytes, 0);
}

static void *free_behind_a_gate(void *held) {
  cupr_stream *own;
  OK(cupr_stream_borrow(gpu, CU_STREAM_PER_THREAD, &own));
  void *const block = device_block(own, BYTES);
  *(gate **)held = gate_close(own);
  fill_bytes(own, block, 1, BYTES);
  cupr_free(own, block);
  return own;
}

TEST(each_threads_per_thread_stream_is_a_stream_of_its_own) {
  NOT_SANITIZED("a thread's end waits for its stream");
  gate *held;
  void *theirs;
  cupr_stream *own;
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, nullptr, free_behind_a_gate, &held), 0);
  pthread_join(thread, &theirs);
  OK(cupr_stream_borrow(gpu, CU_STREAM_PER_THREAD, &own));
  expect_safe_reuse(held, own, stream);
  cupr_stream_destroy(own);
  cupr_stream_destroy(theirs);
}

TEST(when_memory_is_short_a_stream_waits_for_anothers_blocks_and_the_host_does_not) {
  leave_free(200 * MIB);
  for (size_t parts = 1; parts <= 2; parts++) {
    cupr_stream *const owners[] = {new_stream(), new_stream()}, *const taker = new_stream(),
                       *const third = new_stream();
    const size_t whole = 128 * MIB, part = whole / parts;
    char *blocks[2];
    gate *held[2];
    cupr_free(stream, device_block(stream, whole));
    for (size_t i = 0; i < parts; i++) blocks[i] = device_block(owners[i], part);
    for (size_t i = 0; i < parts; i++) {
      held[i] = gate_close(owners[i]);
      fill_bytes(owners[i], blocks[i], 1, part);
      cupr_free(owners[i], blocks[i]);
    }
    char *const taken = device_block(taker, whole);
    raw_fill(taker, taken, 2, 1);
    fill_bytes(third, taken + 1, 2, whole - 1);
    bool done;
    for (int polls = 0; polls < 200; polls++) OK(cupr_stream_done(third, &done));
    for (size_t i = 0; i < parts; i++) gate_open(held[i]);
    expect_after_all_work(taken, 2, whole);
    cupr_free(stream, taken);
  }
}

TEST(a_backlog_of_freed_memory_is_reused_before_the_cache_grows_without_end) {
  cupr_device_info info;
  OK(cupr_device_describe(gpu, &info));
  cupr_stream *const consumer = new_stream();
  const size_t bytes = info.total_bytes / 32;
  gate *const held = gate_close(consumer);
  for (int i = 0; i < 12; i++) {
    void *const block = device_block(stream, bytes);
    fill_bytes(consumer, block, 1, 1);
    cupr_free(consumer, block);
  }
  gate_open(held);
  assert_true(statistics(CUPR_MEMORY_DEVICE).held_bytes < 7 * bytes);
}

TEST(pinned_memory_is_handed_out_again_only_when_its_work_is_done) {
  unsigned char *const source = pinned_block(stream, BYTES), *const target = device_block(stream, BYTES);
  memset(source, 1, BYTES);
  gate *const held = gate_close(stream);
  OK(cupr_copy(stream, target, source, BYTES));
  cupr_free(stream, source);
  unsigned char *const next = memset(pinned_block(stream, BYTES), 2, BYTES);
  gate_open(held);
  expect_bytes(stream, target, 1, BYTES);
  cupr_free(stream, next);
  const uint64_t grown = statistics(CUPR_MEMORY_PINNED).driver_allocations;
  cupr_free(stream, pinned_block(stream, 200 * KIB));
  assert_int_equal(statistics(CUPR_MEMORY_PINNED).driver_allocations, grown);
  cupr_free(stream, target);
}

TEST(release_waits_for_other_libraries_work) {
  cupr_stream *const foreign = new_stream();
  void *const block = device_block(stream, BYTES);
  stall(foreign);
  raw_fill(foreign, block, 1, BYTES);
  OK(cupr_release(block));
  assert_ptr_equal(device_block(stream, BYTES), block);
  fill_bytes(stream, block, 2, BYTES);
  OK(cupr_stream_sync(stream));
  expect_after_all_work(block, 2, BYTES);
  cupr_free(stream, block);
}

TEST(trim_waits_for_the_work_on_what_it_gives_back) {
  void *const block = device_block(stream, 64 * MIB);
  stall(stream);
  fill_bytes(stream, block, 1, 64 * MIB);
  cupr_free(stream, block);
  OK(cupr_memory_trim(gpu));
  assert_int_equal(statistics(CUPR_MEMORY_DEVICE).held_bytes, 0);
}

TEST(a_block_a_stream_a_module_and_an_event_are_released_in_any_order) {
  NOT_SANITIZED("destroying a stream waits for it");
  static const char source[] =
      "__global__ void count(unsigned *scratch, unsigned *total) { *scratch = 1; *total += *scratch; }";
  unsigned *const total = pinned_block(stream, sizeof *total);
  *total = 0;
  for (unsigned order = 0; order < 24; order += sim ? 5 : 1) {
    cupr_stream *own;
    cupr_module *module;
    cupr_kernel *count;
    cupr_event *event;
    const unsigned before = *total;
    OK(cupr_stream_create(gpu, nullptr, &own));
    OK(cupr_module_compile(gpu, source, nullptr, &module));
    OK(cupr_module_kernel(module, "count", &count));
    OK(cupr_event_create(gpu, nullptr, &event));
    void *const scratch = device_block(own, MIB);
    gate *const held = gate_close(own);
    OK(CUPR_LAUNCH(own, count, CUPR_GRID(1, 1), scratch, total));
    OK(cupr_event_record(event, own));
    for (unsigned left = 4, things[] = {0, 1, 2, 3}, code = order; left; code /= left--) {
      const unsigned thing = things[code % left];
      things[code % left] = things[left - 1];
      if (thing == 0) cupr_stream_destroy(own);
      if (thing == 1) cupr_module_destroy(module);
      if (thing == 2) cupr_event_destroy(event);
      if (thing == 3) OK(cupr_free(stream, scratch));
      OK(cupr_stream_sync(stream));
    }
    gate_open(held);
    OK(cupr_memory_trim(gpu));
    assert_int_equal(*total, before + 1);
  }
  cupr_free(stream, total);
}

TEST(other_codes_work_holds_a_block_after_the_wrapper_that_allocated_it_is_gone) {
  cupr_stream *const owner = new_stream(), *wrapper;
  OK(cupr_stream_borrow(gpu, cupr_stream_handle(owner), &wrapper));
  void *const block = device_block(wrapper, BYTES);
  gate *const held = gate_close(owner);
  raw_fill(owner, block, 1, BYTES);
  cupr_stream_destroy(wrapper);
  cupr_free(stream, block);
  expect_safe_reuse(held, stream, new_stream());
}

TEST(when_pinned_memory_is_short_the_host_waits_for_a_busy_block_and_keeps_the_rest_of_the_cache) {
  NEEDS_SIMULATOR();
  void *const block = pinned_block(stream, 4 * MIB);
  cupr_free(stream, device_block(stream, MIB));
  stall(stream);
  fill_bytes(stream, block, 1, 4 * MIB);
  cupr_free(stream, block);
  sim->fail_calls("cuMemHostAlloc", 1, UINT64_MAX, CUDA_ERROR_OUT_OF_MEMORY);
  sim->fail_calls("cuMemHostRegister_v2", 1, UINT64_MAX, CUDA_ERROR_OUT_OF_MEMORY);
  assert_ptr_equal(memset(pinned_block(stream, 4 * MIB), 2, 4 * MIB), block);
  expect_after_all_work(block, 2, 4 * MIB);
  assert_int_not_equal(statistics(CUPR_MEMORY_DEVICE).held_bytes, 0);
  cupr_free(stream, block);
}

RUN_TESTS(CASE(a_stream_gets_its_own_busy_block_back_and_others_do_not),
          CASE(every_sort_of_use_on_another_stream_holds_the_block),
          CASE(a_reused_block_makes_its_first_use_on_another_stream_wait),
          CASE(an_event_that_already_orders_the_streams_adds_no_second_wait),
          CASE(freeing_and_allocating_count_as_uses_of_other_codes_work),
          CASE(a_new_stream_inherits_nothing_from_a_destroyed_one_with_its_handle),
          CASE(a_destroyed_streams_memory_comes_back_without_a_device_sync),
          CASE(each_threads_per_thread_stream_is_a_stream_of_its_own),
          CASE(when_memory_is_short_a_stream_waits_for_anothers_blocks_and_the_host_does_not),
          CASE(a_backlog_of_freed_memory_is_reused_before_the_cache_grows_without_end),
          CASE(pinned_memory_is_handed_out_again_only_when_its_work_is_done),
          CASE(release_waits_for_other_libraries_work), CASE(trim_waits_for_the_work_on_what_it_gives_back),
          CASE(a_block_a_stream_a_module_and_an_event_are_released_in_any_order),
          CASE(other_codes_work_holds_a_block_after_the_wrapper_that_allocated_it_is_gone),
          CASE(when_pinned_memory_is_short_the_host_waits_for_a_busy_block_and_keeps_the_rest_of_the_cache))
