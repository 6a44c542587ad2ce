/* What is in a module: listing kernels, variables, templates, headers, linking, and what names tell of arguments. */
#include "support.h"

#include "module/mangled.h"

#include <sys/stat.h>

static cupr_module *compile(const char *source, cupr_compile_options options) {
  cupr_module *module;
  OK(cupr_module_compile(gpu, source, &options, &module));
  return module;
}

static cupr_kernel *kernel_in(cupr_module *module, const char *name) {
  cupr_kernel *found;
  OK(cupr_module_kernel(module, name, &found));
  return found;
}

/* Runs the kernel `get`, and destroys the module. */
static void expect_got(cupr_module *module, unsigned wanted) {
  unsigned *const out = new_counter();
  OK(CUPR_LAUNCH(stream, kernel_in(module, "get"), CUPR_GRID(1, 1), out));
  cupr_module_destroy(module);
  expect_count(out, wanted);
}

static void expect_listed(cupr_module *module) {
  cupr_kernel *kernels[3] = {};
  size_t count, parameters = 0;
  OK(cupr_module_kernels(module, kernels, 1, &count));
  assert_true(count == 2 && !kernels[1]);
  OK(cupr_module_kernels(module, kernels, 3, &count));
  for (size_t i = 0; i < count; i++) {
    cupr_kernel_info info;
    OK(cupr_kernel_describe(kernels[i], &info));
    assert_ptr_equal(kernel_in(module, info.name), kernels[i]);
    assert_string_equal(info.symbol, info.parameters ? "_ZN1n3twoEif" : "one");
    parameters += info.parameters;
  }
  assert_int_equal(parameters, 2);
}

TEST(a_module_lists_its_kernels) {
  cupr_module *const module = compile(
                         "extern \"C\" __global__ void one() {} namespace n { __global__ void two(int, float) {} }",
                         (cupr_compile_options){}),
                     *borrowed;
  expect_listed(module);
  OK(cupr_module_borrow(gpu, cupr_module_handle(module), &borrowed));
  if (cuda_version() >= 12040)
    expect_listed(borrowed);
  else
    FAILS(CUPR_ERR_UNSUPPORTED, "CUDA 12.4", cupr_module_kernels(borrowed, nullptr, 0, &(size_t){}));
  cupr_module_destroy(borrowed);
  cupr_module_destroy(module);
}

TEST(variables_are_copied_to_checked_and_kept_alive) {
  static const char source[] =
      "__constant__ unsigned table[4]; __device__ unsigned first = 5, second = 6;\n"
      "namespace deep { __device__ unsigned total; }\n"
      "extern \"C\" __global__ void get(unsigned *out) { deep::total = *out = table[3] + first + second++; }";
  cupr_module *const module = compile(source, (cupr_compile_options){.name_expressions = ENVIRONMENT("&deep::total")});
  unsigned *table, *first, *second, *total, *const out = new_counter();
  size_t bytes;
  OK(cupr_module_variable(module, "table", (void **)&table, &bytes));
  OK(cupr_module_variable(module, "first", (void **)&first, nullptr));
  OK(cupr_module_variable(module, "second", (void **)&second, nullptr));
  OK(cupr_module_variable(module, "deep::total", (void **)&total, nullptr));
  OK(cupr_module_variable(module, "table", (void **)&table, &bytes));
  assert_int_equal(bytes, 16);
  OK(cupr_copy(stream, table + 3, &(unsigned){100}, sizeof *table));
  count_up(stream, first, 10);
  REFUSED("past the end", cupr_fill(stream, first, "x", 1, 5));
  REFUSED("a module's variable", cupr_free(stream, table));
  FAILS(CUPR_ERR_NOT_FOUND, "no variable named \"third\"", cupr_module_variable(module, "third", &(void *){}, nullptr));
  OK(CUPR_LAUNCH(stream, kernel_in(module, "get"), CUPR_GRID(1, 1), second));
  OK(cupr_stream_sync(stream));
  stall(stream);
  OK(cupr_copy(stream, out, total, sizeof *out));
  cupr_module_destroy(module);
  OK(cupr_memory_trim(gpu));
  expect_count(out, 121);
  OK(cupr_memory_list(gpu, nullptr, 0, &bytes));
  assert_int_equal(bytes, statistics(CUPR_MEMORY_PINNED).blocks);
}

TEST(templates_are_found_by_their_name_expressions) {
  static const char source[] =
      "template <class T, int N> __global__ void scale(unsigned *out, T value) { *out += (unsigned)(value * N); }";
  const cupr_compile_options options = {.name_expressions = ENVIRONMENT("scale<float, 2>", "&scale<int,3>")};
  for (int pass = 0; pass < 2; pass++) { /* the second is from the cache */
    cupr_module *const module = compile(source, options);
    unsigned *const out = new_counter();
    OK(CUPR_LAUNCH(stream, kernel_in(module, "scale<float,2>"), CUPR_GRID(1, 1), out, 1.5F));
    OK(CUPR_LAUNCH(stream, kernel_in(module, "scale<int, 3>"), CUPR_GRID(1, 1), out, 10));
    REFUSED("takes a float", CUPR_LAUNCH(stream, kernel_in(module, "scale<float, 2>"), CUPR_GRID(1, 1), out, 1));
    FAILS(CUPR_ERR_NOT_FOUND, "name_expressions", cupr_module_kernel(module, "scale<char, 1>", &(cupr_kernel *){}));
    cupr_module_destroy(module);
    expect_count(out, 33);
  }
  FAILS(CUPR_ERR_COMPILE, "absent",
        cupr_compile(gpu, source, &(cupr_compile_options){.name_expressions = ENVIRONMENT("absent<1>")},
                     &(cupr_image *){}));
}

TEST(headers_come_from_memory_and_from_folders) {
  assert_false(mkdir(scratch_path("my headers"), 0700));
  scratch_file("my headers/far.h", "#define FAR 20\n", 15);
  const cupr_header headers[] = {
      {"lib/near.h", "\xef\xbb\xbf#include <far.h>\r\n#include \"other.h\"\r\n"}, {"other.h", "#define NEAR 3"}, {0}};
  expect_got(
      compile("#include \"lib/near.h\"\n__global__ void get(unsigned *out) { *out = NEAR + FAR; }",
              (cupr_compile_options){.headers = headers, .include_folders = ENVIRONMENT(scratch_path("my headers"))}),
      23);
}

TEST(a_source_file_works_as_editors_save_it) {
  static const char text[] = "\xef\xbb\xbf#include \"beside it.h\"\r\n#define TWICE(x) \\\r\n  (2 * x)\r\n__global__ "
                             "void get(unsigned *out) { *out = TWICE(N); }";
  cupr_module *module;
  scratch_file("beside it.h", "\xef\xbb\xbf#define N 4\r\n", 16);
  FAILS(CUPR_ERR_COMPILE, "beside it.h starts with a byte-order mark",
        cupr_module_compile_file(gpu, scratch_file("my kernel.cu", text, sizeof text - 1), nullptr, &module));
  scratch_file("beside it.h", "#define N 4\r\n", 13);
  OK(cupr_module_compile_file(gpu, scratch_file("my kernel.cu", text, sizeof text - 1), nullptr, &module));
  expect_got(module, 8);
  REFUSED("UTF-16", cupr_module_compile_file(gpu, scratch_file("wide.cu", "\xff\xfe/\0/\0", 6), nullptr, &module));
  REFUSED("not text", cupr_module_compile_file(gpu, "/proc/self/exe", nullptr, &module));
  FAILS(CUPR_ERR_NOT_FOUND, "absent.cu", cupr_module_compile_file(gpu, "absent.cu", nullptr, &module));
}

static cupr_image *piece(const char *source) {
  cupr_image *image;
  OK(cupr_compile(gpu, source, &(cupr_compile_options){.relocatable = true}, &image));
  return image;
}

TEST(pieces_are_linked_and_a_missing_one_is_named) {
  cupr_image *const caller = piece("extern __device__ unsigned base; __device__ unsigned triple(unsigned);\n"
                                   "__global__ void get(unsigned *out) { *out = triple(base); }");
  cupr_image *const
      callee =
          piece("__device__ unsigned base = 7; __device__ unsigned triple(unsigned x) { return 3 * x + threadIdx.x; }"),
      *as_ptx;
  cupr_image_info info;
  cupr_module *module;
  OK(cupr_image_describe(callee, &info));
  OK(cupr_image_read(info.ptx, strlen(info.ptx), &as_ptx));
  OK(cupr_module_link(gpu, (cupr_image *[]){caller, callee}, 2, &module));
  REFUSED("takes 1 argument", CUPR_LAUNCH(stream, kernel_in(module, "get"), CUPR_GRID(1, 1)));
  expect_got(module, 21);
  OK(cupr_module_link(gpu, (cupr_image *[]){as_ptx, caller}, 2, &module));
  expect_got(module, 21);
  FAILS(CUPR_ERR_COMPILE, "base", cupr_module_link(gpu, &caller, 1, &module));
  FAILS(CUPR_ERR_COMPILE, "base", cupr_module_link(gpu, (cupr_image *[]){caller, callee, callee}, 3, &module));
  REFUSED("cupr_module_link takes", cupr_module_load(gpu, "!<arch>\n", 8, &module));
  REFUSED("cut short", cupr_module_load(gpu, "!<arch>\nx", 9, &module));
  cupr_image_destroy(caller);
  cupr_image_destroy(callee);
  cupr_image_destroy(as_ptx);
}

TEST(a_borrowed_kernel_is_checked_by_its_mangled_name) {
  NEEDS_CUDA(12030);
  static cupr_module *volatile module;
  module = compile("__global__ void k(unsigned *out, size_t n, float x) { *out = (unsigned)(n * x); }",
                   (cupr_compile_options){});
  unsigned *const out = new_counter();
  cupr_kernel *borrowed;
  OK(cupr_kernel_borrow(gpu, cupr_kernel_handle(kernel_in(module, "k")), &borrowed));
  REFUSED("argument 3 of k is an integer", CUPR_LAUNCH(stream, borrowed, CUPR_GRID(1, 1), out, 3, 2));
  REFUSED("takes a pointer", CUPR_LAUNCH(stream, borrowed, CUPR_GRID(1, 1), (size_t)3, out, 2.0F));
  OK(CUPR_LAUNCH(stream, borrowed, CUPR_GRID(1, 1), (uintptr_t)out, 3, 2.0F));
  OK(CUPR_LAUNCH(stream, borrowed, CUPR_GRID(0, 1), 0, 3, 2.0F));
  expect_count(out, 6); /* the module stays, as a borrowed kernel's must */
}

/* `kinds` has a letter and a size for each parameter, or is NULL if the symbol is not read. */
static void expect_mangled(const char *symbol, const char *name, const char *kinds) {
  parameter types[MOST_MANGLED_PARAMETERS];
  char got[2 * MOST_MANGLED_PARAMETERS + 1] = "";
  size_t length;
  uint32_t count;
  const char *const plain = plain_name(symbol, &length);
  assert_true(length == strlen(name) && !memcmp(plain, name, length));
  assert_int_equal(mangled_parameters(symbol, types, &count), kinds != nullptr);
  for (uint32_t i = 0; kinds && i < count; i++)
    snprintf(got + strlen(got), 3, "%c%u", "?ifsp"[types[i].kind], types[i].bytes % 10);
  if (kinds) assert_string_equal(got, kinds);
}

TEST(mangled_names_give_plain_names_and_types) {
  expect_mangled("_Z5saxpyifPKfPf", "saxpy", "i4f4p8p8");
  expect_mangled("_ZL4nonev", "none", "");
  expect_mangled("_ZN2ns12_GLOBAL__N_11kEbsdy", "k", "i1i2f8i8");
  expect_mangled("_Z5scaleIdLi3EN1a1bIfEEEvPT_S3_T_T1_", "scale", "p8f8f8?0");
  expect_mangled("_Z3addPKfS0_Pfi", "add", "p8p8p8i4");
  expect_mangled("_ZN2ns1kENS_1sEPS0_S0_S1_", "k", "?0p8?0p8");
  assert_true(mangled_is_named("_ZN2ns1kEi", "ns::k") && mangled_is_named("_Z1ki", "::k"));
  assert_false(mangled_is_named("_ZN2ns1kEi", "::ns") || mangled_is_named("_Z1ki", "ns::k") ||
               mangled_is_named("_ZN2ns1kEi", "n::k"));
  expect_mangled("_Z1k6float4PS_PA3_fPFviE", "k", "?0p8p8p8");
  expect_mangled("_Z4packIJifEEvDpT_", "pack", nullptr);
  expect_mangled("_Z99cut", "_Z99cut", nullptr);
  expect_mangled("plain", "plain", nullptr);
}

RUN_TESTS(CASE(a_module_lists_its_kernels), CASE(variables_are_copied_to_checked_and_kept_alive),
          CASE(templates_are_found_by_their_name_expressions), CASE(headers_come_from_memory_and_from_folders),
          CASE(a_source_file_works_as_editors_save_it), CASE(pieces_are_linked_and_a_missing_one_is_named),
          CASE(a_borrowed_kernel_is_checked_by_its_mangled_name), CASE(mangled_names_give_plain_names_and_types))
