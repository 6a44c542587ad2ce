/* The disk cache: values by key, a file each. A failure of any kind is only a miss. */
#ifndef MODULE_STORE_H
#define MODULE_STORE_H

#include "base/buffer.h"

typedef struct store {
  const char *folder; /* NULL if there is no cache */
  size_t most_bytes;
} store;

/* Returns malloc memory for the caller to free, into which *value points; or NULL. */
char *store_get(const store *cache, const buffer *key, reader *value);
void store_put(const store *cache, const buffer *key, const buffer *value);

/* The part of store_get that reads a file's bytes. */
bool store_open_entry(const char *entry, size_t bytes, const buffer *key, reader *value);

#endif
