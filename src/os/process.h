/* The process: its environment, its forks, and its share of the CPUs. */
#ifndef OS_PROCESS_H
#define OS_PROCESS_H

#include <stdint.h>

/* NULL if the variable is unset or empty, or the program runs with raised privileges. */
const char *os_environment(const char *name);

uint32_t os_process_id(void);
uint32_t os_user_id(void);

/* Runs the handler in the child of every later fork. */
void os_on_fork(void (*handler)(void));

/* How many threads can run at once, by affinity and by cgroup quota. At least 1. */
unsigned os_usable_cpus(void);

#endif
