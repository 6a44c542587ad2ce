/* Each scenario, with its nth driver call, allocation or thread failing, for every n. It must give an error or the
 * right result, leak nothing, and work the next time. The linker sends the library's allocations through this file. */
#include "scenarios/scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr size_t STAGED_BYTES = 600 * KIB + 1; /* enough for workers and several chunks */

typedef enum victim { DRIVER_CALL, ALLOCATION, THREAD } victim;

static struct trial {
  victim victim;
  bool for_good; /* every later one fails too */
  int code;
  const scenario *scenario;
  uint64_t nth;
} trial;

static thread_local uint64_t countdown; /* 0 if nothing is to fail */
static bool struck;

static bool fails(victim which) {
  if (!countdown || which != trial.victim || --countdown) return false;
  countdown = trial.for_good;
  errno = ENOMEM;
  return struck = true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define WRAP(which, type, name, failure, parameters, arguments)                                                        \
  type __real_##name parameters;                                                                                       \
  type __wrap_##name parameters;                                                                                       \
  type __wrap_##name parameters { return fails(which) ? failure : __real_##name arguments; }
WRAP(ALLOCATION, void *, malloc, nullptr, (size_t bytes), (bytes))
WRAP(ALLOCATION, void *, calloc, nullptr, (size_t count, size_t bytes), (count, bytes))
WRAP(ALLOCATION, void *, realloc, nullptr, (void *old, size_t bytes), (old, bytes))
WRAP(ALLOCATION, void *, aligned_alloc, nullptr, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP(ALLOCATION, char *, strdup, nullptr, (const char *text), (text))
WRAP(ALLOCATION, void *, mmap, MAP_FAILED, (void *at, size_t bytes, int access, int flags, int file, off_t offset),
     (at, bytes, access, flags, file, offset))
WRAP(THREAD, int, pthread_create, EAGAIN,
     (pthread_t * thread, const pthread_attr_t *options, void *(*function)(void *), void *data),
     (thread, options, function, data))
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)

static void arm(void) {
  struck = false;
  if (trial.victim == DRIVER_CALL)
    sim->fail_calls(nullptr, trial.nth, trial.for_good ? UINT64_MAX : 1, trial.code);
  else
    countdown = trial.nth;
}

/* Returns what failed, or NULL if the scenario ended first. A pop that failed has left a context behind. */
static const char *disarm(void) {
  const char *const failed = struck ? trial.victim == THREAD ? "pthread_create" : "malloc" : sim->last_failed();
  countdown = 0;
  sim->fail_calls(nullptr, 1, 0, 0);
  while (failed && !RAW(cuCtxPopCurrent_v2)(nullptr)) continue;
  if (!cupr_driver_symbol("cuThreadExchangeStreamCaptureMode", &(cupr_function){}))
    RAW(cuThreadExchangeStreamCaptureMode)(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_GLOBAL});
  return failed;
}

static bool starts_with_any(const char *name, const char *starts) {
  for (size_t length; starts && (length = strcspn(starts, " ")); starts += length, starts += *starts == ' ')
    if (strncmp(name, starts, length) == 0) return true;
  return false;
}

/* A thing stays in the driver if the call that gives it back fails, or one that makes its context current. */
static bool may_leak(const char *failed) {
  return trial.victim == DRIVER_CALL &&
         (trial.for_good || strstr(failed, "Destroy") || strstr(failed, "Free") ||
          starts_with_any(failed, "cuCtxGetCurrent cuCtxPush cuMemUnmap cuMemRelease cuMemHostUnregister "
                                  "cuModuleUnload cuStreamEndCapture"));
}

DRIVER_MAY_KEEP_OBJECTS /* the census checks them */

    static cupr_sim_census
    settled_census(void) {
  cupr_sim_census census;
  for (int ordinal = 1; ordinal >= 0; ordinal--) {
    cupr_device *device;
    OK(cupr_device_get(ordinal, &device));
    OK(cupr_device_sync(device));
    OK(cupr_memory_trim(device));
  }
  sim->census(&census);
  return census;
}

static size_t live_blocks(void) {
  size_t count;
  OK(cupr_memory_list(gpu, nullptr, 0, &count));
  return count;
}

static const char *failed_entry;

static void describe_trial(int) {
  dprintf(STDERR_FILENO, "\nin %s, with failure %d (%s)%s\n", trial.scenario->name, (int)trial.nth, // NOLINT: it dies
          failed_entry         ? failed_entry
          : sim->last_failed() ? sim->last_failed()
                               : "not a driver call",
          trial.for_good ? " and all later ones" : "");
}

/* Returns what failed. */
static const char *attempt(stage *on) {
  failed_entry = nullptr;
  mark_message();
  arm();
  const cupr_status status = stage_run(on, trial.scenario);
  const bool explained = !message_is_marked();
  if (!status && explained) fail_msg("it succeeded, but replaced the message: %s", cupr_error_message());
  if (!trial.for_good) stage_clear(on);
  failed_entry = disarm();
  stage_clear(on);
  const bool must_succeed = !failed_entry || trial.victim == THREAD ||
                            (!trial.for_good && starts_with_any(failed_entry, trial.scenario->dispensable));
  if (status && (must_succeed || !explained)) fail_msg("it failed: %s", cupr_error_message());
  return failed_entry;
}

static void expect_no_more_than(const cupr_sim_census *before, const cupr_sim_census *after) {
#define NO_MORE(field)                                                                                                 \
  if (after->field > before->field) fail_msg(#field " grew from %zu to %zu", before->field, after->field)
  NO_MORE(device_bytes);
  NO_MORE(pinned_bytes);
  NO_MORE(streams);
  NO_MORE(events);
  NO_MORE(modules);
  NO_MORE(graphs);
  NO_MORE(executables);
  NO_MORE(arrays);
  NO_MORE(textures);
  NO_MORE(pools);
}

/* A timeline keeps up to 32 events for good, which must not pass for a leak. Each round gives each timeline one. */
static void fill_timelines(void) {
  cupr_stream *streams[8];
  void *const block = device_block(stream, 1);
  for (int round = 0; round < 32; round++) {
    for (size_t i = 0; i < COUNT_OF(streams); i++) OK(cupr_stream_create(gpu, nullptr, &streams[i]));
    for (size_t i = 0; i < COUNT_OF(streams); i++) fill_bytes(streams[i], block, 0, 1), cupr_stream_destroy(streams[i]);
    OK(cupr_device_sync(gpu));
  }
  expect_bytes(stream, block, 0, 1); /* and the same goes for the small ring */
  OK(cupr_release(block));
}

static void sweep(void) {
  signal(SIGABRT, describe_trial);
  scenarios_start();
  if (!scenario_can_run(trial.scenario)) return;
  fill_timelines();
  stage *const on = stage_new(1, STAGED_BYTES);
  stage_play(on, trial.scenario);
  const size_t blocks = live_blocks();
  cupr_sim_census before = settled_census();
  for (trial.nth = 1; attempt(on); trial.nth++) {
    const cupr_sim_census after = settled_census();
    assert_int_equal(live_blocks(), blocks);
    if (!may_leak(failed_entry)) expect_no_more_than(&before, &after);
    if (!trial.scenario->compiles) stage_play(on, trial.scenario); /* the next attempt gets further anyway */
    before = settled_census();
  }
  assert_true(trial.nth > 1);
  stage_free(on);
}

static const char *version = "CUPRUM_SIM_CUDA";

static void sweep_all(victim which, bool for_good, int code) {
  NEEDS_SIMULATED_CHILDREN();
  trial = (struct trial){which, for_good, code, nullptr, 0};
  for (size_t i = 0; (trial.scenario = scenario_at(i)); i++)
    in_new_process(sweep, ENVIRONMENT(version, "CUPRUM_MAX_CUDA"));
}

TEST(any_one_driver_call_may_fail) { sweep_all(DRIVER_CALL, false, CUDA_ERROR_UNKNOWN); }
TEST(any_one_driver_call_may_run_out_of_memory) { sweep_all(DRIVER_CALL, false, CUDA_ERROR_OUT_OF_MEMORY); }
TEST(all_driver_calls_may_fail_from_any_point_on) { sweep_all(DRIVER_CALL, true, CUDA_ERROR_UNKNOWN); }
TEST(any_one_allocation_may_fail) { sweep_all(ALLOCATION, false, 0); }
TEST(all_allocations_may_fail_from_any_point_on) { sweep_all(ALLOCATION, true, 0); }

TEST(any_one_call_of_the_oldest_driver_may_fail) {
  version = "CUPRUM_SIM_CUDA=9.0";
  sweep_all(DRIVER_CALL, false, CUDA_ERROR_UNKNOWN);
}

static bool *reached; /* shared with the child */

/* Contexts, rings, workers and the built-in kernels are made once, so each n takes a process. */
static void first_use(void) {
  signal(SIGABRT, describe_trial);
  scenarios_start();
  stage *const on = stage_new(1, STAGED_BYTES);
  *reached = attempt(on);
  stage_play(on, trial.scenario);
  stage_free(on);
}

static void first_call(void) {
  const cupr_sim_controls *(*get)(void);
  *(void **)&get = dlsym(dlopen(built_path("../lib/libcuprum-sim.so"), RTLD_NOW), "cupr_sim_get_controls");
  sim = get();
  arm();
  cupr_status status = cupr_device_get(0, &gpu);
  if (!status) status = cupr_stream_create(gpu, nullptr, &stream);
  *reached = struck || sim->last_failed();
  countdown = 0;
  sim->fail_calls(nullptr, 1, 0, 0);
  assert_true(!status || *reached);
  OK(cupr_device_get(0, &gpu));
  if (status) OK(cupr_stream_create(gpu, nullptr, &stream));
  void *const block = device_block(stream, 1);
  fill_bytes(stream, block, 7, 1);
  expect_bytes(stream, block, 7, 1);
}

static void sweep_in_new_processes(void (*function)(void), const char *name) {
  for (victim which = DRIVER_CALL; which <= THREAD; which++) {
    trial = (struct trial){which, which == THREAD, CUDA_ERROR_OUT_OF_MEMORY, scenario_at(0), 0};
    for (size_t i = 0; name && strcmp(trial.scenario->name, name) != 0; i++) trial.scenario = scenario_at(i);
    do {
      trial.nth++;
      in_new_process(function, ENVIRONMENT("CUPRUM_SIM_CUDA", "CUPRUM_MAX_CUDA"));
    } while (*reached);
    assert_true(trial.nth > 1 || which == THREAD);
  }
}

TEST(anything_can_fail_in_a_first_use) {
  NEEDS_SIMULATED_CHILDREN();
  reached = mmap(nullptr, sizeof *reached, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sweep_in_new_processes(first_call, nullptr);
  sweep_in_new_processes(first_use, "staged_copies");
  sweep_in_new_processes(first_use, "batches");
  sweep_in_new_processes(first_use, "between_gpus");
}

#undef CASE
#define CASE(name) cmocka_unit_test(name)
RUN_TESTS(CASE(any_one_driver_call_may_fail), CASE(any_one_driver_call_may_run_out_of_memory),
          CASE(all_driver_calls_may_fail_from_any_point_on), CASE(any_one_allocation_may_fail),
          CASE(all_allocations_may_fail_from_any_point_on), CASE(any_one_call_of_the_oldest_driver_may_fail),
          CASE(anything_can_fail_in_a_first_use))
