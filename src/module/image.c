#include "module/image.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static const char TRUNCATED[] = "it is cut short or damaged";

static bool within(uint64_t offset, uint64_t length, uint64_t bytes) {
  return offset <= bytes && length <= bytes - offset;
}

static const char *check_sections(const char *image, size_t bytes, const Elf64_Ehdr *header) {
  if (!header->e_shnum) return NULL;
  if (header->e_shentsize != sizeof(Elf64_Shdr) || header->e_shstrndx >= header->e_shnum ||
      !within(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), bytes))
    return TRUNCATED;
  for (size_t i = 0; i < header->e_shnum; i++) {
    Elf64_Shdr section;
    memcpy(&section, image + header->e_shoff + i * sizeof section, sizeof section);
    /* NVIDIA's own types include some that take no room in the file. */
    if (section.sh_type != SHT_NOBITS &&
        !within(section.sh_offset, section.sh_type < SHT_LOPROC ? section.sh_size : 0, bytes))
      return TRUNCATED;
  }
  return NULL;
}

static const char *check_cubin(const char *image, size_t bytes) {
  Elf64_Ehdr header;
  if (bytes < sizeof header) return TRUNCATED;
  memcpy(&header, image, sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_CUDA)
    return "it is a program or object file for a CPU. Build it with nvcc -cubin, -fatbin or -ptx";
  if (!header.e_shnum && !header.e_phnum) return TRUNCATED;
  if (header.e_phnum &&
      (header.e_phentsize != sizeof(Elf64_Phdr) || !within(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), bytes)))
    return TRUNCATED;
  for (size_t i = 0; i < header.e_phnum; i++) {
    Elf64_Phdr part;
    memcpy(&part, image + header.e_phoff + i * sizeof part, sizeof part);
    if (!within(part.p_offset, part.p_filesz, bytes)) return TRUNCATED;
  }
  return check_sections(image, bytes, &header);
}

static const char *check_fatbin(const char *image, size_t bytes) {
  struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t body_bytes;
  } header;
  struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t body_bytes;
  } member;
  if (bytes < sizeof header) return TRUNCATED;
  memcpy(&header, image, sizeof header);
  if (header.header_bytes < sizeof header || !header.body_bytes ||
      !within(header.header_bytes, header.body_bytes, bytes))
    return TRUNCATED;
  const uint64_t end = header.header_bytes + header.body_bytes;
  for (uint64_t at = header.header_bytes; at < end; at += member.header_bytes + member.body_bytes) {
    if (!within(at, sizeof member, end)) return TRUNCATED;
    memcpy(&member, image + at, sizeof member);
    if (member.header_bytes < sizeof member || !within(at + member.header_bytes, member.body_bytes, end))
      return TRUNCATED;
  }
  return NULL;
}

static const char *check_ptx(const char *text, size_t bytes) {
  size_t length = strlen(text);
  while (length < bytes && !text[length]) length++;
  if (length == bytes && strstr(text, ".version") && strstr(text, ".target")) return NULL;
  if (bytes >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
    return "it is UTF-16 text. Save it as UTF-8";
  return strstr(text, "__global__") ? "it is CUDA C source, which cupr_module_compile takes"
                                    : "it is not PTX, a cubin or a fatbin";
}

const char *image_check(const char *image, size_t bytes, image_format *format) {
  *format = IMAGE_PTX;
  if (!bytes) return "it is empty";
  if (bytes >= SELFMAG && memcmp(image, ELFMAG, SELFMAG) == 0) *format = IMAGE_CUBIN;
  if (bytes >= 4 && memcmp(image, "\x50\xed\x55\xba", 4) == 0) *format = IMAGE_FATBIN;
  return (*format == IMAGE_CUBIN ? check_cubin : *format == IMAGE_FATBIN ? check_fatbin : check_ptx)(image, bytes);
}

const char *skip_byte_order_mark(const char *text) { return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text; }
