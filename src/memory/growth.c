/* How pools take memory from the driver and give it back. Large device blocks live in an arena where the driver has
 * virtual memory. Everything else, and everything on older drivers, lives in segments that go back only whole. */
#include "memory/arena.h"
#include "memory/backing.h"
#include "memory/index.h"
#include "memory/pool.h"

constexpr size_t SEGMENT_UNIT = 2 * MIB;

static CUresult add_segment(pool *in, size_t bytes, block **grown) {
  account *const owner = in->account;
  const size_t whole = round_up(bytes, SEGMENT_UNIT);
  if (!account_charge(owner, whole)) return RESULT_PAST_LIMIT;
  backing memory;
  const CUresult result = backing_get(owner->device, owner->kind, whole, &memory);
  if (result) return account_refund(owner, whole), result;
  ledger_lock();
  segment *const made = index_add_segment(&memory, owner, in, in->granule_shift);
  *grown = made && pool_carve(made->first, bytes, &in->idle) ? made->first : nullptr;
  if (*grown)
    owner->stats.driver_allocations++;
  else if (made)
    index_drop_segment(made);
  ledger_unlock();
  if (*grown) return CUDA_SUCCESS;
  backing_put(&memory);
  account_refund(owner, whole);
  return RESULT_NO_HOST_MEMORY;
}

/* A segment also serves when reserving fails, as large reservations do on Jetson, or less than a piece is left. */
CUresult pool_grow(pool *in, timeline *line, size_t bytes, bool thrifty, block **grown) {
  return in->piece && !arena_grow(in, line, bytes, thrifty, grown) ? CUDA_SUCCESS : add_segment(in, bytes, grown);
}

static CUresult give_back(pool *in, block *part) {
  const size_t bytes = part->bytes;
  CUresult result;
  if (part->segment->memory.source == BACKING_RESERVED) {
    if ((result = arena_unmap(in, part, &in->idle))) return result;
  } else {
    ledger_lock();
    const backing whole = index_drop_segment(part->segment);
    ledger_unlock();
    result = backing_put(&whole);
  }
  account_refund(in->account, bytes);
  return result;
}

CUresult pool_shrink(pool *in) {
  block *parts = nullptr;
  ledger_lock();
  for (block *each = heap_take_all(&in->idle), *next; each; each = next) {
    next = each->next;
    const backing *const memory = &each->segment->memory;
    block *part = each;
    if (memory->source == BACKING_RESERVED)
      part = arena_cut_pieces(in, each, SIZE_MAX, &in->idle);
    else if (each->bytes != memory->bytes)
      heap_insert(&in->idle, each), part = nullptr;
    if (!part) continue;
    part->next = parts;
    parts = part;
  }
  ledger_unlock();

  CUresult first = CUDA_SUCCESS;
  for (block *each = parts, *next; each; each = next) {
    next = each->next;
    const CUresult result = give_back(in, each);
    if (!first) first = result;
  }
  return first;
}
