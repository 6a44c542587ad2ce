/* Loading a kernel's shared object, and reading its symbols. */
#include "kernel.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A path that gdb and the sanitizers' symbolizers can open too. */
static void path_of(const object *loaded, char path[64]) {
  snprintf(path, 64, "/proc/%d/fd/%d", (int)getpid(), loaded->file);
}

static thread_local char load_error[256];

const char *object_load_error(void) { return load_error; }

bool object_load(char *bytes, size_t size, object *loaded) {
  *loaded = (object){.file = memfd_create("cuprum-kernels", MFD_CLOEXEC), .bytes = bytes, .size = size};
  char path[64];
  const char *why;
  path_of(loaded, path);
  if (loaded->file >= 0 && write(loaded->file, bytes, size) == (ssize_t)size)
    loaded->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!loaded->library) snprintf(load_error, sizeof load_error, "%s", (why = dlerror()) ? why : strerror(errno));
  if (loaded->library) loaded->link = dlsym(loaded->library, "cupr_sim_module");
  if (!loaded->link) return object_unload(loaded), false;
  loaded->link->services = &kernel_services;
  return true;
}

void object_unload(object *loaded) {
  char path[64];
  path_of(loaded, path);
  if (loaded->library) dlclose(loaded->library);
  /* If it stays loaded, its path must never name another object. */
  if (loaded->file >= 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD)) close(loaded->file);
  free(loaded->bytes);
}

bool is_relocatable(host_code code) {
  return code.size > sizeof(Elf64_Ehdr) && ((const Elf64_Ehdr *)(void *)code.bytes)->e_type == ET_REL;
}

typedef struct symbol_table {
  Elf64_Sym *first, *end;
  const char *names;
} symbol_table;

static symbol_table table_in(char *file, unsigned type) {
  const Elf64_Ehdr *const header = (const void *)file;
  const Elf64_Shdr *const sections = (const void *)(file + header->e_shoff);
  for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++)
    if (table->sh_type == type)
      return (symbol_table){(void *)(file + table->sh_offset), (void *)(file + table->sh_offset + table->sh_size),
                            file + sections[table->sh_link].sh_offset};
  return (symbol_table){};
}

void object_excuse_undefined(host_code code) {
  const symbol_table table = table_in(code.bytes, SHT_DYNSYM);
  for (Elf64_Sym *each = table.first; each != table.end; each++)
    if (each->st_name && !each->st_shndx)
      each->st_info = (unsigned char)ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(each->st_info));
}

static uintptr_t base_of(const object *loaded) {
  Dl_info info = {};
  dladdr(loaded->link, &info);
  return (uintptr_t)info.dli_fbase;
}

/* The full symbol table has static and hidden things too, which dladdr does not see. */
const char *object_name_at(const object *loaded, uintptr_t address) {
  const symbol_table table = table_in(loaded->bytes, SHT_SYMTAB);
  const uintptr_t offset = address - base_of(loaded);
  for (const Elf64_Sym *each = table.first; each != table.end; each++) {
    const unsigned type = ELF64_ST_TYPE(each->st_info);
    if (each->st_value == offset && (type == STT_FUNC || type == STT_OBJECT) && each->st_size &&
        !strchr(table.names + each->st_name, '.'))
      return table.names + each->st_name;
  }
  return nullptr;
}

uintptr_t object_variable(const object *loaded, const char *name, size_t *bytes) {
  const symbol_table table = table_in(loaded->bytes, SHT_SYMTAB);
  for (const Elf64_Sym *each = table.first; each != table.end; each++)
    if (ELF64_ST_TYPE(each->st_info) == STT_OBJECT && each->st_shndx && strcmp(table.names + each->st_name, name) == 0)
      return *bytes = each->st_size, base_of(loaded) + each->st_value;
  return 0;
}
