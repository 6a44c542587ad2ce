#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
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

int os_read_open_file(int descriptor, size_t limit, char **contents, size_t *bytes) {
  *contents = nullptr;
  *bytes = 0;
  const int error = descriptor < 0 ? errno : read_to_end(descriptor, limit, contents, bytes);
  if (error) {
    free(*contents);
    *contents = nullptr;
  }
  return error;
}

int os_read_file(const char *path, size_t limit, char **contents, size_t *bytes) {
  const int file = open(path, O_RDONLY | O_CLOEXEC), error = os_read_open_file(file, limit, contents, bytes);
  if (file >= 0) close(file);
  return error;
}

int os_file_describe(int descriptor, os_file_facts *facts) {
  struct stat status;
  if (fstat(descriptor, &status) != 0) return errno;
  const int flags = fcntl(descriptor, F_GETFL);
  *facts = (os_file_facts){S_ISREG(status.st_mode), lseek(descriptor, 0, SEEK_CUR) >= 0, flags & O_APPEND,
                           flags & O_DIRECT, (uint64_t)status.st_size};
  return 0;
}

/* A closed pipe must be an error, and not the end of the process. */
static ssize_t write_without_signal(int descriptor, const char *memory, size_t bytes) {
  sigset_t pipe_signal, before;
  sigemptyset(&pipe_signal);
  sigaddset(&pipe_signal, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
  const ssize_t written = write(descriptor, memory, bytes);
  const int error = errno;
  if (written < (ssize_t)bytes && !sigismember(&before, SIGPIPE))
    sigtimedwait(&pipe_signal, nullptr, &(struct timespec){});
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
  return written;
}

int os_file_move(int descriptor, bool writing, char *memory, size_t bytes, int64_t offset) {
  for (size_t done = 0; done < bytes;) {
    char *const at = memory + done;
    const size_t left = bytes - done;
    const off_t position = offset + (off_t)done;
    const ssize_t moved =
        offset == OS_NEXT_BYTES
            ? (writing ? write_without_signal(descriptor, at, left) : read(descriptor, at, left))
            : (writing ? pwrite(descriptor, at, left, position) : pread(descriptor, at, left, position));
    if (moved == 0) return OS_END_OF_FILE;
    if (moved > 0)
      done += (size_t)moved;
    else if (errno == EAGAIN && fcntl(descriptor, F_GETFL) & O_NONBLOCK)
      poll(&(struct pollfd){descriptor, writing ? POLLOUT : POLLIN, 0}, 1, -1);
    else if (errno != EINTR)
      return errno;
  }
  return 0;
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
  if (glob(whole, GLOB_NOSORT, nullptr, &found) != 0) return false;
  qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, highest_version_first);
  bool accepted = false;
  for (size_t i = 0; i < found.gl_pathc && !accepted; i++) accepted = visit(found.gl_pathv[i], data);
  globfree(&found);
  return accepted;
}

const char *os_error_text(int error) { return strerror(error); }
