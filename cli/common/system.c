/* The clock, and files. */
#include "command.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void check_writable(const char *path) {
  char folder[PATH_MAX];
  struct stat status;
  snprintf(folder, sizeof folder, "%s", path);
  const bool exists = stat(path, &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) fail("cannot write %s: it is a folder", path);
  if (access(exists ? path : dirname(folder), W_OK) != 0) fail("cannot write %s: %s", path, strerror(errno));
}

const char *beside_us(const char *name) {
  char path[PATH_MAX];
  if (!realpath("/proc/self/exe", path)) fail("cannot find this program's folder: %s", strerror(errno));
  return say("%s/%s", dirname(path), name);
}
