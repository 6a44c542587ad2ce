/* Starting, settings, and what the process has to work with. Each case has a process of its own. */
#include "support.h"

#include <dirent.h>
#include <dlfcn.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

static cupr_status wanted_status;
static const char *wanted_words;

static void start_and_fail(void) {
  int count = -1;
  FAILS(wanted_status, wanted_words, cupr_device_count(&count));
  assert_int_equal(count, 0);
}

static void expect_no_start(cupr_status status, const char *words, const char *const *environment) {
  wanted_status = status;
  wanted_words = words;
  in_new_process(start_and_fail, environment);
}

TEST(with_no_driver_the_message_gives_the_cure) {
  expect_no_start(CUPR_ERR_NO_DRIVER, "CUPRUM_DRIVER names a library that can't be loaded (/no/such.so",
                  ENVIRONMENT("CUPRUM_DRIVER=/no/such.so"));
  expect_no_start(CUPR_ERR_NO_DRIVER, "lacks cuInit", ENVIRONMENT("CUPRUM_DRIVER=libc.so.6"));
  SKIP_UNLESS(!dlopen("libcuda.so.1", RTLD_LAZY), "needs a machine with no driver");
  expect_no_start(CUPR_ERR_NO_DRIVER, "Install the driver", ENVIRONMENT("CUPRUM_DRIVER"));
}

TEST(a_driver_that_does_not_start_is_named_with_the_cause) {
  static char stub[5000];
  snprintf(stub, sizeof stub, "CUPRUM_DRIVER=%s", built_path("../lib/libstub_driver.so"));
  expect_no_start(CUPR_ERR_NO_DRIVER, "libstub_driver.so did not start: it is the toolkit's stub", ENVIRONMENT(stub));
  expect_no_start(CUPR_ERR_NO_DRIVER, "Reboot", ENVIRONMENT(stub, "STUB_RESULT=803"));
  expect_no_start(CUPR_ERR_NO_DRIVER, "cuda-compat", ENVIRONMENT(stub, "STUB_RESULT=804"));
  expect_no_start(CUPR_ERR_NO_DEVICE, "CUDA_VISIBLE_DEVICES",
                  ENVIRONMENT("CUPRUM_SIM_DEVICES=0", "CUDA_VISIBLE_DEVICES="));
}

TEST(a_setting_that_makes_no_sense_names_its_variable) {
  static const char *const wrong[] = {"CUPRUM_MAX_CUDA=new",     "CUPRUM_MAX_CUDA=8.0",
                                      "CUPRUM_MAX_CUDA=9,1",     "CUPRUM_SIM_CUDA=12.",
                                      "CUPRUM_SIM_DEVICES=17",   "CUPRUM_SIM_MEMORY_MIB=1G",
                                      "CUPRUM_SIM_MEMORY_MIB=0", "CUPRUM_SIM_SEED=99999999999999999999",
                                      "CUPRUM_COPY_THREADS=-1"};
  for (size_t i = 0; i < COUNT_OF(wrong); i++) {
    char name[32];
    snprintf(name, sizeof name, "%.*s is", (int)strcspn(wrong[i], "="), wrong[i]);
    expect_no_start(CUPR_ERR_ARGUMENT, name, ENVIRONMENT(wrong[i]));
  }
}

static void turn_to_the_simulator(void) {
  int count;
  cupr_driver_info info;
  cupr_function function;
  FAILS(CUPR_ERR_NO_DRIVER, nullptr, cupr_device_count(&count));
  REFUSED("max_cuda", cupr_configure(&(cupr_settings){.max_cuda = "x"}));
  OK(cupr_configure(&(cupr_settings){.driver = "sim", .sim_devices = 3, .sim_cuda = "11.8.0"}));
  OK(cupr_device_count(&count));
  OK(cupr_driver_describe(&info));
  assert_true(count == 3 && info.simulated && info.own_version == 11080 && info.version == 10020);
  FAILS(CUPR_ERR_NOT_FOUND, "11.8", cupr_driver_symbol("cuFuncGetParamInfo", &function));
}

TEST(a_call_chooses_settings_even_after_a_failed_start) {
  in_new_process(turn_to_the_simulator,
                 ENVIRONMENT("CUPRUM_DRIVER=/no/such.so", "CUPRUM_SIM_DEVICES=1", "CUPRUM_MAX_CUDA= 10.2 \r"));
}

static void compile_and_fail(void) {
  cupr_module *module;
  OK(cupr_device_get(0, &gpu));
  FAILS(wanted_status, wanted_words, cupr_module_compile(gpu, "", &(cupr_compile_options){.no_cache = true}, &module));
}

TEST(with_no_compiler_the_message_gives_the_cure) {
  wanted_status = CUPR_ERR_UNSUPPORTED;
  wanted_words = "CUPRUM_NVRTC does not name an NVRTC";
  in_new_process(compile_and_fail, ENVIRONMENT("CUPRUM_NVRTC=/no/libnvrtc.so"));
  wanted_words = "pip install nvidia-cuda-nvrtc-cu12";
  in_new_process(compile_and_fail,
                 ENVIRONMENT("CUPRUM_DRIVER=sim", "CUPRUM_SIM_CUDA=12.4", "CUPRUM_SIM_WITHOUT=nvrtcVersion"));
  wanted_status = CUPR_ERR_COMPILE;
  wanted_words = "Install g++";
  in_new_process(compile_and_fail, ENVIRONMENT("CUPRUM_DRIVER=sim", "CUPRUM_SIM_CXX=no-such-compiler"));
}

static void round_trip(cupr_device *device, size_t bytes) {
  unsigned char *const source = random_bytes(bytes, 1);
  cupr_stream_destroy(stream);
  OK(cupr_stream_create(device, nullptr, &stream));
  void *const block = device_block(stream, bytes);
  OK(cupr_copy(stream, block, source, bytes));
  expect_contents(stream, block, source, bytes);
  free(source);
}

static void use_only_the_second_gpu(void) {
  cupr_device *first, *second;
  cupr_device_info info;
  cupr_sim_census census;
  OK(cupr_device_get(0, &first));
  OK(cupr_device_describe(first, &info));
  OK(cupr_device_get(1, &second));
  round_trip(second, 8 * MIB);
  OK(cupr_release(pinned_block(stream, 32 * MIB)));
  cupr_sim()->census(&census);
  assert_int_equal(census.contexts, 1);
}

TEST(a_gpu_that_is_not_used_gets_no_context) {
  in_new_process(use_only_the_second_gpu, ENVIRONMENT("CUPRUM_DRIVER=sim", "CUPRUM_SIM_DEVICES=2"));
}

static int copy_workers(void) {
  int count = 0;
  DIR *const tasks = opendir("/proc/self/task");
  assert_non_null(tasks);
  for (const struct dirent *task; (task = readdir(tasks));) {
    char path[300], name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
    FILE *const file = fopen(path, "r");
    count += file && fgets(name, sizeof name, file) && strcmp(name, "cuprum-copy\n") == 0;
    if (file) fclose(file);
  }
  closedir(tasks);
  return count;
}

static void copy_alone(void) {
  OK(cupr_device_get(0, &gpu));
  round_trip(gpu, 8 * MIB);
  assert_int_equal(copy_workers(), 0);
}

static void copy_on_one_cpu(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET((size_t)sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  copy_alone();
}

static void copy_with_no_pinned_memory(void) {
  OK(cupr_device_get(0, &gpu));
  cupr_sim()->fail_calls("cuMemHostAlloc", 1, UINT64_MAX, CUDA_ERROR_OUT_OF_MEMORY);
  cupr_sim()->fail_calls("cuMemHostRegister_v2", 1, UINT64_MAX, CUDA_ERROR_OUT_OF_MEMORY);
  round_trip(gpu, 8 * MIB);
  assert_true(cupr_sim()->calls("cuMemHostAlloc") > 0);
}

static void start_workers_on_first_need(void) {
  OK(cupr_device_get(0, &gpu));
  round_trip(gpu, KIB);
  assert_int_equal(copy_workers(), 0);
  round_trip(gpu, 8 * MIB);
  assert_true(copy_workers() <= 1);
}

TEST(copies_are_right_with_whatever_threads_and_pinned_memory_there_are) {
  in_new_process(copy_alone, ENVIRONMENT("CUPRUM_COPY_THREADS=0"));
  in_new_process(copy_alone, ENVIRONMENT("CUPRUM_COPY_THREADS=1"));
  in_new_process(copy_on_one_cpu, nullptr);
  in_new_process(start_workers_on_first_need, ENVIRONMENT("CUPRUM_COPY_THREADS=2"));
  in_new_process(copy_with_no_pinned_memory, ENVIRONMENT("CUPRUM_DRIVER=sim"));
}

static void allocate_uncached(void) {
  test_begin(nullptr);
  for (int i = 0; i < 100; i++) {
    void *const block = device_block(stream, 1000);
    CUdeviceptr base;
    size_t bytes;
    OK(cupr_device_push(gpu));
    assert_true(!RAW(cuMemGetAddressRange_v2)(&base, &bytes, (uintptr_t)block) && base == (uintptr_t)block &&
                bytes == 1000);
    assert_false(RAW(cuCtxSynchronize)()); /* unseen by cuprum, but the GPU can't fall behind */
    OK(cupr_device_pop(gpu));
    fill_bytes(stream, block, 1, 1000);
    OK(cupr_free(stream, block));
  }
  assert_true(statistics(CUPR_MEMORY_DEVICE).held_bytes < 60000);
  test_end(nullptr);
}

TEST(with_the_cache_off_each_block_is_a_driver_allocation) {
  in_new_process(allocate_uncached, ENVIRONMENT("CUPRUM_MEMORY_CACHE=0"));
}

static void fault_on_an_address(void) {
  test_begin(nullptr);
  const uintptr_t address = getenv("WILD") ? 8 : (uintptr_t)device_block(stream, 64) + 1;
  OK(CUPR_LAUNCH(stream, kernel("add"), CUPR_GRID(1, 1), address, 1, 1));
  FAILS(CUPR_ERR_DEVICE_LOST, getenv("WILD") ? "illegal address" : "misaligned", cupr_stream_sync(stream));
}

TEST(a_wild_or_misaligned_access_is_the_gpus_fault_and_not_the_processs) {
  NOT_SANITIZED("a fault on purpose is an error");
  SKIP_UNLESS(!dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path"), "a sanitizer reports these itself");
  in_new_process(fault_on_an_address, ENVIRONMENT("WILD=1"));
  in_new_process(fault_on_an_address, nullptr);
}

static int run_example(const char *before, const char *arguments, const char *words) {
  char command[10000], output[8000] = "";
  snprintf(command, sizeof command, "%s $CUPRUM_TEST_EMULATOR '%s' %s 2>&1", before, built_path("histogram"),
           arguments);
  FILE *const pipe =
      popen(command, "r"); // NOLINT(cert-env33-c,bugprone-command-processor): the paths are the test's own
  assert_non_null(pipe);
  assert_true(fread(output, 1, sizeof output - 1, pipe) > 0);
  if (!strstr(output, words)) fail_msg("no \"%s\" in: %s", words, output);
  const int status = pclose(pipe);
  return WEXITSTATUS(status);
}

static void expect_counts(const void *contents, size_t bytes, const char *words) {
  char arguments[5000];
  snprintf(arguments, sizeof arguments, "--all '%s'", scratch_file("some bytes", contents, bytes));
  assert_int_equal(run_example("", arguments, words), 0);
}

TEST(the_example_counts_any_file) {
  expect_counts("", 0, "0 bytes");
  expect_counts("\xff", 1, "\n254 0\n255 1\nThe counts match");
  expect_counts("abracadabra\0", 12, on_simulator() ? "simulated GPU\n0 1\n" : "\n97 5\n98 2\n");
  assert_int_equal(run_example("", "/no/such/file", "cannot read /no/such/file: No such file"), 1);
  assert_int_equal(run_example("", "/", "Is a directory"), 1);
  assert_int_equal(run_example("", "", "usage"), 2);
}

TEST(the_toolkits_stub_is_passed_over_for_the_driver) {
  char arguments[5000];
  assert_false(symlink(built_path("../lib/libstub_driver.so"), scratch_path("libcuda.so")) ||
               symlink(built_path("../lib/libcuprum-sim.so"), scratch_path("libcuda.so.1")));
  snprintf(arguments, sizeof arguments, "env -u CUPRUM_DRIVER LD_LIBRARY_PATH='%s'", scratch_path(""));
  assert_int_equal(run_example(arguments, "/dev/null", "simulated GPU"), 0);
}

static cupr_capture_mode first_mode;

static void allocate_first_in_a_capture(void) {
  cupr_graph *graph;
  OK(cupr_device_get(0, &gpu));
  OK(cupr_stream_create(gpu, nullptr, &stream));
  if (cuda_version() < 10010) {
    FAILS(CUPR_ERR_UNSUPPORTED, "10.1", cupr_capture_begin(stream, nullptr));
    return;
  }
  OK(cupr_capture_begin(stream, &(cupr_capture_options){.mode = first_mode}));
  char *const small = device_block(stream, 6), *const large = device_block(stream, MIB),
              *const host = pinned_block(stream, 6);
  OK(cupr_fill(stream, large, "abc", 3, 2));
  OK(cupr_copy(stream, small, large, 6));
  OK(cupr_copy(stream, host, small, 6));
  OK(cupr_capture_end(stream, &graph));
  OK(cupr_graph_launch(stream, graph));
  OK(cupr_stream_sync(stream));
  expect_same(host, "abcabc", 6);
  cupr_graph_destroy(graph);
}

TEST(the_first_allocation_may_be_inside_a_capture) {
  for (int mode = CUPR_CAPTURE_GLOBAL; mode <= CUPR_CAPTURE_RELAXED; mode++) {
    first_mode = (cupr_capture_mode)mode;
    in_new_process(allocate_first_in_a_capture, nullptr);
  }
}

#undef CASE
#define CASE(name) cmocka_unit_test(name)
RUN_TESTS(CASE(with_no_driver_the_message_gives_the_cure), CASE(a_driver_that_does_not_start_is_named_with_the_cause),
          CASE(a_setting_that_makes_no_sense_names_its_variable),
          CASE(a_call_chooses_settings_even_after_a_failed_start), CASE(with_no_compiler_the_message_gives_the_cure),
          CASE(a_gpu_that_is_not_used_gets_no_context),
          CASE(copies_are_right_with_whatever_threads_and_pinned_memory_there_are),
          CASE(with_the_cache_off_each_block_is_a_driver_allocation),
          CASE(a_wild_or_misaligned_access_is_the_gpus_fault_and_not_the_processs), CASE(the_example_counts_any_file),
          CASE(the_toolkits_stub_is_passed_over_for_the_driver), CASE(the_first_allocation_may_be_inside_a_capture))
