/* Making texts, and making outside ones safe to show. */
#include "command.h"

#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

const char *say(const char *format, ...) {
  static thread_local char texts[64][1024];
  static thread_local size_t next;
  char *const text = texts[next++ % COUNT_OF(texts)];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof *texts, format, arguments);
  va_end(arguments);
  return text;
}

char *printable(const char *text) {
  static locale_t utf8;
  if (!utf8) utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  char *const copy = checked(strdup(text));
  for (char *at = copy; *at;) {
    wchar_t character;
    const size_t length = mbrtowc(&character, at, strnlen(at, MB_LEN_MAX), &(mbstate_t){});
    if (length <= MB_LEN_MAX && iswprint((wint_t)character))
      at += length;
    else
      *at++ = '?';
  }
  uselocale(before);
  return copy;
}

void write_printable(FILE *out, const char *before, const char *text, const char *after) {
  char *const clean = printable(text);
  fprintf(out, "%s%s%s", before, clean, after);
  free(clean);
}
