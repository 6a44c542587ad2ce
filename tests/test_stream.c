/* Streams, events and host calls. */
#include "support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static bool is_done(cupr_stream *on) {
  bool done;
  OK(cupr_stream_done(on, &done));
  return done;
}

TEST(a_query_never_waits_and_polling_makes_progress) {
  assert_true(is_done(stream));
  gate *const held = gate_close(stream);
  assert_false(is_done(stream));
  gate_open(held);
  while (!is_done(stream)) continue;
}

TEST(priorities_are_clamped_and_higher_runs_first) {
  static const int asked[] = {-3, 0, 1, 1000};
  int least, greatest;
  OK(cupr_device_push(gpu));
  assert_int_equal(RAW(cuCtxGetStreamPriorityRange)(&least, &greatest), 0);
  const int wanted[] = {0, 0, 1, least - greatest};
  for (size_t i = 0; i < COUNT_OF(asked); i++) {
    cupr_stream *made, *borrowed;
    int raw;
    OK(cupr_stream_create(gpu, &(cupr_stream_options){.priority = asked[i]}, &made));
    OK(cupr_stream_borrow(gpu, cupr_stream_handle(made), &borrowed));
    assert_int_equal(cupr_stream_priority(made), wanted[i]);
    assert_int_equal(cupr_stream_priority(borrowed), wanted[i]);
    assert_int_equal(RAW(cuStreamGetPriority)(cupr_stream_handle(made), &raw), 0);
    assert_int_equal(raw, least - wanted[i]);
    assert_ptr_equal(cupr_stream_device(made), gpu);
    cupr_stream_destroy(borrowed);
    cupr_stream_destroy(made);
  }
  OK(cupr_device_pop(gpu));
}

TEST(a_wait_orders_one_stream_after_another) {
  cupr_stream *const other = new_stream();
  cupr_event *const event = new_event(false);
  void *const block = device_block(stream, KIB);
  bool done;
  OK(cupr_stream_wait(other, event)); /* never recorded: holds nothing */
  OK(cupr_event_done(event, &done));
  assert_true(done);
  stall(stream);
  fill_bytes(stream, block, 1, KIB);
  OK(cupr_event_record(event, stream));
  OK(cupr_stream_wait(other, event));
  cupr_event_destroy(event);
  expect_bytes(other, block, 1, KIB);
  cupr_free(other, block);
}

TEST(an_event_stands_for_the_work_before_it_and_no_more) {
  cupr_event *const before = new_event(false), *const after = new_event(false);
  bool done;
  OK(cupr_event_record(before, stream));
  gate *const held = gate_close(stream);
  OK(cupr_event_record(after, stream));
  OK(cupr_event_sync(before));
  OK(cupr_event_done(after, &done));
  assert_false(done);
  assert_false(is_done(stream));
  gate_open(held);
  OK(cupr_event_sync(after));
  assert_true(is_done(stream));
  cupr_event_destroy(before);
  cupr_event_destroy(after);
}

TEST(elapsed_time_waits_for_its_events_and_says_why_it_has_none) {
  cupr_event *const start = new_event(true), *const end = new_event(true), *const untimed = new_event(false);
  double seconds;
  OK(cupr_event_record(start, stream));
  REFUSED("end event has no time: it was never recorded", cupr_event_elapsed(start, end, &seconds));
  REFUSED(".timing = true", cupr_event_elapsed(untimed, end, &seconds));
  stall(stream);
  OK(cupr_event_record(end, stream));
  OK(cupr_event_elapsed(start, end, &seconds));
  assert_true(seconds > 0.02 && seconds < 20);
  cupr_event_destroy(start);
  cupr_event_destroy(end);
  cupr_event_destroy(untimed);
}

static void double_it(void *value) { *(unsigned *)value *= 2; }

TEST(a_host_call_runs_in_stream_order) {
  unsigned *const value = pinned_block(stream, sizeof *value);
  *value = 1;
  for (int i = 0; i < 3; i++) {
    OK(CUPR_LAUNCH(stream, kernel("add"), CUPR_THREADS(1), value, 1, 1));
    OK(cupr_stream_call(stream, double_it, value));
  }
  OK(cupr_stream_sync(stream));
  assert_int_equal(*value, 22);
  REFUSED("`function` is NULL", cupr_stream_call(stream, nullptr, nullptr));
  cupr_free(stream, value);
}

static void raise_flag(void *flag) { *(atomic_bool *)flag = true; }

TEST(work_still_runs_after_its_stream_is_destroyed_and_while_the_program_makes_no_call) {
  NOT_SANITIZED("destroying a stream waits for it");
  static atomic_bool flag;
  cupr_stream *doomed;
  OK(cupr_stream_create(gpu, nullptr, &doomed));
  gate *const held = gate_close(doomed);
  OK(cupr_stream_call(doomed, raise_flag, &flag));
  cupr_stream_destroy(doomed);
  cupr_stream_destroy(nullptr);
  cupr_event_destroy(nullptr);
  gate_open(held);
  for (int waits = 0; !flag && waits < 10000; waits++) usleep(1000);
  assert_true(flag);
}

TEST(only_a_blocking_stream_is_ordered_with_the_legacy_stream) {
  cupr_stream *legacy, *blocking;
  OK(cupr_stream_borrow(gpu, nullptr, &legacy));
  OK(cupr_stream_create(gpu, &(cupr_stream_options){.blocking = true}, &blocking));
  void *const block = device_block(stream, KIB);
  gate *const held = gate_close(legacy);
  fill_bytes(legacy, block, 2, KIB);
  fill_bytes(stream, block, 1, KIB);
  expect_bytes(stream, block, 1, KIB);
  stall(legacy);
  fill_bytes(legacy, block, 3, KIB);
  gate_open(held);
  expect_bytes(blocking, block, 3, KIB);
  cupr_free(blocking, block);
  cupr_stream_destroy(blocking);
  cupr_stream_destroy(legacy);
}

TEST(a_sync_covers_other_codes_work_on_the_handle) {
  unsigned char *const byte = pinned_block(stream, 1);
  cupr_stream *const other = new_stream();
  cupr_event *const event = new_event(false), *borrowed;
  *byte = 0;
  stall(other);
  OK(cupr_event_record(event, other));
  OK(cupr_event_borrow(gpu, cupr_event_handle(event), &borrowed));
  OK(cupr_device_push(gpu));
  assert_int_equal(RAW(cuStreamWaitEvent)(cupr_stream_handle(stream), cupr_event_handle(borrowed), 0), 0);
  assert_int_equal(RAW(cuMemsetD8Async)((uintptr_t)byte, 5, 1, cupr_stream_handle(stream)), 0);
  OK(cupr_device_pop(gpu));
  OK(cupr_stream_sync(stream));
  assert_int_equal(*byte, 5);
  cupr_event_destroy(borrowed);
  OK(cupr_event_sync(event)); /* destroying the wrapper left it alone */
  cupr_event_destroy(event);
  cupr_free(stream, byte);
}

static void *sync_it(void *other) { return (void *)(uintptr_t)cupr_stream_sync(other); }

TEST(a_per_thread_stream_is_refused_on_another_thread) {
  cupr_stream *own;
  pthread_t thread;
  void *status;
  OK(cupr_stream_borrow(gpu, CU_STREAM_PER_THREAD, &own));
  OK(cupr_stream_sync(own));
  assert_int_equal(pthread_create(&thread, nullptr, sync_it, own), 0);
  pthread_join(thread, &status);
  assert_int_equal((uintptr_t)status, CUPR_ERR_ARGUMENT);
  cupr_stream_destroy(own);
}

TEST(objects_of_two_gpus_mix_only_where_cuda_lets_them) {
  cupr_device *const other = second_gpu();
  cupr_stream *far, *borrowed;
  cupr_event *const event = new_event(false);
  OK(cupr_stream_create(other, nullptr, &far));
  REFUSED("event of GPU 0 on a stream of GPU 1", cupr_event_record(event, far));
  REFUSED("loaded on GPU 0", CUPR_LAUNCH(far, kernel("nothing"), CUPR_THREADS(1)));
  if (cuda_version() >= 9020) REFUSED("another GPU", cupr_stream_borrow(gpu, cupr_stream_handle(far), &borrowed));
  gate *const held = gate_close(stream);
  OK(cupr_event_record(event, stream));
  OK(cupr_stream_wait(far, event));
  assert_false(is_done(far));
  gate_open(held);
  OK(cupr_stream_sync(far));
  cupr_event_destroy(event);
  cupr_stream_destroy(far);
}

TEST(streams_and_events_leave_nothing_behind) {
  NEEDS_SIMULATOR();
  cupr_sim_census before, after;
  sim->census(&before);
  for (int i = 0; i < 300; i++) {
    cupr_stream *made;
    cupr_event *const event = new_event(true);
    OK(cupr_stream_create(gpu, nullptr, &made));
    OK(cupr_event_record(event, made));
    cupr_stream_destroy(made);
    OK(cupr_event_sync(event));
    cupr_event_destroy(event);
  }
  sim->census(&after);
  assert_int_equal(after.streams, before.streams);
  assert_true(after.events < before.events + 100); /* fences are kept for later streams */
}

RUN_TESTS(CASE(a_query_never_waits_and_polling_makes_progress), CASE(priorities_are_clamped_and_higher_runs_first),
          CASE(a_wait_orders_one_stream_after_another), CASE(an_event_stands_for_the_work_before_it_and_no_more),
          CASE(elapsed_time_waits_for_its_events_and_says_why_it_has_none), CASE(a_host_call_runs_in_stream_order),
          CASE(work_still_runs_after_its_stream_is_destroyed_and_while_the_program_makes_no_call),
          CASE(only_a_blocking_stream_is_ordered_with_the_legacy_stream),
          CASE(a_sync_covers_other_codes_work_on_the_handle), CASE(a_per_thread_stream_is_refused_on_another_thread),
          CASE(objects_of_two_gpus_mix_only_where_cuda_lets_them), CASE(streams_and_events_leave_nothing_behind))
