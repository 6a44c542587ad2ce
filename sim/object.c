/* Loading a kernel's shared object, and carrying it in the forms of PTX and cubin. */
#include "kernel.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char OBJECT_MARK[] = "// cuprum simulator object: ";
#define EXPRESSION_MARK "\n// name expression %zu: "

/* A path that gdb and the sanitizers' symbolizers can open too. */
static void path_of(const object *loaded, char path[64]) {
  snprintf(path, 64, "/proc/%d/fd/%d", (int)getpid(), loaded->file);
}

static _Thread_local char load_error[256];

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
  return (symbol_table){0};
}

void object_excuse_undefined(host_code code) {
  const symbol_table table = table_in(code.bytes, SHT_DYNSYM);
  for (Elf64_Sym *each = table.first; each != table.end; each++)
    if (each->st_name && !each->st_shndx)
      each->st_info = (unsigned char)ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(each->st_info));
}

static uintptr_t base_of(const object *loaded) {
  Dl_info info = {0};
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
  return NULL;
}

uintptr_t object_variable(const object *loaded, const char *name, size_t *bytes) {
  const symbol_table table = table_in(loaded->bytes, SHT_SYMTAB);
  for (const Elf64_Sym *each = table.first; each != table.end; each++)
    if (ELF64_ST_TYPE(each->st_info) == STT_OBJECT && each->st_shndx && strcmp(table.names + each->st_name, name) == 0)
      return *bytes = each->st_size, base_of(loaded) + each->st_value;
  return 0;
}

static void write_entry(FILE *out, const object *loaded, const sim_kernel *kernel) {
  if (kernel->next) write_entry(out, loaded, kernel->next); /* the list is in reverse */
  const char *const name = object_name_at(loaded, (uintptr_t)kernel->function);
  if (!name) return;
  fprintf(out, "\n.visible .entry %s(", name);
  for (unsigned i = 0; i < kernel->count; i++) {
    const sim_parameter *const each = &kernel->parameters[i];
    fprintf(out, "%s\n\t.param ", i ? "," : "");
    if (each->kind == SIM_STRUCT)
      fprintf(out, ".align %u .b8 param_%u[%u]", each->alignment, i, each->bytes);
    else
      fprintf(out, ".%c%u param_%u", each->kind == SIM_FLOAT ? 'f' : 'u', 8 * each->bytes, i);
  }
  fputs("\n)\n{\n}\n", out);
}

/* No GPU has this target, so a real driver refuses the text and never runs its empty kernels. */
char *image_write_ptx(const object *loaded, host_code carried) {
  char *text;
  size_t size;
  FILE *const out = open_memstream(&text, &size);
  if (!out) return NULL;
  fputs(".version 6.0\n.target cuprum_simulator\n.address_size 64\n", out);
  if (loaded->link->kernels) write_entry(out, loaded, loaded->link->kernels);
  for (const sim_place *each = loaded->link->named; each; each = each->next) {
    const char *const symbol = object_name_at(loaded, (uintptr_t)each->address);
    if (symbol) fprintf(out, EXPRESSION_MARK "%s", (size_t)each->number, symbol);
  }
  fprintf(out, "\n%s%zu ", OBJECT_MARK, carried.size);
  for (size_t i = 0; i < 2 * carried.size; i++)
    putc_unlocked('a' + ((unsigned char)carried.bytes[i / 2] >> i % 2 * 4 & 15), out);
  fputc('\n', out);
  return fclose(out) == 0 ? text : NULL;
}

typedef struct cubin_header {
  Elf64_Ehdr file;
  Elf64_Phdr text;
} cubin_header;

char *image_write_cubin(const char *ptx, size_t *size) {
  const size_t length = strlen(ptx) + 1;
  cubin_header *const cubin = malloc(*size = sizeof *cubin + length);
  if (!cubin) return NULL;
  *cubin = (cubin_header){{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                           .e_machine = EM_CUDA,
                           .e_phoff = sizeof cubin->file,
                           .e_phentsize = sizeof cubin->text,
                           .e_phnum = 1},
                          {.p_type = PT_NOTE, .p_offset = sizeof *cubin, .p_filesz = length}};
  memcpy(cubin + 1, ptx, length);
  return (char *)cubin;
}

char *image_read_object(const void *image, size_t *size) {
  const char *text = image;
  if (strncmp(text, ELFMAG, SELFMAG) == 0) {
    const cubin_header *const cubin = image;
    if (cubin->file.e_shnum || cubin->file.e_phnum != 1 || cubin->file.e_phoff != sizeof cubin->file) return NULL;
    text += cubin->text.p_offset;
  }
  if (!(text = strstr(text, OBJECT_MARK))) return NULL;
  char *letters;
  *size = strtoul(text + strlen(OBJECT_MARK), &letters, 10);
  char *const bytes =
      *size && *letters++ == ' ' && strspn(letters, "abcdefghijklmnop") / 2 == *size ? malloc(*size) : NULL;
  for (size_t i = 0; bytes && i < *size; i++)
    bytes[i] = (char)((letters[2 * i] - 'a') | (letters[2 * i + 1] - 'a') << 4);
  return bytes;
}

char *image_read_symbol(const char *ptx, size_t expression) {
  char mark[64];
  const int length = snprintf(mark, sizeof mark, EXPRESSION_MARK, expression);
  const char *const line = strstr(ptx, mark);
  return line ? strndup(line + length, strcspn(line + length, "\n")) : NULL;
}
