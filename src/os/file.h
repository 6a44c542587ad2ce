/* Files. Functions that return an int give 0 or an errno value. */
#ifndef OS_FILE_H
#define OS_FILE_H

#include <stddef.h>
#include <stdint.h>

enum { OS_PATH_MAX = 4096 };

/* The whole of a file or pipe, in malloc memory with a NUL after it. EFBIG past the limit. */
int os_read_file(const char *path, size_t limit, char **contents, size_t *bytes);
/* The same for what open() has just returned. */
int os_read_open_file(int descriptor, size_t limit, char **contents, size_t *bytes);

/* Calls visit for each path that is `folder` (taken literally) followed by a match of `pattern`, highest version
 * first, until one call returns true. Returns whether one did. */
bool os_find_paths(const char *folder, const char *pattern, bool (*visit)(const char *path, void *data), void *data);

typedef struct os_file_facts {
  bool regular, seekable, appends, direct;
  uint64_t bytes;
} os_file_facts;

int os_file_describe(int descriptor, os_file_facts *facts);

enum { OS_END_OF_FILE = -1, OS_NEXT_BYTES = -1 };

/* Reads or writes all the bytes, at an offset or at OS_NEXT_BYTES, waiting as long as that takes. May give
 * OS_END_OF_FILE. */
int os_file_move(int descriptor, bool writing, char *memory, size_t bytes, int64_t offset);

const char *os_error_text(int error);

#endif
