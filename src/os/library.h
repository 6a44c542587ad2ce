/* Dynamic loading. Nothing is ever unloaded: NVIDIA's libraries do not survive it. */
#ifndef OS_LIBRARY_H
#define OS_LIBRARY_H

#include "os/file.h"

typedef struct os_library os_library;
typedef void (*os_function)(void);

/* NULL on failure, and then os_library_error says why. */
os_library *os_library_open(const char *name_or_path);
const char *os_library_error(void);
/* Loads nothing, but visits the paths of the files, present or not, that decide what opening this name would give. */
void os_library_foresee(const char *name, void (*visit)(const char *path, void *data), void *data);

os_function os_library_symbol(os_library *library, const char *name);

/* Where the library was found; valid as long as the process. */
const char *os_library_path(os_library *library);

/* The folder of the shared library or program that holds this code. */
void os_own_folder(char folder[OS_PATH_MAX]);

/* Keeps this code mapped through dlclose, since its threads and exit hook outlive the handle. */
void os_pin_own_code(void);

#endif
