/* Controls of the simulated driver, for tests. cuprum.h does not include this header. */
#ifndef CUPRUM_SIM_H
#define CUPRUM_SIM_H

#include "driver.h"

/** What the program holds in the simulated driver. */
typedef struct cupr_sim_census {
  size_t device_bytes, pinned_bytes;
  size_t contexts, streams, events, modules, graphs, executables;
  size_t arrays, textures, pools;
  uint64_t reserved[5];
} cupr_sim_census;

/** An entry point is given by its exported name, such as "cuMemAlloc_v2"; NULL stands for any of them. */
typedef struct cupr_sim_controls {
  /** Stops the stream before its next piece of work, or lets it go on. */
  void (*hold)(struct CUstream_st *stream, bool held);
  /** Makes `count` calls return `code`, starting with the nth from now (1 is the next). An order for any entry
   * point cancels all earlier ones. */
  void (*fail_calls)(const char *entry_point, uint64_t nth, uint64_t count, int code);
  /** How often the entry point has been called. */
  uint64_t (*calls)(const char *entry_point);
  /** Restarts the schedule, as CUPRUM_SIM_SEED does. */
  void (*seed)(uint64_t seed);
  void (*census)(cupr_sim_census *census);
  /** Gives a device attribute another value on every GPU; a negative one puts it back. */
  void (*set_attribute)(int attribute, int value);
  /** The entry point that failed last on order, or NULL if none has since the latest order. */
  const char *(*last_failed)(void);
} cupr_sim_controls;

/** The controls, or NULL if the driver is not the simulator. */
static inline const cupr_sim_controls *cupr_sim(void) {
  cupr_function get;
  if (cupr_driver_symbol("cupr_sim_get_controls", &get) != CUPR_OK) return NULL;
  return ((const cupr_sim_controls *(*)(void))get)();
}

#endif
