/* The loaded driver. Its state is written once, by driver_open, and only read afterwards. */
#ifndef DRIVER_DRIVER_H
#define DRIVER_DRIVER_H

#include "driver/abi.h"
#include "driver/sim_link.h"
#include "driver/table.h"
#include "os/library.h"

#include <cuprum/error.h>

#define DRIVER_MEMBER(name, since, need, parameters) CUresult(*name) parameters;

/* An optional entry point is NULL when the driver lacks it, or CUPRUM_MAX_CUDA rules it out. */
extern struct driver_table {
  DRIVER_ENTRY_POINTS(DRIVER_MEMBER)
} cu;

extern struct driver_state {
  os_library *library;
  sim_exports_function *sim_exports; /* NULL for a real driver */
  int own_version, version;
} driver;

typedef struct driver_choice {
  const char *library; /* NULL for the system's, "sim", or a path */
  int max_version;     /* 0 for no cap */
  sim_setup sim;
} driver_choice;

enum { OLDEST_VERSION = 9000, DRIVER_MESSAGE_BYTES = 1024 };

/* On failure, `why` names the cause and the cure, *code is the driver's own, and another call may try again. */
cupr_status driver_open(const driver_choice *choice, char why[DRIVER_MESSAGE_BYTES], CUresult *code);

/* Any export of the driver's library, whatever the cap. */
os_function driver_symbol(const char *name);

void driver_log_start(void);
/* Why the driver gave this thread that result, once; or an empty text. */
const char *driver_log_take(CUresult result);

/* Failures of our own that travel as a CUresult. */
enum {
  RESULT_FORKED = -1,
  RESULT_NO_HOST_MEMORY = -2,
  RESULT_UNORDERED = -3,
  RESULT_OLD_DRIVER = -4,
  RESULT_PAST_LIMIT = -5
};

typedef struct result_meaning {
  const char *name, *text;
  CUresult code;
  cupr_status status;
} result_meaning;

const result_meaning *result_meaning_of(CUresult result);

/* For a public constant that goes to the driver as it is, or comes from it. */
#define SAME_NUMBER(ours, cudas) static_assert((int)(ours) == (cudas), #ours " must be " #cudas)

/* For "%d.%d". */
#define VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

#endif
