#include "os/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

os_library *os_library_open(const char *name_or_path) { return dlopen(name_or_path, RTLD_NOW | RTLD_LOCAL); }

const char *os_library_error(void) {
  const char *const text = dlerror();
  return text ? text : "no reason given";
}

os_function os_library_symbol(os_library *library, const char *name) {
  const void *const address = dlsym(library, name);
  os_function function;
  memcpy(&function, &address, sizeof function);
  return function;
}

const char *os_library_path(os_library *library) {
  const struct link_map *map;
  return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

/* Empty for the main program. */
static const char *own_path(void) {
  static const char anchor = 0;
  Dl_info info;
  void *map;
  return dladdr1(&anchor, &info, &map, RTLD_DL_LINKMAP) ? ((const struct link_map *)map)->l_name : "";
}

void os_own_folder(char folder[OS_PATH_MAX]) {
  const char *const path = own_path();
  char *const slash = realpath(*path ? path : "/proc/self/exe", folder) ? strrchr(folder, '/') : folder;
  *slash = '\0';
}

void os_pin_own_code(void) {
  if (*own_path()) dlopen(own_path(), RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

/* The loader takes a library of that name that is open already; else one from its search path, or from its cache. */
void os_library_foresee(const char *name, void (*visit)(const char *path, void *data), void *data) {
  void *const program = dlopen(nullptr, RTLD_LAZY), *const open = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  Dl_serinfo size;
  Dl_serinfo *const folders =
      program && dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0 ? malloc(size.dls_size) : nullptr;
  if (open) visit(os_library_path(open), data);
  if (folders && (*folders = size, dlinfo(program, RTLD_DI_SERINFO, folders) == 0))
    for (unsigned i = 0; i < folders->dls_cnt; i++) {
      char path[OS_PATH_MAX];
      snprintf(path, sizeof path, "%s/%s", folders->dls_serpath[i].dls_name, name);
      visit(path, data);
    }
  visit("/etc/ld.so.cache", data);
  free(folders);
  if (open) dlclose(open);
  if (program) dlclose(program);
}
