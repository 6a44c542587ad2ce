#include "base/buffer.h"

#include "base/numbers.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

constexpr uint64_t ABSENT = UINT64_MAX;

void buffer_add(buffer *to, const void *bytes, size_t size) {
  if (!to->failed && size >= to->capacity - to->size) {
    const size_t capacity = max_size(2 * to->capacity, to->size + size + 256);
    char *const grown = realloc(to->bytes, capacity);
    if (grown) to->bytes = grown, to->capacity = capacity;
    to->failed = !grown;
  }
  if (to->failed) return;
  if (size) memcpy(to->bytes + to->size, bytes, size);
  to->bytes[to->size += size] = '\0';
}

void buffer_add_field(buffer *to, const void *bytes, size_t size) {
  buffer_add(to, &(uint64_t){bytes ? size : ABSENT}, sizeof(uint64_t));
  if (!bytes) return;
  buffer_add(to, bytes, size);
  buffer_add(to, "", 1);
}

void buffer_add_text(buffer *to, const char *text) { buffer_add_field(to, text, text ? strlen(text) : 0); }

void buffer_add_texts(buffer *to, const char *const *texts) {
  for (; texts && *texts; texts++) buffer_add_text(to, *texts);
  buffer_add_text(to, nullptr);
}

const char *reader_field(reader *from, size_t *size) {
  uint64_t length = ABSENT;
  if (size) *size = 0;
  if ((from->failed |= (size_t)(from->end - from->at) < sizeof length)) return nullptr;
  memcpy(&length, from->at, sizeof length);
  const char *const field = from->at += sizeof length;
  if (length == ABSENT || (from->failed = length >= (size_t)(from->end - field) || field[length])) return nullptr;
  from->at += length + 1;
  if (size) *size = length;
  return field;
}

bool reader_copy(reader *from, void *to, size_t size) {
  size_t found;
  const char *const field = reader_field(from, &found);
  if (!(from->failed |= !field || found != size) && field) memcpy(to, field, size);
  return !from->failed;
}
