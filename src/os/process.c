#include "os/process.h"

#include "os/file.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SMALL_FILE = 1 << 16 };

const char *os_environment(const char *name) {
  const char *const value = secure_getenv(name);
  return value && *value ? value : nullptr;
}

void os_on_fork(void (*handler)(void)) { pthread_atfork(nullptr, nullptr, handler); }

/* The nth number in a cgroup file; 0 for "max", or if there is no such file. */
static long cgroup_number(const char *mount, const char *group, const char *file, int nth) {
  char path[PATH_MAX], *text;
  size_t bytes;
  snprintf(path, sizeof path, "/sys/fs/cgroup%s%s/%s", mount, group, file);
  if (os_read_file(path, SMALL_FILE, &text, &bytes) != 0) return 0;
  long number = 0;
  char *at = text;
  for (int i = 0; i <= nth; i++) number = strtol(at, &at, 10);
  free(text);
  return number;
}

/* A quota on any ancestor binds too. Shortens `group` on the way up. */
static long within_quota(long cpus, char *group, bool version2) {
  for (;;) {
    const long quota =
        version2 ? cgroup_number("", group, "cpu.max", 0) : cgroup_number("/cpu", group, "cpu.cfs_quota_us", 0);
    const long period =
        version2 ? cgroup_number("", group, "cpu.max", 1) : cgroup_number("/cpu", group, "cpu.cfs_period_us", 0);
    if (quota > 0 && period > 0 && quota / period < cpus) cpus = quota / period;
    char *const slash = strrchr(group, '/');
    if (!slash) return cpus;
    *slash = '\0';
  }
}

unsigned os_usable_cpus(void) {
  cpu_set_t set;
  long cpus = sched_getaffinity(getpid(), sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
  char *groups, *rest;
  size_t bytes;
  if (os_read_file("/proc/self/cgroup", SMALL_FILE, &groups, &bytes) == 0) {
    for (char *line = strtok_r(groups, "\n", &rest); line; line = strtok_r(nullptr, "\n", &rest)) {
      char *const group = strchr(line, '/');
      const bool version2 = strncmp(line, "0::", 3) == 0;
      if (group && (version2 || strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:")))
        cpus = within_quota(cpus, group, version2);
    }
    free(groups);
  }
  return cpus > 1 ? (unsigned)cpus : 1;
}

uint32_t os_process_id(void) { return (uint32_t)getpid(); }

uint32_t os_user_id(void) { return geteuid(); }
