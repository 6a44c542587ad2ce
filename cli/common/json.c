/* Reading members of JSON, and writing it. */
#include "command.h"

#include <errno.h>
#include <string.h>

const char *text_in(const json_t *object, const char *key) {
  const char *const text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

double number_in(const json_t *object, const char *key) { return json_number_value(json_object_get(object, key)); }

bool has(const json_t *object, const char *key) {
  return json_object_get(object, key) && !json_is_null(json_object_get(object, key));
}

json_t *json_text(const char *text) {
  char *const clean = printable(text);
  json_t *const value = json_string(clean);
  free(clean);
  return checked(value);
}

void write_json(FILE *out, const json_t *value) {
  json_dumpf(value, out, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
  fputc('\n', out);
}

const char *save_file(const char *path, json_writer *write, const json_t *value) {
  FILE *const file = fopen(path, "we");
  if (file) write(file, value);
  return !file || ferror(file) | fclose(file) ? say("cannot write %s: %s", path, strerror(errno)) : nullptr;
}

void print_json(json_t *value) {
  write_json(stdout, checked(value));
  json_decref(value);
}
