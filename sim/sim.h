/* The simulated driver's state. One lock guards all of it; work runs outside that lock. */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include "base/numbers.h"
#include "driver/abi.h"
#include "driver/sim_link.h"
#include "driver/table.h"

#include <cuprum/sim.h>

#include <pthread.h>

#define SIM_EXPORT __attribute__((visibility("default")))
#define SIM_DECLARE(name, since, need, parameters) SIM_EXPORT CUresult name parameters;
DRIVER_ENTRY_POINTS(SIM_DECLARE)
COMPILER_ENTRY_POINTS(SIM_DECLARE)

#define SIM_INDEX(name, since, need, parameters) ENTRY_##name,
typedef enum entry { DRIVER_ENTRY_POINTS(SIM_INDEX) COMPILER_ENTRY_POINTS(SIM_INDEX) ENTRY_COUNT } entry;

/* A device, and its primary context. */
struct CUctx_st {
  int ordinal, retained;
  CUresult fault;
  size_t used_bytes;
  unsigned peers; /* a bit for each device whose memory it has been given access to */
  struct queue *legacy;
};

extern struct sim {
  pthread_mutex_t lock;
  int version, device_count;
  size_t memory_bytes;
  bool initialised;
  uint64_t random;
  struct CUctx_st contexts[SIM_MAX_DEVICES];
  cupr_sim_census census;
} sim;

/* What fills memory that holds nothing yet, or no longer. */
enum { GARBAGE = 0xd7 };

/* On the monotonic clock. */
uint64_t sim_nanoseconds(void);

/* The next number of the seeded schedule. */
uint64_t sim_random(void);

/* 90 for sm_90: the newest GPU that the simulated version knew, up to that one. */
int sim_architecture(void);

int sim_attribute(CUdevice_attribute attribute);
void sim_set_attribute(int attribute, int value);

static inline bool is_a_device(int ordinal) { return ordinal >= 0 && ordinal < sim.device_count; }
#define NEED_DEVICE(device) REQUIRE(is_a_device(device), CUDA_ERROR_INVALID_DEVICE)

/* GPUs are peers in pairs: 0 and 1, 2 and 3. */
static inline bool can_be_peers(int one, int other) { return (one ^ other) == 1; }
/* NULL if there is none. */
CUcontext current_context(void);

/* Zeroed memory that is never freed. */
void *new_handle(size_t bytes);

/* Marks a thread that runs queued work, from which every call is refused. */
void forbid_calls_on_this_thread(void);

typedef enum entry_needs { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT } entry_needs;

typedef struct entry_guard {
  CUresult result;
} entry_guard;

entry_guard entry_begin(entry which, entry_needs needs);
void entry_end(const entry_guard *guard);

/* Starts every entry point: takes the lock until the function returns, and returns at once if the call must fail. */
#define ENTER(name, needs)                                                                                             \
  const entry_guard guard __attribute__((cleanup(entry_end))) = entry_begin(ENTRY_##name, needs);                      \
  if (guard.result) return guard.result

/* Returns `code` from an entry point unless the condition holds. */
#define REQUIRE(condition, code)                                                                                       \
  do {                                                                                                                 \
    if (!(condition)) return code;                                                                                     \
  } while (0)

/* Returns a failed CUresult. */
#define PASS(call)                                                                                                     \
  do {                                                                                                                 \
    const CUresult passed = (call);                                                                                    \
    if (passed) return passed;                                                                                         \
  } while (0)

#endif
