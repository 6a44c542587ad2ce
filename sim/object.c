/* Loading a kernel's shared object, and carrying it in the forms of PTX and cubin. */
#include "kernel.h"

#include <dlfcn.h>
#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char OBJECT_MARK[] = "// cuprum simulator object: ";

/* A path that gdb and the sanitizers' symbolizers can open too. */
static void path_of(const object *loaded, char path[64]) {
  snprintf(path, 64, "/proc/%d/fd/%d", (int)getpid(), loaded->file);
}

bool object_load(char *bytes, size_t size, object *loaded) {
  *loaded = (object){.file = memfd_create("cuprum-kernels", MFD_CLOEXEC), .bytes = bytes, .size = size};
  char path[64];
  path_of(loaded, path);
  if (loaded->file >= 0 && write(loaded->file, bytes, size) == (ssize_t)size)
    loaded->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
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

/* The full symbol table has static and hidden kernels too, which dladdr does not see. */
const char *object_name_of(const object *loaded, const sim_kernel *kernel) {
  Dl_info info;
  if (!dladdr(loaded->link, &info)) return NULL;
  const uintptr_t offset = (uintptr_t)kernel->function - (uintptr_t)info.dli_fbase;
  const Elf64_Ehdr *const header = (const void *)loaded->bytes;
  const Elf64_Shdr *const sections = (const void *)(loaded->bytes + header->e_shoff);
  for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
    const Elf64_Sym *const symbols = (const void *)(loaded->bytes + table->sh_offset);
    for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols; i++) {
      const char *const name = loaded->bytes + sections[table->sh_link].sh_offset + symbols[i].st_name;
      if (symbols[i].st_value == offset && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && !strchr(name, '.'))
        return name;
    }
  }
  return NULL;
}

static void write_entry(FILE *out, const object *loaded, const sim_kernel *kernel) {
  if (kernel->next) write_entry(out, loaded, kernel->next); /* the list is in reverse */
  const char *const name = object_name_of(loaded, kernel);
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
char *image_write_ptx(const object *loaded) {
  char *text;
  size_t size;
  FILE *const out = open_memstream(&text, &size);
  if (!out) return NULL;
  fputs(".version 6.0\n.target cuprum_simulator\n.address_size 64\n", out);
  if (loaded->link->kernels) write_entry(out, loaded, loaded->link->kernels);
  fprintf(out, "\n%s%zu ", OBJECT_MARK, loaded->size);
  for (size_t i = 0; i < 2 * loaded->size; i++)
    putc_unlocked('a' + ((unsigned char)loaded->bytes[i / 2] >> i % 2 * 4 & 15), out);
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
