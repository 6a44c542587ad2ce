/* The part of the Itanium C++ ABI's grammar that kernels' names use. */
#include "module/mangled.h"

#include "base/numbers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 32, MOST_TEMPLATE_ARGUMENTS = 16, MOST_REPEATS = 128 };

typedef struct cursor {
  const char *at;
  unsigned depth;
  const char *last_name;
  size_t last_length;
  parameter arguments[MOST_TEMPLATE_ARGUMENTS]; /* the kernel's own, if it is a template */
  bool is_template;
  parameter repeats[MOST_REPEATS]; /* what S_, S0_ and so on stand for */
  size_t repeat_count;
} cursor;

static bool take(cursor *text, char wanted) { return *text->at == wanted && text->at++; }

static bool read_type(cursor *text, parameter *type);

static const parameter UNKNOWN = {0, PARAMETER_UNTYPED};

/* Each name, prefix and type but the built-in ones gets a number once it has been spelled out. */
static bool number(cursor *text, parameter type) {
  if (text->repeat_count < MOST_REPEATS) text->repeats[text->repeat_count++] = type;
  return true;
}

static bool read_source_name(cursor *text) {
  char *name;
  const size_t length = isdigit((unsigned char)*text->at) ? strtoul(text->at, &name, 10) : 0;
  if (!length || strnlen(name, length) < length) return false;
  if (!text->depth) text->last_name = name, text->last_length = length;
  text->at = name + length;
  return true;
}

/* Past a number in base 36 and its underscore. */
static bool read_index(cursor *text) {
  text->at += strspn(text->at, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return take(text, '_');
}

/* After the I. A pack would make the count of parameters uncertain, so it is not read. */
static bool read_template_arguments(cursor *text) {
  const bool own = !text->depth;
  for (size_t i = 0; !take(text, 'E'); i++) {
    parameter type;
    const bool literal = take(text, 'L');
    if (!read_type(text, &type)) return false;
    if (literal) text->at += strspn(text->at, "n0123456789abcdef");
    if (literal && !take(text, 'E')) return false;
    if (own && i < MOST_TEMPLATE_ARGUMENTS) text->arguments[i] = type;
  }
  text->is_template |= own;
  return true;
}

/* The kernel's own whole name gets no number. */
static void number_name(cursor *text, bool nested) {
  if (text->depth || (nested ? *text->at != 'E' : *text->at == 'I')) number(text, UNKNOWN);
}

/* One part of a name, with its template arguments. */
static bool read_part(cursor *text, bool nested, parameter *type) {
  take(text, 'L');
  if (take(text, 'S') && !take(text, 't')) {
    const size_t index = *text->at == '_' ? 0 : min_size(strtoul(text->at, nullptr, 36), MOST_REPEATS) + 1;
    if (!read_index(text)) return false;
    if (!nested && index < text->repeat_count) *type = text->repeats[index];
  } else {
    if (!read_source_name(text)) return false;
    number_name(text, nested);
  }
  if (!take(text, 'I')) return true;
  *type = UNKNOWN;
  if (!read_template_arguments(text)) return false;
  number_name(text, nested);
  return true;
}

static bool read_name(cursor *text, parameter *type) {
  if (!take(text, 'N')) return read_part(text, false, type);
  while (!take(text, 'E'))
    if (!read_part(text, true, type)) return false;
  return true;
}

static bool read_plain_type(cursor *text, parameter *type) {
  static const char codes[] = "bcahstijlmxyfdv";
  static const unsigned char sizes[] = {1, 1, 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, 4, 8, 0};
  const char *const code = *text->at ? strchr(codes, *text->at) : nullptr;
  if (code) {
    *type = (parameter){sizes[code - codes], *code == 'f' || *code == 'd' ? PARAMETER_FLOAT : PARAMETER_INTEGER};
    return text->at++;
  }
  if (take(text, 'P')) {
    const bool whole = read_type(text, type);
    *type = (parameter){sizeof(void *), PARAMETER_POINTER};
    return whole && number(text, *type);
  }
  if (take(text, 'T')) {
    const size_t index = *text->at == '_' ? 0 : strtoul(text->at, nullptr, 10) + 1;
    if (index < MOST_TEMPLATE_ARGUMENTS) *type = text->arguments[index];
    return read_index(text) && number(text, *type);
  }
  parameter inner;
  if (take(text, 'A')) return read_index(text) && read_type(text, &inner) && number(text, UNKNOWN);
  if (!take(text, 'F')) return read_name(text, type);
  while (!take(text, 'E'))
    if (!read_type(text, &inner)) return false;
  return number(text, UNKNOWN);
}

static bool read_type(cursor *text, parameter *type) {
  const size_t qualifiers = strspn(text->at, "rVK");
  *type = UNKNOWN;
  text->at += qualifiers;
  const bool whole = ++text->depth <= DEEPEST && read_plain_type(text, type);
  text->depth--;
  return whole && (!qualifiers || number(text, *type));
}

bool mangled_is_named(const char *symbol, const char *qualified) {
  cursor text = {.at = symbol};
  qualified += strspn(qualified, ":");
  if (!take(&text, '_') || !take(&text, 'Z')) return false;
  const bool nested = take(&text, 'N');
  do {
    const size_t length = strcspn(qualified, ":");
    take(&text, 'L');
    if (!read_source_name(&text) || text.last_length != length || memcmp(text.last_name, qualified, length) != 0)
      return false;
    qualified += length + strspn(qualified + length, ":");
  } while (nested && *qualified);
  return !*qualified && (!nested || *text.at == 'E' || *text.at == 'I');
}

const char *plain_name(const char *symbol, size_t *length) {
  cursor text = {.at = symbol, .last_name = symbol, .last_length = strlen(symbol)};
  if (take(&text, '_') && take(&text, 'Z')) read_name(&text, &(parameter){});
  *length = text.last_length;
  return text.last_name;
}

bool mangled_parameters(const char *symbol, parameter parameters[MOST_MANGLED_PARAMETERS], uint32_t *count) {
  cursor text = {.at = symbol};
  *count = 0;
  if (!take(&text, '_') || !take(&text, 'Z') || !read_name(&text, &(parameter){}) ||
      (text.is_template && !take(&text, 'v')))
    return false;
  if (strcmp(text.at, "v") == 0) return true;
  while (*text.at)
    if (*count == MOST_MANGLED_PARAMETERS || !read_type(&text, &parameters[(*count)++])) return false;
  return *count;
}
