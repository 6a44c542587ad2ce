#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int read_to_end(int file, size_t limit, char **contents, size_t *bytes) {
  struct stat status;
  if (fstat(file, &status) != 0) return errno;
  if ((size_t)status.st_size > limit) return EFBIG;
  size_t capacity = 0;
  for (;;) {
    if (*bytes == capacity) { /* pipes and /proc give no size */
      capacity = capacity ? 2 * capacity : (size_t)status.st_size + 4096;
      char *const grown = realloc(*contents, capacity + 1);
      if (!grown) return ENOMEM;
      *contents = grown;
    }
    const ssize_t got = read(file, *contents + *bytes, capacity - *bytes);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return errno;
    if (got > 0) *bytes += (size_t)got;
    if (*bytes > limit) return EFBIG;
  }
  (*contents)[*bytes] = '\0';
  return 0;
}

int os_read_file(const char *path, size_t limit, char **contents, size_t *bytes) {
  *contents = NULL;
  *bytes = 0;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  const int error = file < 0 ? errno : read_to_end(file, limit, contents, bytes);
  if (file >= 0) close(file);
  if (error) {
    free(*contents);
    *contents = NULL;
  }
  return error;
}

static int highest_version_first(const void *a, const void *b) {
  return strverscmp(*(char *const *)b, *(char *const *)a);
}

bool os_find_paths(const char *folder, const char *pattern, bool (*visit)(const char *path, void *data), void *data) {
  char whole[2 * OS_PATH_MAX];
  size_t length = 0;
  for (; *folder && length < OS_PATH_MAX; folder++) {
    if (strchr("*?[\\", *folder)) whole[length++] = '\\';
    whole[length++] = *folder;
  }
  snprintf(whole + length, sizeof whole - length, "%s", pattern);
  glob_t found;
  if (glob(whole, GLOB_NOSORT, NULL, &found) != 0) return false;
  qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, highest_version_first);
  bool accepted = false;
  for (size_t i = 0; i < found.gl_pathc && !accepted; i++) accepted = visit(found.gl_pathv[i], data);
  globfree(&found);
  return accepted;
}

const char *os_error_text(int error) { return strerror(error); }
