/* Errors: a few codes to branch on, and the detail in a message for each thread. */
#ifndef CUPRUM_ERROR_H
#define CUPRUM_ERROR_H

#include "types.h"

#include <stdio.h>
#include <stdlib.h>

/** What a call that can fail returns. The numbers never change. */
typedef enum cupr_status {
  CUPR_OK = 0,
  CUPR_ERR_ARGUMENT, /* refused before anything was queued */
  CUPR_ERR_NO_DRIVER,
  CUPR_ERR_NO_DEVICE,
  CUPR_ERR_UNSUPPORTED, /* by this driver or GPU; the message says what would support it */
  CUPR_ERR_OUT_OF_MEMORY,
  CUPR_ERR_NOT_FOUND,
  CUPR_ERR_COMPILE,
  CUPR_ERR_CAPTURE,
  CUPR_ERR_IO,
  CUPR_ERR_DEVICE_LOST, /* a kernel faulted: the context is dead */
  CUPR_ERR_FORKED,      /* this process was forked from one that had started CUDA */
  CUPR_ERR_DRIVER
} cupr_status;

/** The status as it is spelled in C, such as "CUPR_ERR_IO". Never NULL. */
CUPR_API const char *cupr_status_name(cupr_status status);

/** This thread's last failure: what, on what, and why. Empty before the first; valid until the next. */
CUPR_API const char *cupr_error_message(void);

/** The CUresult behind this thread's last failure, or 0 if the driver had no part in it. */
CUPR_API int cupr_error_driver_code(void);

/** The library's version, as "major.minor.patch". */
CUPR_API const char *cupr_version(void);

/** Returns a failed status from the enclosing function. */
#define CUPR_TRY(...)                                                                                                  \
  do {                                                                                                                 \
    const cupr_status cupr_tried_ = (__VA_ARGS__);                                                                     \
    if (cupr_tried_ != CUPR_OK) return cupr_tried_;                                                                    \
  } while (0)

/** On failure prints file, line and message, and exits with 1. The library itself never prints or exits. */
#define CUPR_MUST(...)                                                                                                 \
  do {                                                                                                                 \
    const cupr_status cupr_needed_ = (__VA_ARGS__);                                                                    \
    if (cupr_needed_ != CUPR_OK) {                                                                                     \
      fprintf(stderr, "%s:%d: %s (%s)\n", __FILE__, __LINE__, cupr_error_message(), cupr_status_name(cupr_needed_));   \
      exit(1);                                                                                                         \
    }                                                                                                                  \
  } while (0)

#endif
