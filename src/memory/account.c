#include "memory/account.h"

#include "memory/mapping.h"
#include "memory/pool.h"

enum { SMALL_GRANULE_SHIFT = 8, LARGE_GRANULE_SHIFT = 14 };

SLOW_PATH static account *open_account(cupr_device *device, cupr_memory_kind kind, _Atomic(account *) *slot) {
  account *existing = nullptr;
  account *const made = calloc(1, sizeof *made);
  if (!made) return nullptr;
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

static cupr_status check_kind(cupr_memory_kind kind) {
  return (unsigned)kind < MEMORY_KINDS ? CUPR_OK : REFUSE("%d is not a cupr_memory_kind", (int)kind);
}

cupr_status cupr_memory_set_limit(cupr_device *device, cupr_memory_kind kind, size_t bytes) {
  NEED(device);
  CUPR_TRY(check_kind(kind));
  account *const owner = process_barred() ? nullptr : account_of(device, kind, true);
  if (!owner) return CHECK(process_barred() ? process_barred() : RESULT_NO_HOST_MEMORY, "cannot set a limit");
  ledger_lock();
  owner->stats.limit_bytes = bytes;
  const bool over = bytes && owner->stats.held_bytes > bytes;
  ledger_unlock();
  return over ? cupr_memory_trim(device) : CUPR_OK;
}

cupr_status cupr_memory_statistics(cupr_device *device, cupr_memory_kind kind, cupr_memory_stats *stats) {
  NEED_OUTPUT(stats);
  NEED(device);
  CUPR_TRY(check_kind(kind));
  CUPR_TRY(CHECK(process_barred(), "cannot read the allocator's figures"));
  const account *const owner = account_of(device, kind, false);
  if (!owner) return CUPR_OK;
  ledger_lock();
  *stats = owner->stats;
  stats->cached_bytes = stats->held_bytes - owner->live_bytes;
  ledger_unlock();
  return CUPR_OK;
}
