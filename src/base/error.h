/* Setting the thread's error message. Inner functions pass a CUresult up; the public call words the failure. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/numbers.h"
#include "driver/features.h"

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* No argument may point into the present message. */
PRINTF_LIKE(2) __attribute__((cold, noinline)) void error_set(CUresult code, const char *format, ...);

/* Ledger not held. Sets "<text>: <what the result means>". */
PRINTF_LIKE(2) __attribute__((cold, noinline)) cupr_status error_set_result(CUresult result, const char *format, ...);

/* Puts a few words before a short message. */
PRINTF_LIKE(1) __attribute__((cold, noinline)) void error_prefix(const char *format, ...);

/* Adds a log of any length to a short message, on a new line. */
void error_append(const char *log);

/* FAIL(status, format, ...) yields the status. */
#define FAIL(status, ...) (error_set(CUDA_SUCCESS, __VA_ARGS__), (cupr_status)(status))
#define REFUSE(...) FAIL(CUPR_ERR_ARGUMENT, __VA_ARGS__)

/* CHECK(CUresult, format, ...) yields CUPR_OK, or the result's status. The text says what could not be done. */
#define CHECK(call, ...)                                                                                               \
  __extension__({                                                                                                      \
    const CUresult checked = (call);                                                                                   \
    const cupr_status failure = checked ? error_set_result(checked, __VA_ARGS__) : CUPR_OK;                            \
    if (checked && !failure) unreachable();                                                                            \
    failure;                                                                                                           \
  })

/* QUIETLY(call) yields the status of an attempt whose failure the user must not see: it leaves the message alone. */
#define QUIETLY(call) (error_mute(), error_unmute(call))
void error_mute(void);
cupr_status error_unmute(cupr_status passed_through);

/* Returns from a public call if the driver lacks a feature of driver/features.h. */
#define NEED_FEATURE(which)                                                                                            \
  do {                                                                                                                 \
    if (!driver_has(which)) return error_lacks(which);                                                                 \
  } while (0)
__attribute__((cold)) cupr_status error_lacks(cupr_feature which);

/* Returns from a public call if an argument is NULL. */
#define NEED(argument)                                                                                                 \
  do {                                                                                                                 \
    if (!(argument)) return REFUSE("%s: `%s` is NULL", __func__, #argument);                                           \
  } while (0)

/* The same for an output, which it clears. */
#define NEED_OUTPUT(output)                                                                                            \
  do {                                                                                                                 \
    NEED(output);                                                                                                      \
    __builtin_memset(output, 0, sizeof(typeof(*(output))));                                                            \
  } while (0)

static inline bool all_zero(const uint64_t *words, size_t count) {
  uint64_t any = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < count; i++) any |= words[i];
  return !any;
}

/* Returns from a public call if a struct's reserved space is in use. */
#define NEED_RESERVED_ZERO(options)                                                                                    \
  do {                                                                                                                 \
    if (!all_zero((options)->reserved, sizeof(options)->reserved / sizeof(uint64_t)))                                  \
      return REFUSE("%s: the reserved fields of `%s` are not zero. Initialise the whole struct, as in {0}", __func__,  \
                    #options);                                                                                         \
  } while (0)

/* Replaces NULL options by the defaults, and checks others. */
#define TAKE_OPTIONS(options)                                                                                          \
  do {                                                                                                                 \
    static const typeof(*(options)) defaults;                                                                          \
    if (options)                                                                                                       \
      NEED_RESERVED_ZERO(options);                                                                                     \
    else                                                                                                               \
      (options) = &defaults;                                                                                           \
  } while (0)

#endif
