#include "module/format.h"

#include <elf.h>
#include <stdint.h>
#include <string.h>

static const char TRUNCATED[] = "it is cut short or damaged";

static bool within(uint64_t offset, uint64_t length, uint64_t bytes) {
  return offset <= bytes && length <= bytes - offset;
}

static const char *check_sections(const char *image, size_t bytes, const Elf64_Ehdr *header) {
  if (!header->e_shnum) return nullptr;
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
  return nullptr;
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
  return nullptr;
}

const char *format_check_text(const char *text, size_t bytes) {
  size_t length = strlen(text);
  while (length < bytes && !text[length]) length++;
  if (bytes >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
    return "it is UTF-16 text. Save it as UTF-8";
  return length == bytes ? nullptr : "it is not text, or not UTF-8";
}

static const char *check_ptx(const char *text, size_t bytes) {
  const char *const fault = format_check_text(text, bytes);
  if (!fault && strstr(text, ".version") && strstr(text, ".target")) return nullptr;
  if (fault && (unsigned char)text[0] >= 0xfe) return fault;
  return strstr(text, "__global__") ? "it is CUDA C source, which cupr_module_compile takes"
                                    : "it is not PTX, a cubin or a fatbin";
}

/* Each member has a header of 60 bytes, with its size in decimal, and is padded to an even length. */
static const char *check_library(const char *image, size_t bytes) {
  enum { MARK = 8, HEADER = 60, SIZE_AT = 48 };
  for (size_t at = MARK; at < bytes;) {
    if (!within(at, HEADER, bytes)) return TRUNCATED;
    const size_t size = strtoull(image + at + SIZE_AT, nullptr, 10);
    if (!within(at + HEADER, size, bytes)) return TRUNCATED;
    at += HEADER + size + size % 2;
  }
  return nullptr;
}

const char *format_check(const char *image, size_t bytes, cupr_image_format *format) {
  static const struct {
    const char *start;
    const char *(*check)(const char *image, size_t bytes);
  } formats[] = {[CUPR_IMAGE_PTX] = {"", check_ptx},
                 [CUPR_IMAGE_CUBIN] = {ELFMAG, check_cubin},
                 [CUPR_IMAGE_FATBIN] = {"\x50\xed\x55\xba", check_fatbin},
                 [CUPR_IMAGE_LIBRARY] = {"!<arch>\n", check_library}};
  *format = CUPR_IMAGE_LIBRARY;
  while (strncmp(image, formats[*format].start, strlen(formats[*format].start)) != 0) --*format;
  return bytes ? formats[*format].check(image, bytes) : "it is empty";
}

const char *skip_byte_order_mark(const char *text) { return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text; }
