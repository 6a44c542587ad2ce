/* What the tests share. The same binaries run on the simulator and on a GPU, as CUPRUM_DRIVER says. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <cuprum/cuprum.h>
#include <cuprum/sim.h>

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <cmocka.h>

/* The analyser does not know that a failed assertion never returns. */
#ifdef __clang_analyzer__
#undef assert_non_null
#define assert_non_null(pointer) ((pointer) ? (void)0 : abort())
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array)) // NOLINT(bugprone-sizeof-expression)

#define TEST(name) static void name(void **)

/* Each test gets a new `stream` and an empty cache, and must free its blocks. An argument picks tests by a pattern. */
#define CASE(name) cmocka_unit_test_setup_teardown(name, test_begin, test_end)
#define RUN_TESTS(...)                                                                                                 \
  int main(int argc, char **argv) {                                                                                    \
    const struct CMUnitTest tests[] = {__VA_ARGS__};                                                                   \
    if (argc > 1) cmocka_set_test_filter(argv[1]);                                                                     \
    return cmocka_run_group_tests_name(argv[0], tests, nullptr, nullptr);                                              \
  }

int test_begin(void **state);
int test_end(void **state);

extern cupr_device *gpu;
extern cupr_stream *stream;
extern const cupr_sim_controls *sim; /* NULL on a GPU */

void expect_status(cupr_status got, cupr_status wanted, const char *words, const char *file, int line);
#define OK(...) expect_status(__VA_ARGS__, CUPR_OK, nullptr, __FILE__, __LINE__)
/* The message must hold the words. */
#define FAILS(status, words, ...) expect_status(__VA_ARGS__, status, words, __FILE__, __LINE__)
#define REFUSED(words, ...) FAILS(CUPR_ERR_ARGUMENT, words, __VA_ARGS__)

#define SKIP_UNLESS(condition, why)                                                                                    \
  do {                                                                                                                 \
    if (!(condition)) {                                                                                                \
      print_message("skipped: %s\n", why);                                                                             \
      skip();                                                                                                          \
    }                                                                                                                  \
  } while (0)
/* For a program in which the calls that give objects back fail. It keeps LeakSanitizer from counting the driver's. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
const char *__lsan_default_suppressions(void);
#define DRIVER_MAY_KEEP_OBJECTS                                                                                        \
  const char *__lsan_default_suppressions(void) { return "leak:libcuprum-sim"; }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#define NEEDS_SIMULATOR() SKIP_UNLESS(sim, "needs the simulator's controls")
/* For a program that leaves starting the driver to its children. */
#define NEEDS_SIMULATED_CHILDREN() SKIP_UNLESS(on_simulator(), "needs the simulator")
#define NOT_SANITIZED(why) SKIP_UNLESS(!getenv("CUPRUM_TEST_SANITIZED"), "under compute-sanitizer, " why)
#define NEEDS_GPU() SKIP_UNLESS(!sim, "needs a real GPU")
#define NEEDS_CUDA(version)                                                                                            \
  SKIP_UNLESS(cuda_version() >= (version), "needs CUDA " #version) /* list it in skips.txt                             \
                                                                    */

bool on_simulator(void); /* starts no driver */
int cuda_version(void);
uint64_t instantiations(void); /* of graphs, on the simulator */
cupr_device *second_gpu(void); /* skips the test if there is none */

/* RAW(cuMemFree_v2)(address): the driver's own function. Most need cupr_device_push. */
cupr_function raw_function(const char *name);
#define RAW(name) ((raw_##name *)raw_function(#name))

/* A kernel of tests/kernels.cu. */
cupr_kernel *kernel(const char *name);

/* A gate holds a stream's later work until it is opened. Opening one that gave up waiting fails the test, so
 * whatever ran between the two calls is proved not to have waited for the stream. */
typedef struct gate gate;
gate *gate_close(cupr_stream *on);
void gate_open(gate *closed);

/* Holds the stream for a moment, for tests of calls that must wait for it. */
void stall(cupr_stream *on);

cupr_stream *new_stream(void); /* destroyed with the test */
cupr_event *new_event(bool timing);
void hand_over(cupr_stream *from, cupr_stream *to); /* by a record and a wait */

/* A number in pinned memory that starts at 0, and lasts as long as the test. Expecting a count syncs the device. */
unsigned *new_counter(void);
void count_up(cupr_stream *on, void *counter, unsigned amount);
void expect_count(const unsigned *counter, unsigned wanted);

void *device_block(cupr_stream *on, size_t bytes);
void *pinned_block(cupr_stream *on, size_t bytes);
cupr_memory_stats statistics(cupr_memory_kind kind);

/* Takes all of the GPU's memory but about this much, until the test ends. */
void leave_free(size_t bytes);

void fill_bytes(cupr_stream *on, void *memory, unsigned char value, size_t bytes);
void expect_contents(cupr_stream *on, const void *memory, const void *wanted, size_t bytes);
void expect_bytes(cupr_stream *on, const void *memory, unsigned char value, size_t bytes);

uint64_t next_random(uint64_t *seed);
unsigned char *random_bytes(size_t bytes, uint64_t seed); /* from malloc */
void expect_same(const void *got, const void *wanted, size_t bytes);

/* Runs a function in a child that has not started CUDA, so the test's own process must not have. `environment` is
 * NAME=VALUE strings, or NAME to unset, ended by NULL. A failed assertion in the child fails the test. */
void in_new_process(void (*function)(void), const char *const *environment);
#define ENVIRONMENT(...) ((const char *const[]){__VA_ARGS__, nullptr})

/* A path in a folder that is removed at exit; the text lasts for a few more calls. */
const char *scratch_path(const char *name);
const char *scratch_file(const char *name, const void *contents, size_t bytes);

/* A path relative to the folder of the test programs. */
const char *built_path(const char *name);

#ifdef __cplusplus
}
#else
#include "driver/abi.h"
#include "driver/table.h"
#define RAW_TYPE(name, since, need, parameters) typedef CUresult raw_##name parameters;
DRIVER_ENTRY_POINTS(RAW_TYPE)
COMPILER_ENTRY_POINTS(RAW_TYPE)
#endif

#endif
