/* NVIDIA does not document this format. The tests hold what is read here against ptxas and the driver. */
#include "module/cubin.h"

#include "base/numbers.h"
#include "module/model.h"

#include <elf.h>
#include <string.h>

enum { ENTRY_FLAG = 0x10, SIZED_VALUE = 4, NEWER_ABI = 8 };
enum {
  MAX_THREADS = 0x05,
  EXACT_THREADS = 0x10,
  STACK = 0x12,
  PARAMETER = 0x17,
  REGISTERS = 0x2f,
  LARGE_PARAMETER = 0x45,
  BARRIERS = 0x4c
};

typedef struct cubin {
  const char *image;
  size_t bytes;
  Elf64_Ehdr header;
  Elf64_Shdr symbols;
  size_t symbol_count;
  signature **kernels; /* by symbol */
} cubin;

/* An empty one if there is none. */
static Elf64_Shdr section_at(const cubin *file, size_t index) {
  Elf64_Shdr section = {};
  if (index < file->header.e_shnum)
    memcpy(&section, file->image + file->header.e_shoff + index * sizeof section, sizeof section);
  return section;
}

/* How many of its bytes are in the file. */
static size_t stored(const cubin *file, const Elf64_Shdr *section) {
  return section->sh_type == SHT_NOBITS || section->sh_offset > file->bytes
             ? 0
             : min_size(section->sh_size, file->bytes - section->sh_offset);
}

/* A NUL follows the file, so any name ends. */
static const char *name_in(const cubin *file, size_t table_index, size_t offset) {
  const Elf64_Shdr table = section_at(file, table_index);
  return offset < stored(file, &table) ? file->image + table.sh_offset + offset : "";
}

static Elf64_Sym symbol_at(const cubin *file, size_t index) {
  Elf64_Sym symbol;
  memcpy(&symbol, file->image + file->symbols.sh_offset + index * sizeof symbol, sizeof symbol);
  return symbol;
}

/* A kernel's other sections name its code's, which names its symbol. */
static signature *owner_of(const cubin *file, const Elf64_Shdr *section) {
  const size_t symbol = section_at(file, section->sh_info).sh_info & 0xffffff;
  return symbol < file->symbol_count ? file->kernels[symbol] : nullptr;
}

typedef struct attribute {
  unsigned tag;
  uint32_t words[3]; /* a short value is in the first */
} attribute;

static bool next_attribute(const cubin *file, const Elf64_Shdr *section, size_t *at, attribute *read) {
  const size_t size = stored(file, section);
  if (*at + sizeof(uint32_t) > size) return false;
  const unsigned char *const head = (const unsigned char *)file->image + section->sh_offset + *at;
  const size_t value = head[2] | (size_t)head[3] << 8, length = head[0] == SIZED_VALUE ? value : 0;
  if ((*at += sizeof(uint32_t) + length) > size) return false;
  *read = (attribute){head[1], {length ? 0 : (uint32_t)value}};
  memcpy(read->words, head + sizeof(uint32_t), min_size(length, sizeof read->words));
  return true;
}

static bool take_parameter(signature *kernel, const attribute *read) {
  const uint32_t ordinal = read->words[1] & 0xffff,
                 bytes = read->tag == PARAMETER ? read->words[2] >> 18 : read->words[2] & 0xffff;
  if (ordinal >= MAX_ARGUMENT_BYTES) return true;
  if (ordinal >= kernel->count && !signature_resize(kernel, ordinal + 1)) return false;
  kernel->parameters[ordinal] = (parameter){bytes, PARAMETER_UNTYPED};
  return true;
}

/* The section for the whole file names a symbol in each attribute; a kernel's own does not. */
static bool read_attributes(const cubin *file, const Elf64_Shdr *section, signature *kernel) {
  const bool wants_parameters = kernel && !kernel->understood;
  attribute read;
  for (size_t at = 0; next_attribute(file, section, &at, &read);) {
    signature *const named = !kernel && read.words[0] < file->symbol_count ? file->kernels[read.words[0]] : nullptr;
    if (named && read.tag == REGISTERS) named->facts.registers = read.words[1];
    if (named && read.tag == STACK && read.words[1] != UINT32_MAX) named->facts.local_bytes = read.words[1];
    if (kernel && read.tag == BARRIERS) kernel->facts.barriers = read.words[0];
    if (kernel && (read.tag == MAX_THREADS || read.tag == EXACT_THREADS))
      kernel->facts.max_threads =
          (unsigned)min_size((size_t)read.words[0] * read.words[1] * read.words[2], MOST_BLOCK_THREADS);
    if (kernel && read.tag == EXACT_THREADS) kernel->facts.exact_threads = kernel->facts.max_threads;
    if (wants_parameters && (read.tag == PARAMETER || read.tag == LARGE_PARAMETER) && !take_parameter(kernel, &read))
      return false;
  }
  if (wants_parameters) {
    kernel->understood = true;
    for (uint32_t i = 0; i < kernel->count; i++) kernel->understood &= kernel->parameters[i].bytes != 0;
  }
  return true;
}

/* Older cubins keep registers and barriers in the code's section header. */
static bool find_kernels(const cubin *file, signature **list) {
  const unsigned flags = file->header.e_flags;
  for (size_t i = 0; i < file->symbol_count; i++) {
    const Elf64_Sym symbol = symbol_at(file, i);
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !(symbol.st_other & ENTRY_FLAG) || !symbol.st_shndx) continue;
    const char *const name = name_in(file, file->symbols.sh_link, symbol.st_name);
    const Elf64_Shdr code = section_at(file, symbol.st_shndx);
    if (!(file->kernels[i] = signature_find_or_add(list, name))) return false;
    cupr_kernel_info *const facts = &file->kernels[i]->facts;
    facts->architecture = (int)((file->header.e_ident[EI_ABIVERSION] >= NEWER_ABI ? flags >> 8 : flags) & 0xff);
    facts->registers = code.sh_info >> 24;
    facts->barriers = code.sh_flags >> 20 & 0x1f;
    facts->max_threads = MOST_BLOCK_THREADS;
  }
  return true;
}

static bool read_section(const cubin *file, const Elf64_Shdr *section) {
  const char *const name = name_in(file, file->header.e_shstrndx, section->sh_name);
  signature *const kernel = owner_of(file, section);
  if (strcmp(name, ".nv.info") == 0) return read_attributes(file, section, nullptr);
  if (kernel && strncmp(name, ".nv.info.", strlen(".nv.info.")) == 0) return read_attributes(file, section, kernel);
  if (!kernel || strncmp(name, ".nv.shared.", strlen(".nv.shared.")) != 0) return true;
  /* From sm_90 on, a linked kernel's starts with what the driver reserves. */
  const bool has_reserve =
      kernel->facts.architecture >= 90 && file->header.e_type == ET_EXEC && section->sh_size >= KIB;
  kernel->facts.shared_bytes = section->sh_size - (has_reserve ? KIB : 0);
  return true;
}

bool cubin_add_signatures(const char *image, size_t bytes, signature **list) {
  cubin file = {image, .bytes = bytes};
  memcpy(&file.header, image, sizeof file.header);
  for (size_t i = 0; i < file.header.e_shnum && file.symbols.sh_type != SHT_SYMTAB; i++)
    file.symbols = section_at(&file, i);
  if (file.symbols.sh_type != SHT_SYMTAB) return true;
  file.symbol_count = stored(&file, &file.symbols) / sizeof(Elf64_Sym);
  bool whole = (file.kernels = calloc(file.symbol_count + 1, sizeof(signature *))) && find_kernels(&file, list);
  for (size_t i = 0; whole && i < file.header.e_shnum; i++) {
    const Elf64_Shdr section = section_at(&file, i);
    whole = read_section(&file, &section);
  }
  free(file.kernels);
  return whole;
}

bool cubin_is_relocatable(const char *image) {
  Elf64_Ehdr header;
  memcpy(&header, image, sizeof header);
  return header.e_type == ET_REL;
}
