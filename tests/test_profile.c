/* Ranges, names, and starting and stopping a profiler. */
#include "support.h"

#include <dlfcn.h>

/* This is the process's first use of NVTX, which is when it looks for a tool. */
TEST(a_profiler_sees_ranges_marks_and_names) {
  SKIP_UNLESS(cupr_has_nvtx(), "needs NVTX's header at build time");
  NOT_SANITIZED("which is NVTX's tool itself");
  const char *const tool = built_path("../lib/libfake_profiler.so");
  assert_false(setenv("NVTX_INJECTION64_PATH", tool, 1));
  cupr_event *const event = new_event(false);
  cupr_range_push("outer", 0x12ab34);
  const uint64_t range = cupr_range_start(nullptr, 0);
  cupr_mark("100% %s", 1);
  cupr_range_pop();
  cupr_range_end(range);
  cupr_device_set_name(gpu, "first");
  cupr_stream_set_name(stream, "uploads");
  cupr_event_set_name(event, nullptr);
  cupr_stream_set_name(nullptr, "nothing");
  char wanted[256];
  snprintf(wanted, sizeof wanted,
           "push 'outer' ff12ab34\nstart '' 0\nmark '100%% %%s' ff000001\npop\nend 42\ndevice 0 'first'\n%p "
           "'uploads'\n%p ''\n",
           (void *)cupr_stream_handle(stream), (void *)cupr_event_handle(event));
  void *const loaded = dlopen(tool, RTLD_NOW | RTLD_NOLOAD);
  assert_non_null(loaded);
  assert_string_equal(dlsym(loaded, "profiler_log"), wanted);
  cupr_event_destroy(event);
}

TEST(a_named_stream_still_replays) {
  NEEDS_CUDA(10020);
  unsigned *const counter = new_counter();
  cupr_replay *replay;
  cupr_replay_stats stats;
  cupr_stream_set_name(stream, "loop");
  OK(cupr_replay_create(stream, nullptr, &replay));
  for (int pass = 0; pass < 3; pass++) {
    OK(cupr_replay_begin(replay));
    count_up(stream, counter, 1);
    OK(cupr_replay_end(replay));
  }
  OK(cupr_replay_statistics(replay, &stats));
  cupr_replay_destroy(replay);
  assert_null(stats.why_not);
  expect_count(counter, 3);
}

TEST(start_and_stop_reach_the_driver) {
  OK(cupr_profiler_start(gpu));
  assert_true(!sim || (sim->calls("cuProfilerStart") == 1 && !sim->calls("cuProfilerStop")));
  OK(cupr_profiler_stop(gpu));
  assert_true(!sim || sim->calls("cuProfilerStop") == 1);
  REFUSED("`device` is NULL", cupr_profiler_start(nullptr));
}

RUN_TESTS(CASE(a_profiler_sees_ranges_marks_and_names), CASE(a_named_stream_still_replays),
          CASE(start_and_stop_reach_the_driver))
