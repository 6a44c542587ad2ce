/* The three states in which nothing can go on: after a fault, in a forked child, and during exit. */
#include "scenarios/scenario.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

/* One of everything, made while all is well. What the driver can't make is NULL, and its calls are left out. */
static struct {
  void *block, *managed, *shared, *growable;
  cupr_event *event;
  cupr_module *module;
  cupr_graph *graph;
  cupr_node node;
  cupr_replay *replay;
  cupr_array *array;
  cupr_texture *texture;
  cupr_pool *pool;
  cupr_kernel *kernel;
  char host[64];
} it;

static const cupr_array_shape SHAPE = {CUPR_FORMAT_U8, .width = 8};

static void make_everything(void) {
  scenarios_start();
  it.block = device_block(stream, KIB);
  it.event = new_event(true);
  it.kernel = kernel("nothing");
  OK(cupr_alloc(stream, KIB, &(cupr_memory_options){.kind = CUPR_MEMORY_MANAGED}, &it.managed));
  OK(cupr_alloc(stream, KIB, &(cupr_memory_options){.shareable = true}, &it.shared));
  OK(cupr_module_compile(gpu, "__device__ int v; __global__ void k() { v++; }", nullptr, &it.module));
  OK(cupr_replay_create(stream, nullptr, &it.replay));
  OK(cupr_array_create(gpu, &SHAPE, &it.array));
  OK(cupr_texture_create(it.array, nullptr, &it.texture));
  if (!cupr_graph_create(gpu, &it.graph))
    OK(cupr_graph_add(it.graph, CUPR_WORK_LAUNCH(it.kernel, CUPR_GRID(1, 1)), nullptr, 0, &it.node));
  assert_int_equal(!cupr_pool_create(gpu, nullptr, &it.pool), cupr_device_has(gpu, CUPR_FEATURE_POOLS));
  assert_int_equal(!cupr_alloc_growable(gpu, KIB, MIB, &it.growable), cupr_device_has(gpu, CUPR_FEATURE_GROWABLE));
  OK(cupr_event_record(it.event, stream));
  OK(cupr_stream_sync(stream));
}

static cupr_status wanted;
static const char *wanted_words;
#define BARRED(...) FAILS(wanted, wanted_words, __VA_ARGS__)
#define OUT(type) (&(type){})

static void expect_memory_barred(void) {
  const cupr_piece piece = {it.block, it.host, 1};
  BARRED(cupr_alloc(stream, 1, nullptr, OUT(void *)));
  BARRED(cupr_alloc_dedicated(gpu, 1, nullptr, OUT(void *)));
  BARRED(cupr_alloc_growable(gpu, 1, 1, OUT(void *)));
  BARRED(cupr_memory_use(stream, it.block));
  BARRED(cupr_memory_trim(gpu));
  BARRED(cupr_memory_register(gpu, it.host, sizeof it.host));
  BARRED(cupr_memory_advise(it.managed, 1, CUPR_ADVICE_READ_MOSTLY, 0, nullptr));
  BARRED(cupr_memory_prefetch(stream, it.managed, 1, 0, nullptr));
  BARRED(cupr_memory_advice(it.managed, 1, OUT(cupr_advice_info)));
  BARRED(cupr_memory_export(it.shared, &(cupr_ticket){{0}}));
  BARRED(cupr_memory_export_dma_buf(it.shared, nullptr, OUT(int), OUT(size_t)));
  BARRED(cupr_copy(stream, it.block, it.host, 1));
  BARRED(cupr_copy_batch(stream, &piece, 1));
  BARRED(cupr_copy_2d(stream, it.block, 0, it.host, 0, 1, 1));
  BARRED(cupr_copy_from_file(stream, it.block, STDIN_FILENO, 0, 1));
  BARRED(cupr_copy_to_array(stream, it.array, nullptr, it.host, (cupr_pitch){}));
  BARRED(cupr_fill(stream, it.block, "", 1, 1));
  BARRED(cupr_fill_2d(stream, it.block, 0, "", 1, 1, 1));
  BARRED(cupr_array_create(gpu, &SHAPE, OUT(cupr_array *)));
  BARRED(cupr_texture_create(it.array, nullptr, OUT(cupr_texture *)));
  BARRED(cupr_surface_create(it.array, OUT(cupr_texture *)));
  BARRED(cupr_texture_use(stream, it.texture));
  BARRED(cupr_pool_create(gpu, nullptr, OUT(cupr_pool *)));
  if (it.growable) BARRED(cupr_memory_resize(it.growable, 2 * KIB));
  if (it.pool) BARRED(cupr_pool_alloc(stream, it.pool, 1, OUT(void *)));
  if (it.pool) BARRED(cupr_pool_trim(it.pool, 0));
}

static void ignore(void *) {}

static void expect_work_barred(void) {
  BARRED(cupr_device_sync(gpu));
  BARRED(cupr_device_push(gpu));
  BARRED(cupr_device_free_bytes(gpu, OUT(size_t)));
  BARRED(cupr_stream_create(gpu, nullptr, OUT(cupr_stream *)));
  BARRED(cupr_stream_borrow(gpu, nullptr, OUT(cupr_stream *)));
  BARRED(cupr_stream_sync(stream));
  BARRED(cupr_stream_done(stream, OUT(bool)));
  BARRED(cupr_stream_wait(stream, it.event));
  BARRED(cupr_stream_call(stream, ignore, nullptr));
  BARRED(cupr_stream_write_value(stream, it.block, 4, 1));
  BARRED(cupr_event_create(gpu, nullptr, OUT(cupr_event *)));
  BARRED(cupr_event_record(it.event, stream));
  BARRED(cupr_event_sync(it.event));
  BARRED(cupr_event_done(it.event, OUT(bool)));
  BARRED(cupr_event_elapsed(it.event, it.event, OUT(double)));
  BARRED(cupr_module_compile(gpu, "", nullptr, OUT(cupr_module *)));
  BARRED(cupr_module_kernel(it.module, "k", OUT(cupr_kernel *)));
  BARRED(cupr_module_kernels(it.module, nullptr, 0, OUT(size_t)));
  BARRED(cupr_module_variable(it.module, "v", OUT(void *), nullptr));
  BARRED(cupr_kernel_borrow(gpu, cupr_kernel_handle(it.kernel), OUT(cupr_kernel *)));
  BARRED(cupr_kernel_occupancy(it.kernel, 1, nullptr, OUT(cupr_occupancy)));
  BARRED(cupr_kernel_prefer(it.kernel, CUPR_PREFER_L1));
  BARRED(CUPR_LAUNCH(stream, it.kernel, CUPR_GRID(1, 1)));
  BARRED(cupr_capture_begin(stream, nullptr));
  BARRED(cupr_replay_begin(it.replay));
  if (!it.graph) return;
  BARRED(cupr_graph_create(gpu, OUT(cupr_graph *)));
  BARRED(cupr_graph_launch(stream, it.graph));
  BARRED(cupr_graph_add(it.graph, cupr_work_empty(), nullptr, 0, nullptr));
  BARRED(cupr_graph_change(it.graph, it.node, CUPR_WORK_LAUNCH(it.kernel, CUPR_GRID(1, 1))));
  BARRED(cupr_graph_nodes(it.graph, nullptr, 0, OUT(size_t)));
}

/* Clean-up code must get through too. */
static void expect_all_barred(cupr_status status, const char *words, cupr_status of_a_free) {
  wanted = status;
  wanted_words = words;
  expect_memory_barred();
  expect_work_barred();
  FAILS(of_a_free, nullptr, cupr_free(stream, it.block));
  cupr_replay_destroy(it.replay);
  cupr_graph_destroy(it.graph);
  cupr_event_destroy(it.event);
  cupr_module_destroy(it.module);
  cupr_texture_destroy(it.texture);
  cupr_array_destroy(it.array);
  cupr_pool_destroy(it.pool);
  cupr_stream_destroy(stream);
}

DRIVER_MAY_KEEP_OBJECTS

static void fault(void) {
  make_everything();
  cupr_stream *const other = new_stream();
  count_up(stream, it.block, 1);
  OK(cupr_stream_sync(stream));
  gate *const closed = gate_close(stream);
  OK(CUPR_LAUNCH(other, kernel("store"), CUPR_GRID(1, 1), it.block, 1, 1));
  if (it.graph) OK(cupr_graph_launch(stream, it.graph));
  OK(CUPR_LAUNCH(stream, kernel("crash"), CUPR_GRID(1, 1)));
  gate_open(closed);
  FAILS(CUPR_ERR_DEVICE_LOST, "until the process restarts", cupr_stream_sync(stream));
  const char *const list = strstr(cupr_error_message(), "Launched on GPU 0 since its last good sync: ");
  assert_true(list && strstr(list, "store") && strstr(list, "crash") && !strstr(list, "add") &&
              !strstr(list, "nothing") == !it.graph);
  assert_int_not_equal(cupr_error_driver_code(), 0);
  expect_all_barred(CUPR_ERR_DEVICE_LOST, "crash", CUPR_OK);
}

TEST(after_a_fault_every_call_says_so_and_names_the_kernels) {
  NOT_SANITIZED("a fault on purpose is an error");
  in_new_process(fault, nullptr);
}

static void *play_until_lost(void *own) {
  for (size_t i = ((stage *)own)->salt % 8;; i = scenario_at(i + 1) ? i + 1 : 0) {
    const scenario *const each = scenario_at(i);
    const cupr_status status = each->compiles || !scenario_can_run(each) ? CUPR_OK : stage_run(own, each);
    if (status && status != CUPR_ERR_DEVICE_LOST) fail_msg("%s: %s", each->name, cupr_error_message());
    stage_clear(own);
    if (status) return nullptr;
  }
}

static void *copy_until_lost(void *own) {
  while (!stage_run(own, scenario_at(0))) stage_clear(own);
  assert_non_null(strstr(cupr_error_message(), "crash"));
  return nullptr;
}

static void fault_among_threads(void) {
  static stage *stages[6];
  pthread_t threads[COUNT_OF(stages)];
  scenarios_start();
  cupr_kernel *const crash = kernel("crash");
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    assert_false(pthread_create(&threads[i], nullptr, i % 2 ? copy_until_lost : play_until_lost,
                                stages[i] = stage_new(i, 4 * MIB)));
  usleep(200000);
  OK(CUPR_LAUNCH(stream, crash, CUPR_GRID(1, 1)));
  for (size_t i = 0; i < COUNT_OF(threads); i++) assert_false(pthread_join(threads[i], nullptr));
}

TEST(a_fault_leaves_no_thread_or_copy_worker_hanging) {
  NOT_SANITIZED("a fault on purpose is an error");
  in_new_process(fault_among_threads, nullptr);
}

static void wait_for_success(pid_t child) {
  int status;
  assert_true(waitpid(child, &status, 0) == child && !status);
}

static _Atomic bool enough;

/* It keeps the library's locks busy, so that some child inherits one that is held. */
static void *churn(void *own) {
  while (!enough) cupr_free(own, device_block(own, 1));
  return nullptr;
}

static void fork_after_use(void) {
  pthread_t thread;
  make_everything();
  assert_false(pthread_create(&thread, nullptr, churn, new_stream()));
  for (int i = 0; i < 20; i++) {
    const pid_t child = fork();
    if (!child) {
      alarm(20);
      FAILS(CUPR_ERR_FORKED, "forked", cupr_device_count(OUT(int)));
      FAILS(CUPR_ERR_FORKED, "forked", cupr_pointer_describe(it.block, OUT(cupr_pointer_info)));
      FAILS(CUPR_ERR_FORKED, "forked", cupr_memory_list(gpu, nullptr, 0, OUT(size_t)));
      FAILS(CUPR_ERR_FORKED, "forked", cupr_release(it.block));
      expect_all_barred(CUPR_ERR_FORKED, "forked", CUPR_ERR_FORKED);
      _exit(0);
    }
    wait_for_success(child);
  }
  enough = true;
  pthread_join(thread, nullptr);
  fill_bytes(stream, it.block, 1, KIB);
  expect_bytes(stream, it.block, 1, KIB);
}

TEST(a_child_forked_after_the_start_is_told_so_before_any_lock) { in_new_process(fork_after_use, nullptr); }

static void copy_once(void) {
  scenarios_start();
  stage *const on = stage_new(1, MIB);
  stage_play(on, scenario_at(0));
  stage_free(on);
}

static void fork_before_use(void) {
  OK(cupr_configure(nullptr));
  OK(cupr_model_best_block(&(cupr_kernel_info){.architecture = 90}, nullptr, OUT(cupr_occupancy)));
  in_new_process(copy_once, nullptr);
  copy_once();
}

TEST(a_child_forked_before_the_start_and_its_parent_both_work) { in_new_process(fork_before_use, nullptr); }

static void clean_up_late(void) {
  const uint64_t calls = sim ? sim->calls(nullptr) : 0;
  OK(cupr_release(it.managed));
  expect_all_barred(CUPR_ERR_DRIVER, "exiting", CUPR_OK);
  assert_int_equal(sim ? sim->calls(nullptr) : 0, calls);
}

static void work_early(void) {
  fill_bytes(stream, it.block, 2, KIB);
  expect_bytes(stream, it.block, 2, KIB);
  fill_bytes(stream, it.block, 3, KIB);
}

/* Handlers run in reverse, so one that was registered after the start comes before the library's. */
static void exit_with_work_pending(void) {
  static unsigned char source[MIB];
  atexit(clean_up_late);
  make_everything();
  atexit(work_early);
  void *const large = device_block(stream, sizeof source);
  OK(cupr_copy(stream, large, source, sizeof source));
  OK(cupr_free(stream, large));
}

TEST(exit_handlers_work_before_the_librarys_and_are_harmless_after_it) {
  for (int i = 0; i < (on_simulator() && !getenv("CUPRUM_SIM_CUDA") ? 100 : 3); i++)
    in_new_process(exit_with_work_pending, nullptr);
}

#undef CASE
#define CASE(name) cmocka_unit_test(name)
RUN_TESTS(CASE(after_a_fault_every_call_says_so_and_names_the_kernels),
          CASE(a_fault_leaves_no_thread_or_copy_worker_hanging),
          CASE(a_child_forked_after_the_start_is_told_so_before_any_lock),
          CASE(a_child_forked_before_the_start_and_its_parent_both_work),
          CASE(exit_handlers_work_before_the_librarys_and_are_harmless_after_it))
