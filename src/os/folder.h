/* What a cache needs of the file system. */
#ifndef OS_FOLDER_H
#define OS_FOLDER_H

#include "os/file.h"

/* Changes whenever the file does, unless that is within one tick of the file system's clock. It has no padding. */
typedef struct os_stamp {
  uint64_t device, inode, bytes, written_ns, changed_ns;
  uint64_t type; /* one of the next four */
} os_stamp;
enum { OS_MISSING, OS_REGULAR, OS_FOLDER, OS_OTHER };

os_stamp os_stamp_of(const char *path);
/* On the clock that stamps use. */
uint64_t os_wall_nanoseconds(void);
/* With links followed. False if there is no such file. */
bool os_real_path(const char *path, char real[OS_PATH_MAX]);

/* os_read_file of a regular file that only this user, or root, could have written. Marks it as used now. */
int os_read_private_file(const char *path, size_t limit, char **contents, size_t *bytes);
/* Makes the folders that are missing, and replaces the file at one stroke. Only this user can read either. */
bool os_write_private_file(const char *path, const void *contents, size_t bytes);
/* Removes the files whose names hold `mark`, the longest unused first, until they are within both limits. */
void os_trim_folder(const char *folder, const char *mark, uint64_t most_bytes, size_t most_files);

#endif
