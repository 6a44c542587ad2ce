/* Growing runs of bytes, and reading them back. A failure sticks, so a caller checks once, at the end. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include <stddef.h>

/* The zero buffer is empty. Its bytes are the caller's to free. */
typedef struct buffer {
  char *bytes;
  size_t size, capacity;
  bool failed;
} buffer;

/* Keeps a NUL after the bytes. */
void buffer_add(buffer *to, const void *bytes, size_t size);
/* A field: its size, its bytes and a NUL. NULL bytes make one that is absent. */
void buffer_add_field(buffer *to, const void *bytes, size_t size);
void buffer_add_text(buffer *to, const char *text);
/* Each text of a list that ends with NULL, or is NULL, and then an absent field. */
void buffer_add_texts(buffer *to, const char *const *texts);

typedef struct reader {
  const char *at, *end;
  bool failed;
} reader;

static inline reader reader_of(const buffer *all) {
  return all->bytes ? (reader){all->bytes, all->bytes + all->size, all->failed} : (reader){};
}

/* Points into what is read. NULL if the field is absent or damaged. `size` may be NULL. */
const char *reader_field(reader *from, size_t *size);
/* For a field of exactly this size. */
bool reader_copy(reader *from, void *to, size_t size);

#endif
