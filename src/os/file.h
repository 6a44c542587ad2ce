/* Files. Functions that return an int give 0 or an errno value. */
#ifndef OS_FILE_H
#define OS_FILE_H

#include <stdbool.h>
#include <stddef.h>

enum { OS_PATH_MAX = 4096 };

/* The whole of a file or pipe, in malloc memory with a NUL after it. EFBIG past the limit. */
int os_read_file(const char *path, size_t limit, char **contents, size_t *bytes);

/* Calls visit for each path that is `folder` (taken literally) followed by a match of `pattern`, highest version
 * first, until one call returns true. Returns whether one did. */
bool os_find_paths(const char *folder, const char *pattern, bool (*visit)(const char *path, void *data), void *data);

const char *os_error_text(int error);

#endif
