/* An entry is a checksum, the whole key and the value. So two keys with one name can't be mistaken for each other, and
 * files are replaced at one stroke, so processes need no locks. */
#include "module/store.h"

#include "base/hash.h"
#include "os/folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARK ".cuprum-kernel"
/* Each write lists the folder, at about a microsecond for each file. */
enum { MOST_ENTRIES = 8192 };

static bool path_of(const store *cache, const buffer *key, char path[OS_PATH_MAX]) {
  return cache->folder && !key->failed &&
         snprintf(path, OS_PATH_MAX, "%s/%016" PRIx64 MARK, cache->folder, hash_bytes(key->bytes, key->size)) <
             OS_PATH_MAX;
}

bool store_open_entry(const char *entry, size_t bytes, const buffer *key, reader *value) {
  uint64_t checksum;
  size_t key_bytes;
  if (bytes < sizeof checksum) return false;
  memcpy(&checksum, entry, sizeof checksum);
  *value = (reader){entry + sizeof checksum, entry + bytes, false};
  if (checksum != hash_bytes(value->at, bytes - sizeof checksum)) return false;
  const char *const stored_key = reader_field(value, &key_bytes);
  return stored_key && key_bytes == key->size && memcmp(stored_key, key->bytes, key_bytes) == 0;
}

char *store_get(const store *cache, const buffer *key, reader *value) {
  char path[OS_PATH_MAX], *entry;
  size_t bytes;
  if (!path_of(cache, key, path) || os_read_private_file(path, cache->most_bytes, &entry, &bytes)) return nullptr;
  return store_open_entry(entry, bytes, key, value) ? entry : (free(entry), nullptr);
}

void store_put(const store *cache, const buffer *key, const buffer *value) {
  char path[OS_PATH_MAX];
  buffer entry = {};
  uint64_t checksum = 0;
  if (!path_of(cache, key, path) || value->failed) return;
  buffer_add(&entry, &checksum, sizeof checksum);
  buffer_add_field(&entry, key->bytes, key->size);
  buffer_add(&entry, value->bytes, value->size);
  if (!entry.failed && entry.size <= cache->most_bytes) {
    checksum = hash_bytes(entry.bytes + sizeof checksum, entry.size - sizeof checksum);
    memcpy(entry.bytes, &checksum, sizeof checksum);
    os_write_private_file(path, entry.bytes, entry.size);
    os_trim_folder(cache->folder, MARK, cache->most_bytes, MOST_ENTRIES);
  }
  free(entry.bytes);
}
