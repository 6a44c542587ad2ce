#include "support.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static const char source[] = {
#embed "kernels.cu" suffix(, 0)
};

/* In cycles of the GPU's clock, which runs at 1 to 2 GHz. */
static const long long GATE_CYCLES = 8000000000, STALL_CYCLES = 100000000;

enum { MAX_GATES = 64, MAX_STREAMS = 64, MAX_COUNTERS = 16, SIM_MEMORY_MIB = 512, CHILD_SECONDS = 100 };

struct gate {
  int open, gave_up;
};

cupr_device *gpu;
cupr_stream *stream;
const cupr_sim_controls *sim;

static cupr_module *module;
static gate *gates;
static size_t gate_count, stream_count, blocks_before[CUPR_MEMORY_PAGEABLE + 1];
static cupr_stream *streams[MAX_STREAMS];
static void *hog, *counters[MAX_COUNTERS];
static size_t counter_count;

void expect_status(cupr_status got, cupr_status wanted, const char *words, const char *file, int line) {
  if (got == wanted && (!words || strstr(cupr_error_message(), words))) return;
  print_error("wanted %s \"%s\", got %s \"%s\"\n", cupr_status_name(wanted), words ? words : "", cupr_status_name(got),
              got ? cupr_error_message() : "");
  _fail(file, line);
}

static void start(void) {
  setenv("CUPRUM_SIM_DEVICES", "2", 0);
  setenv("CUPRUM_CACHE_DIR", built_path("../kernel-cache"), 0);
  if (!getenv("CUPRUM_SIM_MEMORY_MIB")) OK(cupr_configure(&(cupr_settings){.sim_memory_mib = SIM_MEMORY_MIB}));
  OK(cupr_device_get(0, &gpu));
  sim = cupr_sim();
  OK(cupr_module_compile(gpu, source, &(cupr_compile_options){.name = "kernels.cu"}, &module));
  OK(cupr_alloc_dedicated(gpu, MAX_GATES * sizeof *gates, &(cupr_memory_options){.kind = CUPR_MEMORY_PINNED},
                          (void **)&gates));
  /* The driver loads each kernel on first use, and may wait for a closed gate to do so. */
  static const char *const used_behind_gates[] = {"wait_for_gate", "store", "add", "move", "store_through", "sum"};
  for (size_t i = 0; i < COUNT_OF(used_behind_gates); i++) kernel(used_behind_gates[i]);
}

int test_begin(void **) {
  if (!gpu) start();
  memset(gates, 0, MAX_GATES * sizeof *gates);
  gate_count = 0;
  stream = new_stream();
  for (size_t kind = 0; kind < COUNT_OF(blocks_before); kind++)
    blocks_before[kind] = statistics((cupr_memory_kind)kind).blocks;
  return 0;
}

int test_end(void **) {
  if (sim) sim->fail_calls(nullptr, 1, 0, 0);
  for (size_t i = 0; i < gate_count; i++) __atomic_store_n(&gates[i].open, 1, __ATOMIC_RELEASE);
  while (counter_count) OK(cupr_free(stream, counters[--counter_count]));
  while (stream_count) cupr_stream_destroy(streams[--stream_count]);
  OK(cupr_release(hog));
  hog = nullptr;
  OK(cupr_device_sync(gpu));
  OK(cupr_memory_trim(gpu));
  for (size_t kind = 0; kind < COUNT_OF(blocks_before); kind++) {
    const cupr_memory_stats stats = statistics((cupr_memory_kind)kind);
    assert_int_equal(stats.blocks, blocks_before[kind]);
    if (!stats.blocks) assert_int_equal(stats.held_bytes, 0);
  }
  cupr_sim_census census = {};
  if (sim) sim->census(&census);
  assert_int_equal(census.graphs + census.executables + census.arrays + census.textures + census.pools, 0);
  return 0;
}

bool on_simulator(void) {
  const char *const choice = getenv("CUPRUM_DRIVER");
  return choice && strcmp(choice, "sim") == 0;
}

int cuda_version(void) {
  cupr_driver_info info;
  OK(cupr_driver_describe(&info));
  return info.version;
}

uint64_t instantiations(void) { return sim->calls("cuGraphInstantiate") + sim->calls("cuGraphInstantiateWithFlags"); }

cupr_device *second_gpu(void) {
  cupr_device *device;
  SKIP_UNLESS(cupr_device_get(1, &device) == CUPR_OK, "needs two GPUs");
  return device;
}

cupr_function raw_function(const char *name) {
  cupr_function function;
  OK(cupr_driver_symbol(name, &function));
  return function;
}

cupr_kernel *kernel(const char *name) {
  cupr_kernel *found;
  OK(cupr_module_kernel(module, name, &found));
  return found;
}

static gate *queue_gate(cupr_stream *on, long long cycles) {
  assert_true(gate_count < MAX_GATES);
  gate *const made = &gates[gate_count++];
  OK(CUPR_LAUNCH(on, kernel("wait_for_gate"), CUPR_GRID(1, 1), made, cycles));
  return made;
}

gate *gate_close(cupr_stream *on) { return queue_gate(on, GATE_CYCLES); }

void gate_open(gate *closed) {
  assert_false(__atomic_load_n(&closed->gave_up, __ATOMIC_ACQUIRE));
  __atomic_store_n(&closed->open, 1, __ATOMIC_RELEASE);
}

void stall(cupr_stream *on) { queue_gate(on, STALL_CYCLES); }

cupr_stream *new_stream(void) {
  assert_true(stream_count < MAX_STREAMS);
  OK(cupr_stream_create(gpu, nullptr, &streams[stream_count]));
  return streams[stream_count++];
}

cupr_event *new_event(bool timing) {
  cupr_event *event;
  OK(cupr_event_create(gpu, &(cupr_event_options){.timing = timing}, &event));
  return event;
}

void hand_over(cupr_stream *from, cupr_stream *to) {
  cupr_event *const event = new_event(false);
  OK(cupr_event_record(event, from));
  OK(cupr_stream_wait(to, event));
  cupr_event_destroy(event);
}

unsigned *new_counter(void) {
  assert_true(counter_count < MAX_COUNTERS);
  unsigned *const counter = counters[counter_count++] = pinned_block(stream, sizeof *counter);
  *counter = 0;
  return counter;
}

void count_up(cupr_stream *on, void *counter, unsigned amount) {
  OK(CUPR_LAUNCH(on, kernel("add"), CUPR_GRID(1, 1), counter, 1, amount));
}

void expect_count(const unsigned *counter, unsigned wanted) {
  OK(cupr_device_sync(gpu));
  assert_int_equal(*counter, wanted);
}

void *device_block(cupr_stream *on, size_t bytes) {
  void *memory;
  OK(cupr_alloc(on, bytes, nullptr, &memory));
  return memory;
}

void *pinned_block(cupr_stream *on, size_t bytes) {
  void *memory;
  OK(cupr_alloc(on, bytes, &(cupr_memory_options){.kind = CUPR_MEMORY_PINNED}, &memory));
  return memory;
}

cupr_memory_stats statistics(cupr_memory_kind kind) {
  cupr_memory_stats stats;
  OK(cupr_memory_statistics(gpu, kind, &stats));
  return stats;
}

void leave_free(size_t bytes) {
  size_t free_bytes;
  OK(cupr_device_free_bytes(gpu, &free_bytes));
  OK(cupr_alloc_dedicated(gpu, free_bytes - bytes, nullptr, &hog));
}

void fill_bytes(cupr_stream *on, void *memory, unsigned char value, size_t bytes) {
  OK(cupr_fill(on, memory, &value, 1, bytes));
}

void expect_contents(cupr_stream *on, const void *memory, const void *wanted, size_t bytes) {
  unsigned char *const got = memset(malloc(bytes), ~*(const unsigned char *)wanted, bytes);
  OK(cupr_copy(on, got, memory, bytes));
  expect_same(got, wanted, bytes);
  free(got);
}

void expect_bytes(cupr_stream *on, const void *memory, unsigned char value, size_t bytes) {
  void *const wanted = memset(malloc(bytes), value, bytes);
  expect_contents(on, memory, wanted, bytes);
  free(wanted);
}

uint64_t next_random(uint64_t *seed) {
  *seed = *seed * 6364136223846793005 + 1442695040888963407;
  return (*seed ^ *seed >> 29) * 0xbf58476d1ce4e5b9 >> 7;
}

unsigned char *random_bytes(size_t bytes, uint64_t seed) {
  uint64_t *const words = malloc(bytes + sizeof *words);
  assert_non_null(words);
  for (size_t i = 0; i <= bytes / sizeof *words; i++) words[i] = next_random(&seed) * 0x9e3779b97f4a7c15;
  return (unsigned char *)words;
}

void expect_same(const void *got, const void *wanted, size_t bytes) {
  if (memcmp(got, wanted, bytes) == 0) return;
  const unsigned char *const a = got, *const b = wanted;
  size_t at = 0;
  while (a[at] == b[at]) at++;
  fail_msg("byte %zu of %zu is 0x%02x, not 0x%02x", at, bytes, a[at], b[at]);
}

void in_new_process(void (*function)(void), const char *const *environment) {
  fflush(nullptr);
  const pid_t child = fork();
  assert_true(child >= 0);
  if (!child) {
    alarm(CHILD_SECONDS);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    signal(SIGSEGV, SIG_DFL);
    for (; environment && *environment; environment++) putenv((char *)(uintptr_t)*environment);
    function();
    exit(0);
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  if (status) fail_msg("the child ended with status 0x%x", (unsigned)status);
}

static char scratch[] = "/tmp/cuprum test XXXXXX"; /* with spaces, as users' folders have */
static pid_t scratch_owner;

static int remove_entry(const char *path, const struct stat *, int, struct FTW *) { return remove(path); }

static void remove_scratch(void) {
  if (getpid() == scratch_owner) nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static const char *join(const char *folder, const char *name) {
  static char paths[8][2 * PATH_MAX];
  static size_t next;
  char *const path = paths[next++ % COUNT_OF(paths)];
  snprintf(path, sizeof *paths, "%s/%s", folder, name);
  return path;
}

const char *scratch_path(const char *name) {
  if (!scratch_owner) {
    assert_non_null(mkdtemp(scratch));
    scratch_owner = getpid();
    atexit(remove_scratch);
  }
  return join(scratch, name);
}

const char *scratch_file(const char *name, const void *contents, size_t bytes) {
  const char *const path = scratch_path(name);
  FILE *const file = fopen(path, "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(contents, 1, bytes, file), bytes);
  assert_int_equal(fclose(file), 0);
  return path;
}

const char *built_path(const char *name) {
  char own[PATH_MAX];
  assert_non_null(realpath("/proc/self/exe", own));
  *strrchr(own, '/') = '\0';
  return join(own, name);
}
