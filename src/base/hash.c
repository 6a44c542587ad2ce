#include "base/hash.h"

#include <string.h>

/* Each step is one to one in the state and in the word, so a change to any one word always shows. */
static uint64_t absorb(uint64_t state, uint64_t word) {
  state = (state ^ word) * 0xbf58476d1ce4e5b9;
  state = (state ^ state >> 32) * 0x94d049bb133111eb;
  return state ^ state >> 29;
}

uint64_t hash_bytes(const void *data, size_t bytes) {
  uint64_t state = absorb(1, bytes), word;
  size_t at = 0;
  for (; bytes - at >= sizeof word; at += sizeof word) {
    memcpy(&word, (const char *)data + at, sizeof word);
    state = absorb(state, word);
  }
  word = 0;
  if (at < bytes) memcpy(&word, (const char *)data + at, bytes - at);
  return absorb(state, word);
}
