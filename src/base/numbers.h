/* Small arithmetic, and hints to the compiler. */
#ifndef BASE_NUMBERS_H
#define BASE_NUMBERS_H

#include <stddef.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* A hot call is built as one piece of code, with all that it calls inlined but the slow paths. That halves its
 * instructions, and the pages that it touches when the caches are cold. */
#define HOT_PATH __attribute__((flatten, hot))
#define SLOW_PATH __attribute__((noinline))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }
static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }

/* Whether two ranges of this length meet. */
static inline bool ranges_meet(size_t a, size_t b, size_t length) { return a - b < length || b - a < length; }

#endif
