/* NVIDIA's own compilers, which need no GPU. CUPRUM_TEST_NVRTCS lists the paths of further versions, with colons
 * between. */
#include "support.h"

#include "driver/compiler.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static const char source[] = {
#embed "hungry.cu" suffix(, 0)
};

static void ignore(void *, const void *, size_t) {}

static bool suits(const char *path, int architecture, int driver_version, compiler *found,
                  char why[DRIVER_MESSAGE_BYTES]) {
  return compiler_find(path, (compiler_wish){architecture, driver_version}, ignore, nullptr, found, why);
}

/* Finding it loads it, so that is left to a child. */
static const char *path_of(int major) {
  static char path[PATH_MAX];
  char name[32];
  snprintf(name, sizeof name, "/libnvrtc.so.%d", major);
  for (const char *list = getenv("CUPRUM_TEST_NVRTCS"); list && *list;
       list += strcspn(list, ":"), list += *list == ':') {
    snprintf(path, sizeof path, "%.*s", (int)strcspn(list, ":"), list);
    if (strstr(path, name)) return path;
  }
  SKIP_UNLESS(false, "needs that version of NVRTC in CUPRUM_TEST_NVRTCS");
  return nullptr;
}

static void run_with(int major, void (*function)(void)) {
  static char variable[PATH_MAX + 32];
  snprintf(variable, sizeof variable, "CUPRUM_NVRTC=%s", path_of(major));
  in_new_process(function, ENVIRONMENT(variable, "CUPRUM_DRIVER=/no/driver/is/needed"));
}

static cupr_image_info info_of(const cupr_image *image) {
  cupr_image_info info;
  OK(cupr_image_describe(image, &info));
  return info;
}

/* ptxas says what each kernel uses, which the cubin must bear out. */
static void expect_log_to_agree(const cupr_kernel_info *kernel, const char *log) {
  char words[256];
  snprintf(words, sizeof words, "Function properties for %s\n", kernel->symbol);
  const char *const start = strstr(log, words), *const used = start ? strstr(start, "Used ") : nullptr;
  if (!used) abort();
  assert_int_equal(strtoul(strpbrk(start + strlen(words), "0123456789"), nullptr, 10), kernel->local_bytes);
  char *const line = strndup(used, strcspn(used, "\n"));
  snprintf(words, sizeof words, " %zu bytes smem", kernel->shared_bytes);
  assert_true(strtoul(line + strlen("Used "), nullptr, 10) == kernel->registers &&
              !strstr(line, words) == !kernel->shared_bytes);
  assert_int_equal(kernel->max_threads, strcmp(kernel->name, "bounded") ? 1024 : 128);
  if (!strcmp(kernel->name, "k_1_40000_5")) assert_int_equal(kernel->barriers, 6);
  free(line);
}

static void compile_for_no_gpu(void) {
  static const char *const targets[] = {"sm_75", "sm_90"};
  for (size_t i = 0; i < COUNT_OF(targets); i++) {
    cupr_image *image, *alone;
    cupr_kernel_info kernels[64];
    size_t count;
    OK(cupr_compile(nullptr, source,
                    &(cupr_compile_options){ENVIRONMENT("--ptxas-options=-v"), .architecture = targets[i]}, &image));
    const cupr_image_info info = info_of(image);
    OK(cupr_image_read(info.code, info.bytes, &alone));
    OK(cupr_image_kernels(alone, kernels, COUNT_OF(kernels), &count));
    assert_true(info.format == CUPR_IMAGE_CUBIN && count == 39 && kernels[0].architecture == (i ? 90 : 75));
    for (size_t k = 0; k < count; k++) expect_log_to_agree(&kernels[k], info.log);
    cupr_image_destroy(image);
    cupr_image_destroy(alone);
  }
  cupr_image *ptx;
  OK(cupr_compile(nullptr, "__global__ void k() {}", &(cupr_compile_options){.architecture = "compute_80"}, &ptx));
  assert_true(info_of(ptx).format == CUPR_IMAGE_PTX && strstr(info_of(ptx).code, ".target sm_80"));
  FAILS(CUPR_ERR_UNSUPPORTED, "not a GPU's cubin", cupr_image_kernels(ptx, nullptr, 0, &(size_t){}));
  cupr_image_destroy(ptx);
  scratch_file("marked.h", "\xef\xbb\xbf#pragma once\n", 16);
  FAILS(CUPR_ERR_COMPILE, "marked.h starts with a byte-order mark",
        cupr_compile(nullptr, "#include \"marked.h\"",
                     &(cupr_compile_options){.name = scratch_path("k.cu"), .architecture = "sm_80"}, &ptx));
  FAILS(CUPR_ERR_UNSUPPORTED, "does not know that architecture",
        cupr_compile(nullptr, "", &(cupr_compile_options){.architecture = "sm_99"}, &ptx));
  REFUSED("not an architecture", cupr_compile(nullptr, "", &(cupr_compile_options){.architecture = "hopper"}, &ptx));
  REFUSED("give an architecture", cupr_compile(nullptr, "", nullptr, &ptx));
}

TEST(nvrtc_11_compiles_for_no_gpu_and_its_cubins_are_read) { run_with(11, compile_for_no_gpu); }
TEST(nvrtc_12_compiles_for_no_gpu_and_its_cubins_are_read) { run_with(12, compile_for_no_gpu); }
TEST(nvrtc_13_compiles_for_no_gpu_and_its_cubins_are_read) { run_with(13, compile_for_no_gpu); }

static void choose_outputs(void) {
  char why[DRIVER_MESSAGE_BYTES];
  compiler found;
  assert_true(suits(path_of(11), 100, 12080, &found, why) && !found.cubin && found.architecture == 90);
  assert_true(suits(path_of(12), 90, 12000, &found, why) && found.cubin && found.version > 12000);
  assert_true(!suits(path_of(12), 130, 12000, &found, why) && strstr(why, "newer than the driver"));
  assert_true(!suits(path_of(13), 70, 13000, &found, why) && strstr(why, "has dropped this GPU"));
  assert_true(!suits(path_of(13), 70, 12000, &found, why) && strstr(why, "has dropped this GPU"));
}

TEST(a_newer_gpu_gets_ptx_an_older_driver_a_cubin_and_a_dropped_gpu_the_reason) {
  for (int major = 11; major <= 13; major++) path_of(major);
  in_new_process(choose_outputs, nullptr);
}

static bool second_time;
static const char *wanted_release;

static void compile_and_see_which(void) {
  cupr_image *image;
  OK(cupr_compile(nullptr, "__global__ void k() {}", &(cupr_compile_options){.architecture = "sm_80"}, &image));
  assert_true(info_of(image).cached == second_time && strstr(info_of(image).ptx, wanted_release));
  cupr_image_destroy(image);
}

/* Links a version's files into a folder of the scratch one. */
static void install(int major, const char *folder, const char *which) {
  char command[3 * PATH_MAX];
  const char *const path = path_of(major);
  snprintf(command, sizeof command, "mkdir -p '%s' && ln -s '%.*s'/%s '%s'", scratch_path(folder),
           (int)(strrchr(path, '/') - path), path, which, scratch_path(folder));
  assert_false(system(command)); // NOLINT(cert-env33-c,bugprone-command-processor)
}

TEST(installing_another_nvrtc_where_it_is_found_first_is_a_miss) {
  static char home[PATH_MAX + 32], cache[PATH_MAX + 32];
  snprintf(home, sizeof home, "CUDA_HOME=%s", scratch_path("toolkit"));
  snprintf(cache, sizeof cache, "CUPRUM_CACHE_DIR=%s", scratch_path("cache"));
  for (int major = 11; major <= 12; major++) {
    install(major, "toolkit/lib", "libnvrtc*");
    wanted_release = major == 11 ? "release 11." : "release 12.";
    for (int pass = 0; pass < 2; pass++) {
      second_time = pass;
      in_new_process(compile_and_see_which, ENVIRONMENT(home, cache));
    }
  }
}

static void compile_with_the_toolkits_header(void) {
  cupr_image *image;
  OK(cupr_compile(nullptr, "#if __has_include(<newer.h>)\n__global__ void newer() {}\n#endif",
                  &(cupr_compile_options){.architecture = "sm_80"}, &image));
  assert_true(!info_of(image).cached && !strstr(info_of(image).ptx, "newer") == !second_time);
  cupr_image_destroy(image);
}

TEST(installing_headers_beside_nvrtc_is_a_miss) {
  static char variable[PATH_MAX + 32], cache[PATH_MAX + 32], command[3 * PATH_MAX];
  install(12, "wheel/lib", "libnvrtc-builtins*");
  snprintf(command, sizeof command, "cp '%s' '%s'", path_of(12), scratch_path("wheel/lib"));
  assert_false(system(command)); // NOLINT(cert-env33-c,bugprone-command-processor)
  assert_false(mkdir(scratch_path("wheel/include"), 0700));
  snprintf(variable, sizeof variable, "CUPRUM_NVRTC=%s", scratch_path("wheel/lib/libnvrtc.so.12"));
  snprintf(cache, sizeof cache, "CUPRUM_CACHE_DIR=%s", scratch_path("wheel/cache"));
  for (int pass = 0; pass < 2; pass++) {
    second_time = pass;
    in_new_process(compile_with_the_toolkits_header, ENVIRONMENT(variable, cache));
    scratch_file("wheel/include/cuda_fp16.h", "", 0);
    scratch_file("wheel/include/newer.h", "", 0);
  }
}

static void miss_builtins(void) {
  FAILS(CUPR_ERR_UNSUPPORTED, "libnvrtc-builtins.so.11.8",
        cupr_compile(nullptr, "__global__ void k() {}",
                     &(cupr_compile_options){.architecture = "sm_80", .no_cache = true}, &(cupr_image *){}));
}

TEST(missing_builtins_are_named) {
  static char variable[PATH_MAX + 32];
  install(11, "alone", "libnvrtc.so*");
  snprintf(variable, sizeof variable, "CUPRUM_NVRTC=%s", scratch_path("alone/libnvrtc.so.11.2"));
  in_new_process(miss_builtins, ENVIRONMENT(variable));
}

static void use_the_toolkits_headers(void) {
  static const char text[] =
      "#include <cuda_fp16.h>\n#include <cooperative_groups.h>\n"
      "__global__ void k(__half *x) { cooperative_groups::this_grid().sync(); *x = __hadd(*x, *x); }";
  for (int pass = 0; pass < 2; pass++) {
    cupr_image *image;
    OK(cupr_compile(nullptr, text, &(cupr_compile_options){.architecture = "sm_90"}, &image));
    if (pass) assert_true(info_of(image).cached);
    cupr_image_destroy(image);
  }
}

static void compile_the_suites_kernels(void) {
  const char *const texts[] = {(const char[]){
#embed "features.cu" suffix(, 0)
                               },
                               (const char[]){
#embed "kernels.cu" suffix(, 0)
                               },
                               (const char[]){
#embed "launches.cu" suffix(, 0)
                               },
                               (const char[]){
#embed "textures.cu" suffix(, 0)
                               }};
  for (size_t i = 0; i < COUNT_OF(texts); i++) {
    cupr_image *image;
    OK(cupr_compile(nullptr, texts[i],
                    &(cupr_compile_options){ENVIRONMENT("-DLARGE_WORDS=8000"), .architecture = "sm_90"}, &image));
    cupr_image_destroy(image);
  }
}

TEST(nvrtc_takes_the_kernels_that_the_simulator_runs) { run_with(13, compile_the_suites_kernels); }

TEST(the_toolkits_headers_are_found_without_flags_and_cached) { run_with(13, use_the_toolkits_headers); }

#undef CASE
#define CASE(name) cmocka_unit_test(name)
RUN_TESTS(CASE(nvrtc_11_compiles_for_no_gpu_and_its_cubins_are_read),
          CASE(nvrtc_12_compiles_for_no_gpu_and_its_cubins_are_read),
          CASE(nvrtc_13_compiles_for_no_gpu_and_its_cubins_are_read),
          CASE(a_newer_gpu_gets_ptx_an_older_driver_a_cubin_and_a_dropped_gpu_the_reason),
          CASE(installing_another_nvrtc_where_it_is_found_first_is_a_miss),
          CASE(installing_headers_beside_nvrtc_is_a_miss), CASE(missing_builtins_are_named),
          CASE(nvrtc_takes_the_kernels_that_the_simulator_runs),
          CASE(the_toolkits_headers_are_found_without_flags_and_cached))
