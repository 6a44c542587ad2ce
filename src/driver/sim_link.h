/* What the loader and the simulated driver agree on. */
#ifndef DRIVER_SIM_LINK_H
#define DRIVER_SIM_LINK_H

#include <stddef.h>
#include <stdint.h>

/* A version or memory size of 0 is the simulator's default. */
typedef struct sim_setup {
  int version, devices;
  uint64_t memory_mib, seed;
  const char *without; /* entry points to leave out, with commas between */
} sim_setup;

enum { SIM_MAX_DEVICES = 16 };

/* One file exports every generation's symbols, so the loader asks which of them the chosen generation has. */
typedef bool sim_exports_function(const char *name);
typedef sim_exports_function *sim_attach_function(const sim_setup *setup);
#define SIM_ATTACH_SYMBOL "cupr_sim_attach"

/* Shows the witness all that the simulator's compiled kernels depend on, beyond its own file. */
typedef void sim_identity_function(void (*witness)(void *data, const void *bytes, size_t size), void *data);
#define SIM_IDENTITY_SYMBOL "cupr_sim_identify"

#endif
