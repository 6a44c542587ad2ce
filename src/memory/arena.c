#include "memory/arena.h"

#include "memory/backing.h"
#include "memory/index.h"
#include "memory/mapping.h"

static CUresult add_arena(pool *in, size_t bytes) {
  cupr_device *const device = in->account->device;
  backing memory;
  const CUresult result =
      backing_reserve(device, round_up(max_size(bytes, device->info.total_bytes), in->piece), &memory);
  if (result) return result;
  ledger_lock();
  const segment *const made = index_add_segment(&memory, in->account, in, in->granule_shift);
  if (made) heap_insert(&in->holes, made->first);
  ledger_unlock();
  if (!made) backing_put(&memory);
  return made ? CUDA_SUCCESS : RESULT_NO_HOST_MEMORY;
}

/* The bottom of a hole, and the free block below it that makes up the rest of the request. Both are out of their
 * heaps while the driver maps. */
typedef struct extension {
  block *gap, *below;
  heap *below_heap;
} extension;

static bool claim_extension(pool *in, const timeline *line, size_t bytes, extension *claimed) {
  const heap *const own = pool_heap_of(in, line);
  for (block *hole = heap_next(&in->holes, nullptr); hole; hole = heap_next(&in->holes, hole)) {
    block *below = hole->lower;
    if (below && (!below->heap || (below->heap != &in->idle && below->heap != own) || below->bytes >= bytes))
      below = nullptr;
    const size_t needed = round_up(bytes - (below ? below->bytes : 0), in->piece);
    if (needed > hole->bytes) continue;
    heap_remove(hole);
    if (!pool_carve(hole, needed, &in->holes)) {
      heap_insert(&in->holes, hole);
      return false;
    }
    hole->last_use = 0;
    *claimed = (extension){hole, below, below ? below->heap : nullptr};
    if (below) heap_remove(below);
    return true;
  }
  return false;
}

/* The bytes before a block's first whole piece, and in its whole pieces. */
static size_t whole_pieces(const pool *in, const block *free_block, size_t *skipped) {
  const size_t offset = free_block->start - free_block->segment->memory.base;
  *skipped = round_up(offset, in->piece) - offset;
  return free_block->bytes > *skipped ? (free_block->bytes - *skipped) / in->piece * in->piece : 0;
}

block *arena_cut_pieces(const pool *in, block *free_block, size_t most, heap *rest) {
  size_t skipped;
  const size_t bytes = min_size(whole_pieces(in, free_block, &skipped), most);
  block *const part = !bytes ? nullptr : skipped ? block_split(free_block, skipped) : free_block;
  if (part != free_block) heap_insert(rest, free_block);
  if (!part || pool_carve(part, bytes, rest)) return part;
  heap_insert(rest, part);
  return nullptr;
}

CUresult arena_unmap(pool *in, block *part, heap *rest) {
  segment *const owner = part->segment;
  const CUresult result = mapping_remove(in->account->device, part->start, part->bytes);
  backing whole = {};
  backing_epoch++;
  ledger_lock();
  if (!result || rest) part = heap_insert(result ? rest : &in->holes, part);
  if (!result && part->bytes == owner->memory.bytes) {
    heap_remove(part);
    whole = index_drop_segment(owner);
  }
  ledger_unlock();
  if (whole.bytes) backing_put(&whole);
  return result;
}

/* Ledger held. The smallest free block that the stream may use and that has a whole piece, cut down to that piece. */
static block *take_donor(pool *in, const timeline *line, heap **origin) {
  heap *const heaps[2] = {&in->idle, pool_heap_of(in, line)};
  size_t skipped;
  for (size_t i = 0; i < 2 && (*origin = heaps[i]); i++)
    for (block *each = heap_find(*origin, in->piece, true); each; each = heap_next(*origin, each)) {
      if (each->segment->memory.source != BACKING_RESERVED || !whole_pieces(in, each, &skipped)) continue;
      heap_remove(each);
      return arena_cut_pieces(in, each, in->piece, *origin);
    }
  return nullptr;
}

/* Addresses whose memory has moved, and that stay mapped for the work that was queued on them. */
typedef struct vacancy {
  retiring life;
  pool *pool;
  block *part;
} vacancy;

static CUresult close_vacancy(void *owner) {
  const vacancy over = *(vacancy *)owner;
  free(owner);
  return arena_unmap(over.pool, over.part, nullptr);
}

/* Maps one free piece at a new address, whose block then inherits its last use. */
static bool move_piece(pool *in, timeline *line, block *gap, size_t offset) {
  cupr_device *const device = in->account->device;
  vacancy *const left = malloc(sizeof *left);
  heap *origin = nullptr;
  ledger_lock();
  block *const donor = left ? take_donor(in, line, &origin) : nullptr;
  ledger_unlock();
  const bool moved = donor && !mapping_move(device, gap->start + offset, donor->start);
  ledger_lock();
  if (moved) {
    retiring_init(&left->life, device, close_vacancy, true);
    left->pool = in;
    left->part = donor;
    uses_add(&left->life.resource.uses, (use){line, donor->last_use}); /* fits inline */
    retire(&left->life.retiree);
    gap->last_use = max_size(gap->last_use, donor->last_use);
  } else if (donor) {
    heap_insert(origin, donor);
  }
  ledger_unlock();
  if (!moved) free(left);
  return moved;
}

/* Puts memory behind the bottom of a gap. Returns how many bytes, which is all of them unless memory has run out. */
static size_t back_gap(pool *in, timeline *line, block *gap, bool thrifty) {
  size_t backed = 0;
  while (thrifty && backed < gap->bytes && move_piece(in, line, gap, backed)) backed += in->piece;
  const size_t rest = gap->bytes - backed;
  if (!rest || !account_charge(in->account, rest)) return backed;
  if (!mapping_add(in->account->device, gap->start + backed, rest, in->piece)) return gap->bytes;
  account_refund(in->account, rest);
  return backed;
}

static CUresult extend_arena(pool *in, timeline *line, size_t bytes, bool thrifty, block **grown) {
  extension claimed;
  ledger_lock();
  const bool found = claim_extension(in, line, bytes, &claimed);
  ledger_unlock();
  if (!found) return CUDA_ERROR_NOT_FOUND;
  block *const gap = claimed.gap, *const below = claimed.below;
  const size_t backed = back_gap(in, line, gap, thrifty);

  ledger_lock();
  heap *const rest = gap->last_use ? pool_heap_of(in, line) : &in->idle;
  const bool whole = backed == gap->bytes && pool_carve(gap, bytes - (below ? below->bytes : 0), rest);
  if (whole) {
    in->account->stats.driver_allocations++;
    if (below) block_absorb_higher(below);
    *grown = below ? below : gap;
  } else {
    /* If even this cut fails for lack of memory, the gap is out of use for good. */
    if (!backed || pool_carve(gap, backed, &in->holes)) heap_insert(backed ? rest : &in->holes, gap);
    if (below) heap_insert(claimed.below_heap, below);
  }
  ledger_unlock();
  return whole ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult arena_grow(pool *in, timeline *line, size_t bytes, bool thrifty, block **grown) {
  const CUresult result = extend_arena(in, line, bytes, thrifty, grown);
  return result == CUDA_ERROR_NOT_FOUND && !add_arena(in, bytes) ? extend_arena(in, line, bytes, thrifty, grown)
                                                                 : result;
}
