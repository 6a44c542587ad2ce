/* The staging ring is invisible: it gives the bytes and the order of the plain path. */
#include "support.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

static const size_t sizes[] = {100, 200 * KIB, 3 * MIB, 40 * MIB};

TEST(the_first_uploads_of_a_few_megabytes_do_not_wait_for_their_stream) {
  SKIP_UNLESS(!getenv("CUPRUM_COPY_THREADS"), "needs staging");
  const size_t bytes = 3 * MIB / 2;
  unsigned char *const source = random_bytes(3 * bytes, 1), *const block = device_block(stream, 3 * bytes);
  OK(cupr_copy(stream, block, source, bytes)); /* pinning may wait for the GPU */
  gate *const held = gate_close(stream);
  for (size_t at = bytes; at < 3 * bytes; at += bytes) OK(cupr_copy(stream, block + at, source + at, bytes));
  gate_open(held);
  expect_contents(stream, block, source, 3 * bytes);
  OK(cupr_free(stream, block));
  free(source);
}

TEST(a_source_may_be_overwritten_on_return_and_a_destination_holds_the_result) {
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    unsigned char *const source = random_bytes(sizes[i], i), *const wanted = random_bytes(sizes[i], i),
                         *const block = device_block(stream, sizes[i]);
    stall(stream);
    OK(cupr_copy(stream, block, source, sizes[i]));
    memset(source, 0, sizes[i]);
    stall(stream);
    usleep(1000); /* a medium copy that comes alone is left to the driver */
    expect_contents(stream, block, wanted, sizes[i]);
    free(source);
    free(wanted);
    cupr_free(stream, block);
  }
}

TEST(uploads_that_lap_the_ring_do_not_overwrite_each_other) {
  static const size_t parts[] = {200 * KIB, 3 * MIB};
  for (size_t i = 0; i < COUNT_OF(parts); i++) {
    const size_t whole = 24 * parts[i];
    unsigned char *const source = random_bytes(whole, i), *const block = device_block(stream, whole);
    stall(stream);
    for (size_t at = 0; at < whole; at += parts[i]) OK(cupr_copy(stream, block + at, source + at, parts[i]));
    expect_contents(stream, block, source, whole);
    free(source);
    cupr_free(stream, block);
  }
}

TEST(a_copy_never_waits_for_another_streams_slots) {
  enum { STREAMS = 9, BYTES = 400 << 10 }; /* more streams than rings */
  const size_t lap = 40 * MIB;
  unsigned char *const source = random_bytes(lap, 1), *const long_block = device_block(stream, lap), *blocks[STREAMS];
  cupr_stream *const free_running = new_stream();
  gate *const held = gate_close(stream);
  cupr_event *opened;
  OK(cupr_event_create(gpu, nullptr, &opened));
  OK(cupr_event_record(opened, stream));
  /* A GPU has few hardware queues, and streams that share one hold each other up. */
  const size_t count = sim ? STREAMS : 2;
  for (size_t i = 0; i < count; i++) {
    cupr_stream *const own = new_stream();
    OK(cupr_stream_wait(own, opened));
    OK(cupr_copy(own, blocks[i] = device_block(own, BYTES), source + 1 + i, BYTES));
    if (i > 0 && i < count - 1) continue;
    OK(cupr_copy(free_running, long_block, source, lap));
    expect_contents(free_running, long_block, source, lap);
  }
  gate_open(held);
  OK(cupr_device_sync(gpu));
  for (size_t i = 0; i < count; i++) {
    expect_contents(stream, blocks[i], source + 1 + i, BYTES);
    cupr_free(stream, blocks[i]);
  }
  free(source);
  cupr_free(stream, long_block);
  cupr_event_destroy(opened);
}

typedef struct span {
  unsigned char *start;
  size_t bytes;
} span;

static void write_twos(void *target) {
  usleep(20000);
  memset(((span *)target)->start, 2, ((span *)target)->bytes);
}

TEST(an_upload_reads_its_source_only_after_a_host_call_ahead_of_it) {
  enum { WAYS = 6 };
  cupr_stream *legacy, *blocking, *wrapper, *const other = new_stream(), *const wrapped = new_stream();
  cupr_event *const event = new_event(false), *const lent = new_event(false), *borrowed;
  OK(cupr_stream_borrow(gpu, nullptr, &legacy));
  OK(cupr_stream_borrow(gpu, cupr_stream_handle(wrapped), &wrapper));
  OK(cupr_stream_create(gpu, &(cupr_stream_options){.blocking = true}, &blocking));
  OK(cupr_event_borrow(gpu, cupr_event_handle(lent), &borrowed));
  cupr_stream *const callers[WAYS] = {other, other, stream, legacy, wrapper, wrapped}, *const copiers[WAYS] = {
                                                                                           stream,   stream,  stream,
                                                                                           blocking, wrapped, wrapper};
  for (size_t i = 0; i < (size_t)3 * WAYS; i++) {
    const size_t way = i / 3;
    span source = {calloc(1, sizes[i % 3]), sizes[i % 3]};
    void *const block = device_block(copiers[way], source.bytes);
    OK(cupr_stream_call(callers[way], write_twos, &source));
    if (way < 2) OK(cupr_event_record(way ? lent : event, other));
    if (way < 2) OK(cupr_stream_wait(stream, way ? borrowed : event));
    OK(cupr_copy(copiers[way], block, source.start, source.bytes));
    expect_bytes(copiers[way], block, 2, source.bytes);
    free(source.start);
    cupr_free(copiers[way], block);
  }
  cupr_event_destroy(event);
  cupr_event_destroy(borrowed);
  cupr_event_destroy(lent);
  cupr_stream_destroy(blocking);
  cupr_stream_destroy(wrapper);
  cupr_stream_destroy(legacy);
}

TEST(work_on_the_cpu_keeps_its_place_in_the_stream) {
  unsigned char host[64] = {}, *const pinned = memset(pinned_block(stream, sizeof host), 0, sizeof host);
  stall(stream);
  fill_bytes(stream, pinned, 1, sizeof host);
  OK(cupr_copy(stream, host, pinned, sizeof host));
  assert_int_equal(host[63], 1);
  OK(cupr_stream_call(stream, write_twos, &(span){host, sizeof host}));
  fill_bytes(stream, host, 3, sizeof host);
  OK(cupr_stream_sync(stream));
  assert_int_equal(host[63], 3);
  cupr_free(stream, pinned);
}

TEST(a_copy_is_right_when_no_fence_can_be_recorded) {
  NEEDS_SIMULATOR();
  unsigned char *const source = random_bytes(40 * MIB, 1), *const block = device_block(stream, 40 * MIB);
  sim->fail_calls("cuEventRecord", 1, UINT64_MAX, CUDA_ERROR_UNKNOWN);
  OK(cupr_copy(stream, block, source, 40 * MIB));
  expect_contents(stream, block, source, 40 * MIB);
  free(source);
  cupr_free(stream, block);
}

TEST(a_failure_half_way_leaves_the_users_memory_alone_and_the_ring_usable) {
  NEEDS_SIMULATOR();
  SKIP_UNLESS(!getenv("CUPRUM_COPY_THREADS"), "needs staging");
  unsigned char *const source = random_bytes(40 * MIB, 1), *const block = device_block(stream, 40 * MIB);
  for (int down = 0; down < 2; down++) {
    unsigned char *const doomed = calloc(40, MIB);
    sim->fail_calls(down ? "cuMemcpyDtoHAsync_v2" : "cuMemcpyHtoDAsync_v2", down ? 9 : 2, 1, CUDA_ERROR_UNKNOWN);
    FAILS(CUPR_ERR_DRIVER, "cannot copy", cupr_copy(stream, down ? doomed : block, down ? block : doomed, 40 * MIB));
    free(doomed);
    OK(cupr_copy(stream, block, source, 40 * MIB));
    expect_contents(stream, block, source, 40 * MIB);
  }
  free(source);
  cupr_free(stream, block);
}

static void *round_trips(void *number) {
  uint64_t seed = (uintptr_t)number;
  cupr_stream *own;
  bool right = cupr_stream_create(gpu, nullptr, &own) == CUPR_OK;
  for (int i = 0; i < 10 && right; i++) {
    const size_t bytes = 1 + next_random(&seed) % (MIB >> next_random(&seed) % 6 << 2);
    unsigned char *const source = random_bytes(bytes, seed), *const back = malloc(bytes), *block;
    cupr_stream *const on = i % 3 ? own : stream;
    right = !CUPR_ALLOC(on, bytes, &block) && !cupr_copy(on, block, source, bytes) &&
            !cupr_copy(on, back, block, bytes) && !cupr_free(on, block) && memcmp(source, back, bytes) == 0;
    free(source);
    free(back);
  }
  cupr_stream_destroy(own);
  return right ? nullptr : own;
}

TEST(many_threads_copy_at_once) {
  pthread_t threads[12];
  for (uintptr_t i = 0; i < COUNT_OF(threads); i++)
    assert_int_equal(pthread_create(&threads[i], nullptr, round_trips, (void *)i), 0);
  for (size_t i = 0; i < COUNT_OF(threads); i++) {
    void *failed;
    pthread_join(threads[i], &failed);
    assert_null(failed);
  }
}

TEST(an_idle_program_burns_no_cpu) {
  assert_null(round_trips(nullptr));
  usleep(100000);
  const clock_t before = clock();
  usleep(300000);
  assert_true(clock() - before < CLOCKS_PER_SEC / 20);
}

RUN_TESTS(CASE(the_first_uploads_of_a_few_megabytes_do_not_wait_for_their_stream),
          CASE(a_source_may_be_overwritten_on_return_and_a_destination_holds_the_result),
          CASE(uploads_that_lap_the_ring_do_not_overwrite_each_other),
          CASE(a_copy_never_waits_for_another_streams_slots),
          CASE(an_upload_reads_its_source_only_after_a_host_call_ahead_of_it),
          CASE(work_on_the_cpu_keeps_its_place_in_the_stream), CASE(a_copy_is_right_when_no_fence_can_be_recorded),
          CASE(a_failure_half_way_leaves_the_users_memory_alone_and_the_ring_usable), CASE(many_threads_copy_at_once),
          CASE(an_idle_program_burns_no_cpu))
