#include "memory/index.h"

#include "memory/pool.h"

#include <string.h>

static struct entry {
  uintptr_t base;
  segment *segment;
} *entries; /* by rising address */
static size_t entry_count, entry_capacity;
static segment *just_below; /* by the latest search that found none */

/* The segment last found in each large page, so that finding one takes no longer when there are thousands. */
enum { PAGE_SHIFT = 21, RECENT_PAGES = 4096 };
static segment *recent[RECENT_PAGES];

enum { REMEMBERED = 16 };
static backing dropped[REMEMBERED];
static size_t dropped_count;

bool index_was_ours(uintptr_t address) {
  bool found = false;
  for (size_t i = 0; i < min_size(dropped_count, REMEMBERED); i++)
    found |= address - dropped[i].base < dropped[i].bytes;
  return found;
}

void index_forget(uintptr_t address) {
  for (size_t i = 0; i < REMEMBERED; i++)
    if (address - dropped[i].base < dropped[i].bytes) dropped[i].bytes = 0;
}

/* How many segments start at or below the address. */
static size_t count_up_to(uintptr_t address) {
  size_t low = 0, high = entry_count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (entries[middle].base <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool make_room(void) {
  if (entry_count < entry_capacity) return true;
  const size_t capacity = max_size(16, 2 * entry_capacity);
  struct entry *const grown = realloc(entries, capacity * sizeof *grown);
  if (!grown) return false;
  entries = grown;
  entry_capacity = capacity;
  return true;
}

segment *index_add_segment(const backing *memory, account *owner, pool *in, unsigned granule_shift) {
  const size_t granules = ((memory->bytes - 1) >> granule_shift) + 1, words = (granules + 63) / 64;
  /* The tables follow the struct. A large calloc stays unmapped wherever no block starts. */
  segment *const made =
      make_room() ? calloc(1, sizeof *made + (granules + words + (words + 63) / 64) * sizeof(uint64_t)) : nullptr;
  if (!made) return nullptr;
  *made =
      (segment){.memory = *memory, .kind = owner->kind, .account = owner, .pool = in, .granule_shift = granule_shift};
  made->starting = (block **)(made + 1);
  made->start_bits = (uint64_t *)(made->starting + granules);
  made->word_bits = made->start_bits + words;
  if (!(made->first = block_new(made, memory->base, memory->bytes))) {
    free(made);
    return nullptr;
  }
  const size_t at = count_up_to(memory->base);
  memmove(entries + at + 1, entries + at, (entry_count++ - at) * sizeof *entries);
  entries[at] = (struct entry){memory->base, made};
  return made;
}

backing index_drop_segment(segment *spent) {
  const backing memory = spent->memory;
  const size_t at = count_up_to(memory.base) - 1;
  memmove(entries + at, entries + at + 1, (--entry_count - at) * sizeof *entries);
  just_below = nullptr;
  for (size_t page = 0; page < min_size((memory.bytes >> PAGE_SHIFT) + 2, RECENT_PAGES); page++)
    recent[((memory.base >> PAGE_SHIFT) + page) % RECENT_PAGES] = nullptr;
  dropped[dropped_count++ % REMEMBERED] = memory;
  block_recycle(spent->first);
  free(spent);
  return memory;
}

static size_t granule_of(const segment *in, uintptr_t address) {
  return (address - in->memory.base) >> in->granule_shift;
}

void index_add_block(block *live) {
  segment *const in = live->segment;
  const size_t granule = granule_of(in, live->start), word = granule / 64;
  in->starting[granule] = live;
  in->start_bits[word] |= 1ULL << granule % 64;
  in->word_bits[word / 64] |= 1ULL << word % 64;
}

void index_remove_block(const block *live) {
  segment *const in = live->segment;
  const size_t granule = granule_of(in, live->start), word = granule / 64;
  in->starting[granule] = nullptr;
  if (!(in->start_bits[word] &= ~(1ULL << granule % 64))) in->word_bits[word / 64] &= ~(1ULL << word % 64);
}

static bool holds(const segment *in, uintptr_t address) { return address - in->memory.base < in->memory.bytes; }

segment *index_segment(uintptr_t address) {
  segment **const guess = &recent[(address >> PAGE_SHIFT) % RECENT_PAGES];
  if (*guess && holds(*guess, address)) return *guess;
  const size_t count = count_up_to(address);
  segment *const nearest = count ? entries[count - 1].segment : nullptr;
  if (nearest && holds(nearest, address)) return *guess = nearest;
  just_below = nearest;
  return nullptr;
}

segment *index_nth_segment(size_t nth) { return nth < entry_count ? entries[nth].segment : nullptr; }

static size_t highest_bit(uint64_t bits) { return 63 - (size_t)__builtin_clzll(bits); }

static block *nearest_at_or_below(const segment *in, size_t granule) {
  if (in->starting[granule]) return in->starting[granule];
  size_t word = granule / 64;
  uint64_t bits = in->start_bits[word] & ((1ULL << granule % 64) - 1);
  if (!bits) {
    size_t group = word / 64;
    uint64_t words = in->word_bits[group] & ((1ULL << word % 64) - 1);
    while (!words && group) words = in->word_bits[--group];
    if (!words) return nullptr;
    word = group * 64 + highest_bit(words);
    bits = in->start_bits[word];
  }
  return in->starting[word * 64 + highest_bit(bits)];
}

static block *block_holding(const segment *in, uintptr_t address) {
  block *const found = in ? nearest_at_or_below(in, granule_of(in, address)) : nullptr;
  /* A growable block can be empty. */
  return found && (address - found->address < found->requested || address == found->address) ? found : nullptr;
}

SLOW_PATH static block *block_ending_at(uintptr_t address) {
  return block_holding(index_segment(address - 1), address - 1);
}

block *index_block(uintptr_t address, const segment **in) {
  *in = index_segment(address);
  block *const found = block_holding(*in, address);
  /* Outside all segments, only the end of one can be the end of a block, and the search has just passed that one. */
  return found || !(*in || (just_below && holds(just_below, address - 1))) ? found : block_ending_at(address);
}

block *index_block_given_as(const void *memory) {
  const segment *in;
  block *const found = index_block((uintptr_t)memory, &in);
  return found && found->address == (uintptr_t)memory ? found : nullptr;
}
