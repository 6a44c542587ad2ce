/* The disk cache of compiled kernels. Each compilation here is in a new process, with the driver's own compiler. */
#include "support.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum outcome { MISS, HIT, EITHER } outcome;

static struct {
  const char *source;
  cupr_compile_options options;
  unsigned result;
  outcome outcome;
  size_t file_limit;
} job;
static char folder[4096];

static bool nvrtc_is_loaded(void) {
  char line[4096];
  bool found = false;
  FILE *const maps = fopen("/proc/self/maps", "r");
  assert_non_null(maps);
  while (fgets(line, sizeof line, maps)) found |= strstr(line, "libnvrtc") != nullptr;
  fclose(maps);
  return found;
}

static void compile_and_run(void) {
  cupr_image *image;
  cupr_image_info info;
  cupr_module *module;
  cupr_kernel *get;
  unsigned *out;
  OK(cupr_device_get(0, &gpu));
  if (job.file_limit && !cupr_sim()) setrlimit(RLIMIT_FSIZE, &(struct rlimit){job.file_limit, job.file_limit});
  OK(cupr_compile(gpu, job.source, &job.options, &image));
  OK(cupr_image_describe(image, &info));
  if (job.outcome != EITHER) assert_int_equal(info.cached, job.outcome == HIT);
  if (info.cached) assert_false(nvrtc_is_loaded() || (cupr_sim() && cupr_sim()->calls("nvrtcVersion")));
  OK(cupr_module_load_image(gpu, image, &module));
  OK(cupr_module_kernel(module, "get", &get));
  OK(cupr_stream_create(gpu, nullptr, &stream));
  OK(CUPR_ALLOC(stream, 1, &out));
  OK(CUPR_LAUNCH(stream, get, CUPR_GRID(1, 1), out));
  expect_contents(stream, out, &job.result, sizeof *out);
  cupr_module_destroy(module);
  cupr_image_destroy(image);
}

static void expect_with(const char *const *environment, outcome wanted, unsigned result) {
  job.outcome = wanted;
  job.result = result;
  in_new_process(compile_and_run, environment);
}
#define EXPECT(...) expect_with(nullptr, __VA_ARGS__)
#define SOURCE(start) start "\n__global__ void get(unsigned *out) { *out = N; }"

static void write_text(const char *name, const char *text) { scratch_file(name, text, strlen(text)); }

static int start_afresh(void **) {
  static int tests;
  snprintf(folder, sizeof folder, "%s/%d/not made yet", scratch_path("caches"), tests++);
  memset(&job, 0, sizeof job);
  job.source = SOURCE("#define N 1");
  return setenv("CUPRUM_CACHE_DIR", folder, 1);
}

/* Gives the path of the first. */
static size_t entries(char path[4096]) {
  glob_t found = {};
  snprintf(path, 4096, "%.4000s/*", folder);
  const size_t count = glob(path, 0, nullptr, &found) ? 0 : found.gl_pathc;
  if (count) snprintf(path, 4096, "%s", found.gl_pathv[0]);
  globfree(&found);
  return count;
}

TEST(a_hit_loads_no_compiler_and_the_entry_is_private) {
  char path[4096];
  struct stat status;
  EXPECT(MISS, 1);
  EXPECT(HIT, 1);
  assert_int_equal(entries(path), 1);
  assert_true(!stat(path, &status) && (status.st_mode & 0777) == 0600 && !stat(folder, &status) &&
              (status.st_mode & 0777) == 0700);
  assert_false(chmod(path, 0666)); /* someone else could have written it */
  EXPECT(MISS, 1);
  job.options.no_cache = true;
  EXPECT(MISS, 1);
}

TEST(a_change_of_source_flags_or_headers_in_memory_is_a_miss) {
  job.source = SOURCE("#include \"n.h\"");
  job.options =
      (cupr_compile_options){ENVIRONMENT("-DM=1"), .headers = (const cupr_header[]){{"n.h", "#define N M"}, {0}}};
  EXPECT(MISS, 1);
  job.options.flags = ENVIRONMENT("-DM=2");
  EXPECT(MISS, 2);
  job.options.headers = (const cupr_header[]){{"n.h", "#define N M+M"}, {0}};
  EXPECT(MISS, 4);
  job.source = SOURCE("#include \"n.h\"\n#undef M\n#define M 3");
  EXPECT(MISS, 6);
  EXPECT(HIT, 6);
}

TEST(a_change_of_any_header_on_disk_is_a_miss) {
  static char first[4096], second[4096];
  snprintf(first, sizeof first, " -I%s ", scratch_path("first-archive"));
  snprintf(second, sizeof second, "%s", scratch_path("second"));
  assert_false(mkdir(second, 0700) || mkdir(scratch_path("second/sub"), 0700));
  write_text("second/sub/outer.h", "#if 1\n # /* which */ inc\\\nlude \"../sub/inner.h\"\n#endif\n");
  write_text("second/sub/inner.h", "#define N 1\n");
  job.source = SOURCE(
      "#define R R\"(/*)\"\n#include <sub/outer.h> // */\n#if __has_include(<extra.h>)\n#undef N\n#define N 9\n#endif");
  job.options = (cupr_compile_options){ENVIRONMENT(first), .include_folders = ENVIRONMENT(second)};
  EXPECT(MISS, 1);

  struct stat before;
  assert_false(stat(scratch_path("second/sub/inner.h"), &before));
  write_text("second/sub/inner.h", "#define N 2\n");
  assert_false(
      utimensat(AT_FDCWD, scratch_path("second/sub/inner.h"), (struct timespec[]){before.st_atim, before.st_mtim}, 0));
  EXPECT(MISS, 2);
  write_text("second/sub/inner.h", "#define N 2\n"); /* saved again, unchanged */
  EXPECT(HIT, 2);

  assert_false(mkdir(scratch_path("first-archive"), 0700) || mkdir(scratch_path("first-archive/sub"), 0700));
  write_text("first-archive/sub/outer.h", "#define N 3\n");
  EXPECT(MISS, 3);
  write_text("second/extra.h", "");
  EXPECT(MISS, 9);
  EXPECT(HIT, 9);
}

TEST(a_header_that_a_flag_includes_counts) {
  static char flag[4096];
  snprintf(flag, sizeof flag, "--pre-include=%s", scratch_path("before.h"));
  job.source = SOURCE("");
  job.options.flags = ENVIRONMENT(flag);
  write_text("before.h", "#define N 1\n");
  EXPECT(MISS, 1);
  write_text("before.h", "#define N 2\n");
  EXPECT(MISS, 2);
}

TEST(what_cannot_be_known_by_looking_is_not_cached) {
  char path[4096];
  write_text("computed.h", "#define N 1\n");
  job.options.include_folders = ENVIRONMENT(scratch_path(""));
  job.source = SOURCE("#define HEADER <computed.h>\n#include HEADER");
  EXPECT(MISS, 1);
  job.source = SOURCE("#define N sizeof __TIME__");
  EXPECT(MISS, 9);
  assert_int_equal(entries(path), 0);
}

TEST(another_target_or_compiler_is_a_miss) {
  static char variable[4096];
  NEEDS_SIMULATED_CHILDREN();
  job.source = SOURCE("#define N __CUDA_ARCH__ + EXTRA");
  snprintf(variable, sizeof variable, "CUPRUM_SIM_CXX=%s", scratch_path("c++"));
  const char *const chosen = getenv("CUPRUM_SIM_CXX");
  setenv("BUILD_WITH", chosen ? chosen : "c++", 1);
  write_text("c++", "#!/bin/sh\nexec $BUILD_WITH -DEXTRA=1 \"$@\"\n");
  assert_false(chmod(scratch_path("c++"), 0700));
  expect_with(ENVIRONMENT(variable, "CUPRUM_SIM_CUDA=13.0"), MISS, 901);
  expect_with(ENVIRONMENT(variable, "CUPRUM_SIM_CUDA=11.2"), MISS, 801);
  expect_with(ENVIRONMENT(variable, "CUPRUM_SIM_CUDA=13.0"), HIT, 901);
  write_text("c++", "#!/bin/sh\nexec $BUILD_WITH -DEXTRA=20 \"$@\"\n");
  expect_with(ENVIRONMENT(variable, "CUPRUM_SIM_CUDA=13.0"), MISS, 920);
}

TEST(eight_processes_fill_one_entry_and_damage_is_only_a_miss) {
  char path[4096];
  job.outcome = EITHER;
  job.result = 1;
  fflush(nullptr);
  for (int i = 0; i < 8; i++)
    if (!fork()) setenv("CMOCKA_TEST_ABORT", "1", 1), compile_and_run(), _exit(0);
  for (int i = 0, status; i < 8; i++) assert_true(wait(&status) > 0 && !status);
  assert_int_equal(entries(path), 1);
  EXPECT(HIT, 1);

  const int file = open(path, O_RDWR);
  const off_t middle = lseek(file, 0, SEEK_END) / 2;
  char byte;
  assert_true(pread(file, &byte, 1, middle) == 1 && pwrite(file, &(char){(char)(byte ^ 1)}, 1, middle) == 1 &&
              !close(file));
  EXPECT(MISS, 1);
  assert_false(truncate(path, middle));
  EXPECT(MISS, 1);
  assert_false(truncate(path, 0));
  EXPECT(MISS, 1);
  EXPECT(HIT, 1);
}

TEST(a_cache_that_cannot_be_written_is_harmless_and_the_default_is_under_home) {
  static char home[4096];
  job.file_limit = 100;
  EXPECT(MISS, 1);
  job.file_limit = 0;
  expect_with(ENVIRONMENT("CUPRUM_CACHE_DIR=/proc/no such folder"), MISS, 1);
  expect_with(ENVIRONMENT("CUPRUM_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), MISS, 1);
  snprintf(home, sizeof home, "HOME=%s", scratch_path("home"));
  expect_with(ENVIRONMENT("CUPRUM_CACHE_DIR", "XDG_CACHE_HOME", home), MISS, 1);
  snprintf(home, sizeof home, "XDG_CACHE_HOME=%s", scratch_path("home/.cache"));
  expect_with(ENVIRONMENT("CUPRUM_CACHE_DIR", home), HIT, 1);
  expect_with(ENVIRONMENT("CUPRUM_CACHE_DIR", home, "CUPRUM_CACHE_MIB=0"), MISS, 1);
}

TEST(the_cache_keeps_to_its_size_by_dropping_what_was_used_longest_ago) {
  static char source[1200 * KIB], path[4096];
  const char *const *const small = ENVIRONMENT("CUPRUM_CACHE_MIB=4");
  memset(source, ' ', sizeof source - 1);
  job.source = source;
  static const struct {
    unsigned n;
    outcome outcome;
  } steps[] = {{1, MISS}, {2, MISS}, {1, HIT}, {3, MISS}, {1, HIT}, {4, MISS}, {1, HIT}, {2, MISS}};
  for (size_t i = 0; i < COUNT_OF(steps); i++) {
    source[sprintf(source, SOURCE("#define N %u"), steps[i].n)] = ' ';
    expect_with(small, steps[i].outcome, steps[i].n);
    if (!i) snprintf(path, sizeof path, "%.4000s/the user's own", folder), assert_false(close(creat(path, 0600)));
    usleep(20000); /* the file system's clock is coarse */
  }
  assert_false(access(path, F_OK));
  assert_in_range(entries(path), 3, 4);
}

#undef CASE
#define CASE(name) cmocka_unit_test_setup(name, start_afresh)
RUN_TESTS(CASE(a_hit_loads_no_compiler_and_the_entry_is_private),
          CASE(a_change_of_source_flags_or_headers_in_memory_is_a_miss), CASE(a_change_of_any_header_on_disk_is_a_miss),
          CASE(a_header_that_a_flag_includes_counts), CASE(what_cannot_be_known_by_looking_is_not_cached),
          CASE(another_target_or_compiler_is_a_miss), CASE(eight_processes_fill_one_entry_and_damage_is_only_a_miss),
          CASE(a_cache_that_cannot_be_written_is_harmless_and_the_default_is_under_home),
          CASE(the_cache_keeps_to_its_size_by_dropping_what_was_used_longest_ago))
