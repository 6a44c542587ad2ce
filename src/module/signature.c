#include "module/signature.h"

#include "base/numbers.h"
#include "module/mangled.h"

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
  *read = (parameter){};
  token word;
  while ((word = next_token(at)).length && !is(word, ",") && !is(word, ")")) {
    read_type(word, read);
    if (!is(word, "[")) continue;
    const unsigned long elements = strtoul(*at, nullptr, 0);
    read->bytes =
        elements <= MAX_ARGUMENT_BYTES && read->bytes <= MAX_ARGUMENT_BYTES ? read->bytes * (uint32_t)elements : 0;
    read->kind = PARAMETER_STRUCT;
  }
  return word;
}

/* False without memory. */
static bool read_parameters(const char **at, signature *kernel) {
  const char *ahead = *at;
  kernel->understood = true;
  if (!is(next_token(&ahead), "(")) return true;
  *at = ahead;
  if (is(next_token(&ahead), ")")) return true;
  token end;
  do {
    if (!signature_resize(kernel, kernel->count + 1)) return false;
    parameter *const read = &kernel->parameters[kernel->count - 1];
    end = read_parameter(at, read);
    if (!read->bytes || read->bytes > MAX_ARGUMENT_BYTES || !end.length) kernel->understood = false;
  } while (kernel->count < MAX_ARGUMENT_BYTES && is(end, ","));
  return true;
}

/* The product of a list such as "128, 1, 1". */
static unsigned read_threads(const char **at) {
  size_t threads = 1;
  const char *ahead = *at;
  do {
    threads = min_size(threads * min_size(strtoul(next_token(&ahead).text, nullptr, 0), UINT16_MAX), UINT16_MAX);
    *at = ahead;
  } while (is(next_token(&ahead), ","));
  return (unsigned)threads;
}

/* An .extern one is only declared here. */
bool signatures_parse(const char *ptx, signature **list) {
  signature *last = *list = nullptr;
  for (token word, before = {}; (word = next_token(&ptx)).length; before = word) {
    if (last && is(word, ".reqntid")) last->facts.exact_threads = read_threads(&ptx);
    if (!is(word, ".entry") || is(before, ".extern")) continue;
    const token name = next_token(&ptx);
    if (!(*list = signature_new(name.text, name.length)) || !read_parameters(&ptx, *list)) return false;
    last = *list;
    list = &last->next;
  }
  return true;
}

/* The symbol and the plain name follow the struct. */
signature *signature_new(const char *symbol, size_t length) {
  signature *const made = calloc(1, sizeof *made + 2 * (length + 1));
  if (!made) return nullptr;
  char *const text = memcpy(made + 1, symbol, length);
  size_t plain_length;
  const char *const plain = plain_name(text, &plain_length);
  made->facts = (cupr_kernel_info){.symbol = text, .name = memcpy(text + length + 1, plain, plain_length)};
  return made;
}

signature *signature_find_or_add(signature **list, const char *symbol) {
  while (*list && strcmp((*list)->facts.symbol, symbol) != 0) list = &(*list)->next;
  return *list ? *list : (*list = signature_new(symbol, strlen(symbol)));
}

bool signature_resize(signature *kernel, uint32_t count) {
  parameter *const resized = realloc(kernel->parameters, (count + 1) * sizeof *resized);
  if (!resized) return false;
  for (uint32_t i = kernel->count; i < count; i++) resized[i] = (parameter){};
  kernel->parameters = resized;
  kernel->count = count;
  return true;
}

void signatures_free(signature *list) {
  for (signature *next; list; list = next) {
    next = list->next;
    free(list->parameters);
    free(list);
  }
}
