#include "os/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static uint64_t nanoseconds(struct timespec time) {
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

os_stamp os_stamp_of(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0) return (os_stamp){};
  return (os_stamp){status.st_dev,
                    status.st_ino,
                    (uint64_t)status.st_size,
                    nanoseconds(status.st_mtim),
                    nanoseconds(status.st_ctim),
                    S_ISREG(status.st_mode)   ? OS_REGULAR
                    : S_ISDIR(status.st_mode) ? OS_FOLDER
                                              : OS_OTHER};
}

uint64_t os_wall_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return nanoseconds(now);
}

bool os_real_path(const char *path, char real[OS_PATH_MAX]) { return realpath(path, real) != nullptr; }

int os_read_private_file(const char *path, size_t limit, char **contents, size_t *bytes) {
  struct stat status;
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return errno;
  const bool trusted = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
                       (status.st_uid == geteuid() || !status.st_uid) && !(status.st_mode & (S_IWGRP | S_IWOTH));
  const int error = trusted ? os_read_open_file(file, limit, contents, bytes) : EACCES;
  if (!error) futimens(file, nullptr);
  close(file);
  return error;
}

static void make_parents(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

bool os_write_private_file(const char *path, const void *contents, size_t bytes) {
  char draft[OS_PATH_MAX];
  struct rlimit limit; /* a write past it would end the process */
  if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= OS_PATH_MAX ||
      (!getrlimit(RLIMIT_FSIZE, &limit) && bytes > limit.rlim_cur))
    return false;
  make_parents(draft);
  const int file = mkostemp(draft, O_CLOEXEC);
  if (file < 0) return false;
  const bool written = os_file_move(file, true, (char *)(uintptr_t)contents, bytes, 0) == 0;
  if (close(file) == 0 && written && rename(draft, path) == 0) return true;
  unlink(draft);
  return false;
}

typedef struct listed_file {
  uint64_t used_ns, bytes;
  const char *name;
} listed_file;

static int latest_first(const void *a, const void *b) {
  const uint64_t first = ((const listed_file *)a)->used_ns, second = ((const listed_file *)b)->used_ns;
  return (first < second) - (first > second);
}

void os_trim_folder(const char *folder, const char *mark, uint64_t most_bytes, size_t most_files) {
  struct dirent **names = nullptr;
  struct stat status;
  const int at = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
            found = at < 0 ? 0 : scandir(folder, &names, nullptr, nullptr);
  listed_file *const files = found > 0 ? calloc((size_t)found, sizeof *files) : nullptr;
  size_t count = 0;
  for (int i = 0; files && i < found; i++)
    if (strstr(names[i]->d_name, mark) && fstatat(at, names[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
      files[count++] = (listed_file){nanoseconds(status.st_mtim), (uint64_t)status.st_size, names[i]->d_name};
  if (count) qsort(files, count, sizeof *files, latest_first);
  uint64_t total = 0;
  for (size_t i = 0; i < count; i++)
    if ((total += files[i].bytes) > most_bytes || i >= most_files) unlinkat(at, files[i].name, 0);
  for (int i = 0; i < found; i++) free(names[i]);
  free(names);
  free(files);
  if (at >= 0) close(at);
}
