#include "memory/block.h"

static block *spare_blocks;

block *block_new(segment *owner, uintptr_t start, size_t bytes) {
  block *made = spare_blocks;
  if (made)
    spare_blocks = made->next;
  else if (!(made = calloc(1, sizeof *made)))
    return nullptr;
  made->segment = owner;
  made->start = start;
  made->bytes = bytes;
  made->lower = made->higher = nullptr;
  made->last_use = 0;
  return made;
}

void block_recycle(block *spent) {
  spent->next = spare_blocks;
  spare_blocks = spent;
}

block *block_split(block *whole, size_t bytes) {
  block *const upper = block_new(whole->segment, whole->start + bytes, whole->bytes - bytes);
  if (!upper) return nullptr;
  upper->last_use = whole->last_use;
  upper->lower = whole;
  upper->higher = whole->higher;
  if (upper->higher) upper->higher->lower = upper;
  whole->higher = upper;
  whole->bytes = bytes;
  return upper;
}

void block_absorb_higher(block *lower) {
  block *const upper = lower->higher;
  lower->bytes += upper->bytes;
  if (lower->last_use < upper->last_use) lower->last_use = upper->last_use;
  lower->higher = upper->higher;
  if (lower->higher) lower->higher->lower = lower;
  block_recycle(upper);
}
