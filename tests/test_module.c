/* Compiling, and loading images. */
#include "support.h"

#include "os/file.h"

static const char answer_source[] =
    "extern \"C\" __global__ void answer(int *out, float scale) { *out = (int)(21 * scale); }";

static void expect_answer(cupr_module *module, const char *name, int wanted) {
  cupr_kernel *answer;
  int *const out = device_block(stream, sizeof *out);
  OK(cupr_module_kernel(module, name, &answer));
  OK(CUPR_LAUNCH(stream, answer, CUPR_GRID(1, 1), out, 2.0f));
  expect_contents(stream, out, &wanted, sizeof wanted);
  cupr_free(stream, out);
}

TEST(a_failed_compile_gives_the_whole_log) {
  char source[8000] = "__global__ void k() {\n";
  for (int i = 0; i < 60; i++) sprintf(source + strlen(source), "  unknown_%d = 1;\n", i);
  sprintf(source + strlen(source), "}\n");
  cupr_module *module = (cupr_module *)source;
  FAILS(CUPR_ERR_COMPILE, "unknown_0",
        cupr_module_compile(gpu, source, &(cupr_compile_options){.name = "my kernel.cu"}, &module));
  assert_null(module);
  assert_non_null(strstr(cupr_error_message(), sim ? "my kernel.cu:2:" : "my kernel.cu(2)"));
  if (!getenv("CUPRUM_SIM_CXX")) assert_non_null(strstr(cupr_error_message(), "unknown_59"));
  FAILS(CUPR_ERR_COMPILE, "--no-such-flag",
        cupr_module_compile(gpu, "", &(cupr_compile_options){.flags = ENVIRONMENT("--no-such-flag")}, &module));
}

TEST(flags_and_headers_reach_the_compiler) {
  static const char source[] = "\xef\xbb\xbf#include \"base.h\"\r\nextern \"C\" __global__ void answer(int *out, "
                               "float) { *out = BASE + EXTRA; }\r\n";
  cupr_module *module;
  scratch_file("base.h", "#define BASE 40\n", 16);
  const cupr_compile_options options = {.flags = ENVIRONMENT("-DEXTRA=N", "-DN=3", "--std=c++14", "--use_fast_math"),
                                        .name = scratch_path("answer.cu")};
  OK(cupr_module_compile(gpu, source, &options, &module));
  expect_answer(module, "answer", 43);
  cupr_module_destroy(module);
}

TEST(a_cplusplus_kernel_is_found_by_its_plain_name_unless_that_is_ambiguous) {
  static const char source[] =
      "namespace deep { __global__ void answer(int *out, float scale) { *out = (int)scale; } }\n"
      "__global__ void twice(int) {}\n"
      "__global__ void twice(float) {}\n";
  cupr_module *module;
  cupr_kernel *first, *second;
  OK(cupr_module_compile(gpu, source, nullptr, &module));
  expect_answer(module, "answer", 2);
  OK(cupr_module_kernel(module, "answer", &first));
  OK(cupr_module_kernel(module, "_ZN4deep6answerEPif", &second));
  assert_ptr_equal(first, second);
  FAILS(CUPR_ERR_NOT_FOUND, "more than one kernel named \"twice\"", cupr_module_kernel(module, "twice", &first));
  FAILS(CUPR_ERR_NOT_FOUND, "_Z5twicef", cupr_module_kernel(module, "anser", &first));
  assert_null(first);
  cupr_module_destroy(module);
  cupr_module_destroy(nullptr);
}

static char *make_image(bool cubin, size_t *bytes) {
  cupr_image *image;
  cupr_image_info info;
  OK(cupr_compile(gpu, answer_source, nullptr, &image));
  OK(cupr_image_describe(image, &info));
  *bytes = cubin ? info.bytes : strlen(info.ptx) + 1;
  char *const copy = memcpy(malloc(*bytes), cubin ? info.code : info.ptx, *bytes);
  cupr_image_destroy(image);
  if (cubin && info.format != CUPR_IMAGE_CUBIN) free(copy);
  SKIP_UNLESS(!cubin || info.format == CUPR_IMAGE_CUBIN, "needs the NVRTC of CUDA 11.1, which makes cubins");
  return copy; // NOLINT(clang-analyzer-unix.Malloc): a skip does not return
}

static void expect_image_runs(const char *image, size_t bytes, bool typed) {
  cupr_module *modules[2];
  cupr_kernel *answer;
  char *const unaligned = malloc(bytes + 1);
  OK(cupr_module_load(gpu, memcpy(unaligned + 1, image, bytes), bytes, &modules[0]));
  free(unaligned);
  OK(cupr_module_load_file(gpu, scratch_file("an image", image, bytes), &modules[1]));
  for (size_t i = 0; i < 2; i++) {
    expect_answer(modules[i], "answer", 42);
    OK(cupr_module_kernel(modules[i], "answer", &answer));
    if (typed) REFUSED("takes a float", CUPR_LAUNCH(stream, answer, CUPR_GRID(1, 1), nullptr, 2));
    if (typed || cuda_version() >= 12040)
      REFUSED("is a double", CUPR_LAUNCH(stream, answer, CUPR_GRID(1, 1), nullptr, 2.0));
    FAILS(CUPR_ERR_NOT_FOUND, "no kernel named", cupr_module_kernel(modules[i], "question", &answer));
    cupr_module_destroy(modules[i]);
  }
}

static void expect_cuts_refused(const char *image, size_t bytes) {
  cupr_module *module;
  for (size_t cut = 4; cut < bytes; cut += 1 + bytes / 97)
    REFUSED("cut short", cupr_module_load(gpu, image, cut, &module));
  REFUSED("cut short", cupr_module_load(gpu, image, bytes - 1, &module));
}

TEST(ptx_loads_from_memory_and_from_a_file_as_editors_save_it) {
  size_t bytes, length = 3;
  char *const ptx = make_image(false, &bytes), *const windows = malloc(2 * bytes + 3);
  expect_image_runs(ptx, bytes, true);
  expect_image_runs(ptx, bytes - 1, true);
  sprintf(windows, "\xef\xbb\xbf");
  for (const char *at = ptx; *at; windows[length++] = *at++)
    if (*at == '\n') windows[length++] = '\r';
  expect_image_runs(windows, length, true);
  free(windows);
  free(ptx);
}

TEST(a_cubin_loads_whole_or_is_refused) {
  size_t bytes;
  char *const cubin = make_image(true, &bytes);
  expect_image_runs(cubin, bytes, false);
  expect_cuts_refused(cubin, bytes);
  free(cubin);
}

TEST(a_fatbin_loads_whole_or_is_refused) {
  char *fatbin;
  size_t bytes;
  cupr_module *module;
  SKIP_UNLESS(os_read_file(built_path("answer.fatbin"), MIB, &fatbin, &bytes) == 0,
              "needs nvcc when the tests are built");
  if (sim)
    FAILS(CUPR_ERR_UNSUPPORTED, "The simulator runs only what it has compiled",
          cupr_module_load(gpu, fatbin, bytes, &module));
  else
    expect_image_runs(fatbin, bytes, false);
  expect_cuts_refused(fatbin, bytes);
  free(fatbin);
}

TEST(what_is_not_an_image_is_refused_by_name) {
  static const char bad_ptx[] = ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry k() { nonsense; }\n";
  cupr_module *module;
  REFUSED("empty", cupr_module_load(gpu, "", 0, &module));
  REFUSED("not PTX", cupr_module_load(gpu, "hello", 5, &module));
  REFUSED("UTF-16", cupr_module_load(gpu, "\xff\xfe.\0v\0", 6, &module));
  REFUSED("cupr_module_compile", cupr_module_load(gpu, answer_source, sizeof answer_source, &module));
  REFUSED("2 GiB", cupr_module_load(gpu, "", SIZE_MAX, &module));
  REFUSED("for a CPU", cupr_module_load_file(gpu, "/proc/self/exe", &module));
  FAILS(CUPR_ERR_NOT_FOUND, "no such.ptx: No such file", cupr_module_load_file(gpu, "no such.ptx", &module));
  FAILS(CUPR_ERR_IO, "Is a directory", cupr_module_load_file(gpu, "/", &module));
  FAILS(sim ? CUPR_ERR_UNSUPPORTED : CUPR_ERR_COMPILE, sim ? "needs a GPU" : "nonsense",
        cupr_module_load(gpu, bad_ptx, sizeof bad_ptx, &module));
}

TEST(modules_and_kernels_give_up_their_handles_and_can_be_borrowed) {
  cupr_module *module, *borrowed;
  cupr_kernel *first, *second;
  OK(cupr_module_compile(gpu, answer_source, nullptr, &module));
  OK(cupr_module_borrow(gpu, cupr_module_handle(module), &borrowed));
  expect_answer(borrowed, "answer", 42);
  cupr_module_destroy(borrowed);
  OK(cupr_device_sync(gpu));
  expect_answer(module, "answer", 42);
  cupr_module_destroy(module);
  OK(cupr_kernel_borrow(gpu, cupr_kernel_handle(kernel("store")), &first));
  OK(cupr_kernel_borrow(gpu, cupr_kernel_handle(kernel("store")), &second));
  assert_ptr_equal(first, second);
  void *const block = device_block(stream, 100);
  OK(CUPR_LAUNCH(stream, first, CUPR_THREADS(100), block, (uint64_t)100, (unsigned char)6));
  expect_bytes(stream, block, 6, 100);
  cupr_free(stream, block);
}

TEST(a_destroyed_module_is_unloaded_after_its_launches) {
  NEEDS_SIMULATOR();
  cupr_sim_census before, after;
  cupr_module *module;
  cupr_kernel *answer;
  int *const out = device_block(stream, sizeof *out);
  sim->census(&before);
  OK(cupr_module_compile(gpu, answer_source, nullptr, &module));
  OK(cupr_module_kernel(module, "answer", &answer));
  gate *const held = gate_close(stream);
  OK(CUPR_LAUNCH(stream, answer, CUPR_GRID(1, 1), out, 1.0f));
  cupr_module_destroy(module);
  OK(cupr_module_compile(gpu, "", nullptr, &module)); /* a load collects what is retired */
  cupr_module_destroy(module);
  gate_open(held);
  expect_contents(stream, out, &(int){21}, sizeof *out);
  OK(cupr_stream_sync(stream));
  sim->census(&after);
  assert_int_equal(after.modules, before.modules);
  cupr_free(stream, out);
}

RUN_TESTS(CASE(a_failed_compile_gives_the_whole_log), CASE(flags_and_headers_reach_the_compiler),
          CASE(a_cplusplus_kernel_is_found_by_its_plain_name_unless_that_is_ambiguous),
          CASE(ptx_loads_from_memory_and_from_a_file_as_editors_save_it), CASE(a_cubin_loads_whole_or_is_refused),
          CASE(a_fatbin_loads_whole_or_is_refused), CASE(what_is_not_an_image_is_refused_by_name),
          CASE(modules_and_kernels_give_up_their_handles_and_can_be_borrowed),
          CASE(a_destroyed_module_is_unloaded_after_its_launches))
