/* Carrying the host's code in the forms of PTX and cubin. */
#include "kernel.h"

#include <elf.h>
#include <string.h>

static const char OBJECT_MARK[] = "// cuprum simulator object: ";
#define EXPRESSION_MARK "\n// name expression %zu: "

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
  if (!out) return nullptr;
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
  return fclose(out) == 0 ? text : nullptr;
}

typedef struct cubin_header {
  Elf64_Ehdr file;
  Elf64_Phdr text;
} cubin_header;

char *image_write_cubin(const char *ptx, size_t *size) {
  const size_t length = strlen(ptx) + 1;
  cubin_header *const cubin = malloc(*size = sizeof *cubin + length);
  if (!cubin) return nullptr;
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
    if (cubin->file.e_shnum || cubin->file.e_phnum != 1 || cubin->file.e_phoff != sizeof cubin->file) return nullptr;
    text += cubin->text.p_offset;
  }
  if (!(text = strstr(text, OBJECT_MARK))) return nullptr;
  char *letters;
  *size = strtoul(text + strlen(OBJECT_MARK), &letters, 10);
  char *const bytes =
      *size && *letters++ == ' ' && strspn(letters, "abcdefghijklmnop") / 2 == *size ? malloc(*size) : nullptr;
  for (size_t i = 0; bytes && i < *size; i++)
    bytes[i] = (char)((letters[2 * i] - 'a') | (letters[2 * i + 1] - 'a') << 4);
  return bytes;
}

char *image_read_symbol(const char *ptx, size_t expression) {
  char mark[64];
  const int length = snprintf(mark, sizeof mark, EXPRESSION_MARK, expression);
  const char *const line = strstr(ptx, mark);
  return line ? strndup(line + length, strcspn(line + length, "\n")) : nullptr;
}
