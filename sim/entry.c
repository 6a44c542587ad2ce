/* What every call passes through: the generation's exports, the counts, and the failures that tests order. */
#include "queue.h"

#include <string.h>

struct sim sim = {.lock = PTHREAD_MUTEX_INITIALIZER};

enum { DEFAULT_VERSION = 13000, DEFAULT_MEMORY_MIB = 4096 };

#define SIM_ROW(name, since, need, parameters) {#name, since},
static const struct {
  const char *name;
  int since;
} entries[] = {DRIVER_ENTRY_POINTS(SIM_ROW) COMPILER_ENTRY_POINTS(SIM_ROW)};

static bool left_out[ENTRY_COUNT];
static uint64_t calls[ENTRY_COUNT];
static thread_local bool forbidden;
static const char *last_failed;
static CUlogsCallback listener;
static void *listener_data;

static struct failure {
  uint64_t skip, count;
  CUresult code;
} failures[ENTRY_COUNT + 1]; /* the last is for any entry point */

static entry entry_named(const char *name, size_t length) {
  unsigned which = 0;
  while (which < ENTRY_COUNT && !(strlen(entries[which].name) == length && !strncmp(entries[which].name, name, length)))
    which++;
  return (entry)which;
}

static bool exports(const char *name) {
  const entry which = entry_named(name, strlen(name));
  return which == ENTRY_COUNT || (entries[which].since <= sim.version && !left_out[which]);
}

static void set_up(const sim_setup *setup) {
  sim.version = setup->version ? setup->version : DEFAULT_VERSION;
  sim.device_count = setup->devices;
  sim.memory_bytes = (setup->memory_mib ? setup->memory_mib : DEFAULT_MEMORY_MIB) * MIB;
  sim.random = setup->seed;
  memset(left_out, 0, sizeof left_out);
  for (const char *name = setup->without; name && *name; name += strspn(name, ", ")) {
    const size_t length = strcspn(name, ", ");
    const entry which = entry_named(name, length);
    if (which < ENTRY_COUNT) left_out[which] = true;
    name += length;
  }
}

SIM_EXPORT sim_attach_function cupr_sim_attach;
sim_exports_function *cupr_sim_attach(const sim_setup *setup) {
  pthread_mutex_lock(&sim.lock);
  if (!sim.initialised) set_up(setup);
  pthread_mutex_unlock(&sim.lock);
  return exports;
}

/* SplitMix64. */
uint64_t sim_random(void) {
  uint64_t z = sim.random += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

int sim_architecture(void) { return sim.version >= 11080 ? 90 : sim.version >= 11000 ? 80 : 70; }

/* Kept on a list for good, as a driver would: a leak checker must not blame us for handles that a fault stranded. */
void *new_handle(size_t bytes) {
  static void *volatile newest;
  void **const made = calloc(1, sizeof *made + bytes);
  if (!made) return nullptr;
  *made = newest;
  newest = made;
  return made + 1;
}

void forbid_calls_on_this_thread(void) { forbidden = true; }

static CUresult ordered_failure(struct failure *order, entry which) {
  if (!order->count) return CUDA_SUCCESS;
  if (order->skip) return order->skip--, CUDA_SUCCESS;
  order->count--;
  last_failed = entries[which].name;
  char line[128];
  if (listener) {
    listener(listener_data, CU_LOG_LEVEL_ERROR, line,
             (size_t)snprintf(line, sizeof line, "%s failed on order", last_failed));
    listener(listener_data, CU_LOG_LEVEL_ERROR, line,
             (size_t)snprintf(line, sizeof line, "Returning %d from %s", order->code, last_failed));
  }
  return order->code;
}

CUresult cuLogsRegisterCallback(CUlogsCallback function, void *data, CUlogsCallbackHandle *handle) {
  ENTER(cuLogsRegisterCallback, NEEDS_NOTHING);
  listener = function;
  listener_data = data;
  if (handle) *handle = nullptr;
  return CUDA_SUCCESS;
}

static CUresult admit(entry which, entry_needs needs) {
  if (!sim.version) set_up(&(sim_setup){.devices = 1}); /* a program that loaded us by itself */
  calls[which]++;
  REQUIRE(!forbidden, CUDA_ERROR_NOT_PERMITTED);
  REQUIRE(entries[which].since <= sim.version, CUDA_ERROR_NOT_SUPPORTED);
  PASS(ordered_failure(&failures[ENTRY_COUNT], which));
  PASS(ordered_failure(&failures[which], which));
  REQUIRE(needs == NEEDS_NOTHING || sim.initialised, CUDA_ERROR_NOT_INITIALIZED);
  if (needs != NEEDS_CONTEXT) return CUDA_SUCCESS;
  return current_context() ? current_context()->fault : CUDA_ERROR_INVALID_CONTEXT;
}

entry_guard entry_begin(entry which, entry_needs needs) {
  pthread_mutex_lock(&sim.lock);
  return (entry_guard){admit(which, needs)};
}

void entry_end(const entry_guard *) { pthread_mutex_unlock(&sim.lock); }

static void hold(CUstream stream, bool held) {
  pthread_mutex_lock(&sim.lock);
  queue_hold(stream_queue(stream), held);
  pthread_mutex_unlock(&sim.lock);
}

static void fail(const char *name, uint64_t nth, uint64_t count, int code) {
  pthread_mutex_lock(&sim.lock);
  const entry which = name ? entry_named(name, strlen(name)) : ENTRY_COUNT;
  if (!name) memset(failures, 0, sizeof failures);
  last_failed = nullptr;
  if (!name || which < ENTRY_COUNT) failures[which] = (struct failure){nth - 1, count, code};
  pthread_mutex_unlock(&sim.lock);
}

static uint64_t count_calls(const char *name) {
  uint64_t count = 0;
  pthread_mutex_lock(&sim.lock);
  for (size_t i = 0; i < ENTRY_COUNT; i++)
    if (!name || strcmp(name, entries[i].name) == 0) count += calls[i];
  pthread_mutex_unlock(&sim.lock);
  return count;
}

static const char *failed(void) {
  pthread_mutex_lock(&sim.lock);
  const char *const name = last_failed;
  pthread_mutex_unlock(&sim.lock);
  return name;
}

static void seed(uint64_t value) {
  pthread_mutex_lock(&sim.lock);
  sim.random = value;
  pthread_mutex_unlock(&sim.lock);
}

static void census(cupr_sim_census *counts) {
  pthread_mutex_lock(&sim.lock);
  *counts = sim.census;
  pthread_mutex_unlock(&sim.lock);
}

SIM_EXPORT const cupr_sim_controls *cupr_sim_get_controls(void);
const cupr_sim_controls *cupr_sim_get_controls(void) {
  static const cupr_sim_controls controls = {hold, fail, count_calls, seed, census, sim_set_attribute, failed};
  return &controls;
}
