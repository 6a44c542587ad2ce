/* How pools take memory from the driver and give it back.
 *
 * Large device blocks live in an arena where the driver has virtual memory: one long range of addresses, into which
 * pieces are mapped on need. Free neighbours then always merge, and trim can unmap around live blocks. Everything else,
 * and everything on older drivers, lives in segments that go back only whole. */
#include "memory/backing.h"
#include "memory/index.h"
#include "memory/mapping.h"
#include "memory/pool.h"

static const size_t SEGMENT_UNIT = 2 * MIB;

enum { SMALL_GRANULE_SHIFT = 8, LARGE_GRANULE_SHIFT = 14 };

SLOW_PATH static account *open_account(cupr_device *device, cupr_memory_kind kind, _Atomic(account *) *slot) {
  account *existing = NULL;
  account *const made = calloc(1, sizeof *made);
  if (!made) return NULL;
  made->device = device;
  made->kind = kind;
  made->small.account = made->large.account = made;
  made->small.waiting.keeps_apart = made->large.waiting.keeps_apart = true;
  made->small.granule_shift = SMALL_GRANULE_SHIFT;
  made->large.granule_shift = LARGE_GRANULE_SHIFT;
  if (kind == CUPR_MEMORY_DEVICE) made->large.piece = mapping_piece(device);
  if (atomic_compare_exchange_strong(slot, &existing, made)) return made;
  free(made);
  return existing;
}

account *account_of(cupr_device *device, cupr_memory_kind kind, bool create) {
  static _Atomic(account *) accounts[MAX_DEVICES][MEMORY_KINDS];
  _Atomic(account *) *const slot = &accounts[device->ordinal][kind];
  account *const existing = *slot;
  return existing || !create ? existing : open_account(device, kind, slot);
}

bool account_charge(account *owner, size_t bytes) {
  ledger_lock();
  const bool allowed = !owner->stats.limit_bytes || owner->stats.held_bytes + bytes <= owner->stats.limit_bytes;
  if (allowed) owner->stats.held_bytes += bytes;
  ledger_unlock();
  return allowed;
}

void account_refund(account *owner, size_t bytes) {
  ledger_lock();
  owner->stats.held_bytes -= bytes;
  ledger_unlock();
}

static CUresult add_segment(pool *in, size_t bytes, block **grown) {
  account *const owner = in->account;
  const size_t whole = round_up(bytes, SEGMENT_UNIT);
  if (!account_charge(owner, whole)) return RESULT_PAST_LIMIT;
  backing memory;
  const CUresult result = backing_get(owner->device, owner->kind, whole, &memory);
  if (result) return account_refund(owner, whole), result;
  ledger_lock();
  segment *const made = index_add_segment(&memory, owner, in, in->granule_shift);
  *grown = made && pool_carve(made->first, bytes, &in->idle) ? made->first : NULL;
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
  for (block *hole = heap_next(&in->holes, NULL); hole; hole = heap_next(&in->holes, hole)) {
    block *below = hole->lower;
    if (below && (!below->heap || (below->heap != &in->idle && below->heap != own) || below->bytes >= bytes))
      below = NULL;
    const size_t needed = round_up(bytes - (below ? below->bytes : 0), in->piece);
    if (needed > hole->bytes) continue;
    heap_remove(hole);
    if (!pool_carve(hole, needed, &in->holes)) {
      heap_insert(&in->holes, hole);
      return false;
    }
    *claimed = (extension){hole, below, below ? below->heap : NULL};
    if (below) heap_remove(below);
    return true;
  }
  return false;
}

static CUresult extend_arena(pool *in, const timeline *line, size_t bytes, block **grown) {
  extension claimed;
  ledger_lock();
  const bool found = claim_extension(in, line, bytes, &claimed);
  ledger_unlock();
  if (!found) return CUDA_ERROR_NOT_FOUND;
  cupr_device *const device = in->account->device;
  const bool allowed = account_charge(in->account, claimed.gap->bytes);
  CUresult result =
      allowed ? mapping_add(device, claimed.gap->start, claimed.gap->bytes, in->piece) : RESULT_PAST_LIMIT;
  if (result && allowed) account_refund(in->account, claimed.gap->bytes);
  ledger_lock();
  if (!result) {
    in->account->stats.driver_allocations++;
    if (!pool_carve(claimed.gap, bytes - (claimed.below ? claimed.below->bytes : 0), &in->idle))
      result = RESULT_NO_HOST_MEMORY;
  }
  if (result) {
    heap_insert(result == RESULT_NO_HOST_MEMORY ? &in->idle : &in->holes, claimed.gap);
    if (claimed.below) heap_insert(claimed.below_heap, claimed.below);
  } else {
    if (claimed.below) block_absorb_higher(claimed.below);
    *grown = claimed.below ? claimed.below : claimed.gap;
  }
  ledger_unlock();
  return result;
}

/* A segment also serves when reserving fails, as large reservations do on Jetson, or less than a piece is left. */
CUresult pool_grow(pool *in, timeline *line, size_t bytes, block **grown) {
  if (in->piece) {
    CUresult result = extend_arena(in, line, bytes, grown);
    if (result == CUDA_ERROR_NOT_FOUND && !add_arena(in, bytes)) result = extend_arena(in, line, bytes, grown);
    if (!result) return CUDA_SUCCESS;
  }
  return add_segment(in, bytes, grown);
}

/* Cuts an idle block down to what the driver can take back; the rest stays idle. NULL if that is nothing. */
static block *returnable_part(pool *in, block *idle) {
  const backing *const memory = &idle->segment->memory;
  size_t low = idle->start - memory->base, high = low + idle->bytes;
  if (memory->source == BACKING_RESERVED) {
    low = round_up(low, in->piece);
    high -= high % in->piece;
  } else if (idle->bytes != memory->bytes) {
    high = low;
  }
  const size_t skipped = memory->base + low - idle->start;
  block *const part = low >= high ? NULL : skipped ? block_split(idle, skipped) : idle;
  if (part != idle) heap_insert(&in->idle, idle);
  if (!part || pool_carve(part, high - low, &in->idle)) return part;
  heap_insert(&in->idle, part);
  return NULL;
}

static CUresult give_back(pool *in, block *part) {
  segment *const owner = part->segment;
  const bool mapped = owner->memory.source == BACKING_RESERVED;
  const CUresult result = mapped ? mapping_remove(in->account->device, part->start, part->bytes) : CUDA_SUCCESS;
  backing whole = {0};
  backing_epoch++;
  ledger_lock();
  if (!result) in->account->stats.held_bytes -= part->bytes;
  if (mapped) part = heap_insert(result ? &in->idle : &in->holes, part);
  if (!result && part->bytes == owner->memory.bytes) {
    if (mapped) heap_remove(part);
    whole = index_drop_segment(owner);
  }
  ledger_unlock();
  return whole.bytes ? backing_put(&whole) : result;
}

CUresult pool_shrink(pool *in) {
  block *parts = NULL;
  ledger_lock();
  for (block *each = heap_take_all(&in->idle), *next; each; each = next) {
    next = each->next;
    block *const part = returnable_part(in, each);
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
