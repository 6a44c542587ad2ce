#include "module/signature.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct token {
  const char *text;
  size_t length; /* 0 at the end */
} token;

static bool in_word(char c) { return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%'; }

static const char *skip_blanks(const char *at) {
  for (;;) {
    at += strspn(at, " \t\r\n\f\v");
    if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) return at;
    const char *const close = at[1] == '/' ? "\n" : "*/", *const end = strstr(at + 2, close);
    at = end ? end + strlen(close) : at + strlen(at);
  }
}

/* A directive, a word, a string or one other character. */
static token next_token(const char **at) {
  const char *const start = skip_blanks(*at), *end = start + (*start != '\0');
  if (*start == '"') {
    end += strcspn(end, "\"\n");
    end += *end == '"';
  } else if (*start == '.' || in_word(*start)) {
    while (in_word(*end)) end++;
  }
  *at = end;
  return (token){start, (size_t)(end - start)};
}

static bool is(token word, const char *text) {
  return word.length == strlen(text) && memcmp(word.text, text, word.length) == 0;
}

/* Takes .u32, .f64, .b8 and the like. */
static void read_type(token word, parameter *read) {
  if (word.length < 3 || word.text[0] != '.' || !strchr("busf", word.text[1])) return;
  char *end;
  const unsigned long bits = strtoul(word.text + 2, &end, 10);
  if (end != word.text + word.length || bits < 8 || bits > 128 || (bits & (bits - 1))) return;
  read->bytes = (uint32_t)bits / 8;
  read->kind = word.text[1] == 'f' ? PARAMETER_FLOAT : word.text[1] == 'b' ? PARAMETER_UNTYPED : PARAMETER_INTEGER;
}

/* Reads up to the comma or bracket after one parameter, and returns that. The size is 0 if it was not understood. */
static token read_parameter(const char **at, parameter *read) {
  *read = (parameter){0};
  token word;
  while ((word = next_token(at)).length && !is(word, ",") && !is(word, ")")) {
    read_type(word, read);
    if (!is(word, "[")) continue;
    const unsigned long elements = strtoul(*at, NULL, 0);
    read->bytes =
        elements <= MAX_ARGUMENT_BYTES && read->bytes <= MAX_ARGUMENT_BYTES ? read->bytes * (uint32_t)elements : 0;
    read->kind = PARAMETER_STRUCT;
  }
  return word;
}

/* With no room given, only counts. */
static uint32_t read_parameters(const char **at, parameter *parameters, bool *understood) {
  const char *ahead = *at;
  *understood = true;
  if (!is(next_token(&ahead), "(")) return 0;
  *at = ahead;
  if (is(next_token(&ahead), ")")) return 0;
  uint32_t count = 0;
  token end;
  do {
    parameter read;
    end = read_parameter(at, &read);
    if (!read.bytes || read.bytes > MAX_ARGUMENT_BYTES || !end.length) *understood = false;
    if (parameters) parameters[count] = read;
  } while (++count < MAX_ARGUMENT_BYTES && is(end, ","));
  return count;
}

static signature *read_entry(const char **at) {
  const token name = next_token(at);
  const char *ahead = *at;
  bool understood;
  const uint32_t count = read_parameters(&ahead, NULL, &understood);
  signature *const made = calloc(1, sizeof *made + count * sizeof(parameter) + name.length + 1);
  if (!made) return NULL;
  made->count = read_parameters(at, made->parameters, &made->understood);
  made->name = memcpy(made->parameters + count, name.text, name.length);
  return made;
}

bool signatures_parse(const char *ptx, signature **list) {
  *list = NULL;
  signature **last = list;
  for (token word; (word = next_token(&ptx)).length;) {
    if (!is(word, ".entry")) continue;
    if (!(*last = read_entry(&ptx))) {
      signatures_free(*list);
      *list = NULL;
      return false;
    }
    last = &(*last)->next;
  }
  return true;
}

void signatures_free(signature *list) {
  for (signature *next; list; list = next) {
    next = list->next;
    free(list);
  }
}

const char *plain_name(const char *name, size_t *length) {
  const char *plain = name;
  *length = strlen(name);
  if (strncmp(name, "_Z", 2) != 0) return plain;
  const bool nested = name[2] == 'N';
  const char *at = name + 2 + nested;
  do {
    at += *at == 'L';
    if (!isdigit((unsigned char)*at)) break;
    char *text;
    const size_t part = strtoul(at, &text, 10);
    if (part > strlen(text)) break;
    plain = text;
    *length = part;
    at = text + part;
  } while (nested);
  return plain;
}
