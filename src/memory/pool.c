/* Which free block may go to which stream. No driver calls. */
#include "memory/pool.h"

#include <string.h>

/* A segment goes back only whole, so a far smaller block must not pin a large one. */
constexpr size_t FREELY_SPLIT_BYTES = 16 * MIB;
constexpr size_t MOST_OVERSIZE = 4;

SLOW_PATH static heap *make_heap(pool *in, timeline *line) {
  if (line->serial >= in->stream_slots) {
    const size_t slots = 2 * (size_t)line->serial + 4;
    heap **const grown = realloc(in->of_streams, slots * sizeof(heap *));
    if (!grown) return nullptr;
    memset(grown + in->stream_slots, 0, (slots - in->stream_slots) * sizeof(heap *));
    in->of_streams = grown;
    in->stream_slots = slots;
  }
  heap *const made = in->of_streams[line->serial] = calloc(1, sizeof *made);
  if (made) made->timeline = line;
  return made;
}

/* The one point that stands for all the uses, if there is one. */
static use sole_use(use_set *set, timeline *line) {
  const use *const uses = uses_of(set);
  if (set->count == 1 && uses[0].timeline == line) return uses[0];
  uint32_t followed = 0;
  while (line && followed < set->count && timeline_follows(line, uses[followed])) followed++;
  if (line && followed == set->count) return (use){line, line->issued};
  return set->count == 1 ? uses[0] : (use){};
}

void pool_settle(pool *into, block *free_block, timeline *line) {
  use_set *const uses = &free_block->resource.uses;
  const use sole = uses->count && into->account->kind == CUPR_MEMORY_DEVICE ? sole_use(uses, line) : (use){};
  heap *target = uses->count ? nullptr : &into->idle;
  if (sole.timeline && !(target = pool_heap_of(into, sole.timeline))) target = make_heap(into, sole.timeline);
  if (target) uses_clear(uses);
  free_block->last_use = target ? sole.number : 0;
  heap_insert(target ? target : &into->waiting, free_block);
}

bool pool_carve(block *whole, size_t bytes, heap *rest) {
  if (whole->bytes == bytes) return true;
  block *const upper = block_split(whole, bytes);
  if (upper) heap_insert(rest, upper);
  return upper;
}

static bool too_large_to_split(const block *found, size_t bytes) {
  const backing *const memory = &found->segment->memory;
  return found->bytes == memory->bytes && memory->source != BACKING_RESERVED && found->bytes > FREELY_SPLIT_BYTES &&
         found->bytes / MOST_OVERSIZE > bytes;
}

block *pool_take(pool *from, timeline *line, size_t bytes, bool thorough) {
  const heap *const own = pool_heap_of(from, line);
  block *found = own ? heap_find(own, bytes, thorough) : nullptr;
  if (!found || found->bytes != bytes) {
    block *const idle = heap_find(&from->idle, bytes, thorough);
    if (!found || (idle && idle->bytes < found->bytes)) found = idle;
  }
  if (!found || too_large_to_split(found, bytes)) return nullptr;
  heap *const origin = found->heap;
  heap_remove(found);
  if (pool_carve(found, bytes, origin)) return found;
  heap_insert(origin, found);
  return nullptr;
}

static void settle_again(pool *in, heap *busy, timeline *line) {
  for (block *each = heap_take_all(busy), *next; each; each = next) {
    next = each->next;
    if (busy->timeline) uses_add(&each->resource.uses, (use){busy->timeline, each->last_use}); /* fits inline */
    uses_prune(&each->resource.uses);
    pool_settle(in, each, line);
  }
}

/* Idle blocks never merge with a stream's by themselves: a block that is reused often would keep them from all others.
 */
static void join_idle_neighbours(pool *in, heap *own, size_t bytes) {
  for (block *each = heap_next(own, nullptr); each; each = heap_next(own, each)) {
    block *const first = each->lower && each->lower->heap == &in->idle ? each->lower : each;
    size_t run = 0;
    for (const block *part = first; part && run < bytes && (part->heap == own || part->heap == &in->idle);
         part = part->higher)
      run += part->bytes;
    if (run < bytes) continue;
    heap_remove(first);
    while (first->bytes < bytes) {
      heap_remove(first->higher);
      block_absorb_higher(first);
    }
    heap_insert(own, first);
    return;
  }
}

void pool_sweep(pool *in, timeline *line, size_t bytes, bool thorough) {
  if (thorough || heap_worth_scanning(&in->waiting)) settle_again(in, &in->waiting, line);
  heap *scanned_own = nullptr;
  for (size_t i = 0; i < in->stream_slots; i++) {
    heap *const busy = in->of_streams[i];
    if (!busy || !(thorough || heap_worth_scanning(busy))) continue;
    settle_again(in, busy, line);
    if (line && busy->timeline == line) scanned_own = busy;
  }
  if (scanned_own && !heap_find(scanned_own, bytes, true) && !heap_find(&in->idle, bytes, true))
    join_idle_neighbours(in, scanned_own, bytes);
}

static void add_uses_of(block *busy, use_set *blockers) {
  if (busy->heap->timeline)
    uses_add(blockers, (use){busy->heap->timeline, busy->last_use});
  else
    uses_add_all(blockers, &busy->resource.uses);
}

/* Returns whether a single block was wanted, and found. */
static bool add_blockers(const heap *busy, size_t bytes, use_set *blockers) {
  block *const fitting = bytes ? heap_find(busy, bytes, true) : nullptr;
  if (fitting) add_uses_of(fitting, blockers);
  for (block *each = bytes ? nullptr : heap_next(busy, nullptr); each; each = heap_next(busy, each))
    add_uses_of(each, blockers);
  return fitting;
}

void pool_blockers(pool *in, const timeline *line, size_t bytes, use_set *blockers) {
  for (size_t i = 0; i < in->stream_slots; i++)
    if (in->of_streams[i] && in->of_streams[i]->timeline != line && add_blockers(in->of_streams[i], bytes, blockers))
      return;
  add_blockers(&in->waiting, bytes, blockers);
}

size_t pool_busy_bytes(const pool *in, const timeline *line) {
  size_t bytes = in->waiting.bytes;
  for (size_t i = 0; i < in->stream_slots; i++)
    if (in->of_streams[i] && in->of_streams[i]->timeline != line) bytes += in->of_streams[i]->bytes;
  return bytes;
}
