/* The sanitizers' calls. Each is NULL unless the program has that sanitizer. */
#ifndef SIM_SANITIZERS_H
#define SIM_SANITIZERS_H

#include <stddef.h>

// NOLINTBEGIN
void __sanitizer_start_switch_fiber(void **save, const void *bottom, size_t bytes) __attribute__((weak));
void __sanitizer_finish_switch_fiber(void *save, const void **bottom, size_t *bytes) __attribute__((weak));
void __asan_poison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));
void __asan_unpoison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));
void *__asan_region_is_poisoned(void *address, size_t bytes) __attribute__((weak));
void __asan_init(void) __attribute__((weak));
void __tsan_init(void) __attribute__((weak));
// NOLINTEND

#endif
