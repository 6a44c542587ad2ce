#include "transfer/ring.h"

#include "memory/backing.h"

#include <string.h>

/* A program that only reads back a few numbers should not pay to pin a large ring. */
constexpr size_t SMALL_RING = 2 * MIB;
constexpr size_t LARGE_RING = 32 * MIB;
constexpr size_t LARGEST_SMALL_COPY = 256 * KIB;
constexpr size_t LARGEST_COPY_IN_PLACE = 48 * KIB;

enum { RINGS_OF_A_SIZE = 8 };

static _Atomic(ring *) rings[MAX_DEVICES][2];

/* Pinning can fail for a while, as at a container's limit; trying on every copy would cost more than staging gains. */
constexpr uint64_t RETRY_NS = 1000000000;
static _Atomic uint64_t next_try[MAX_DEVICES][2];

static ring *rings_of(const cupr_device *device, bool large) {
  _Atomic(ring *) *const slot = &rings[device->ordinal][large];
  ring *existing = *slot;
  if (existing) return existing;
  ring *const made = calloc(RINGS_OF_A_SIZE, sizeof *made);
  if (atomic_compare_exchange_strong(slot, &existing, made)) return made;
  free(made);
  return existing;
}

SLOW_PATH static bool pin(ring *empty, cupr_device *device, bool large) {
  _Atomic uint64_t *const when = &next_try[device->ordinal][large];
  if (os_nanoseconds() >= *when) {
    if (!backing_get(device, CUPR_MEMORY_PINNED, large ? LARGE_RING : SMALL_RING, &empty->memory)) return true;
    *when = os_nanoseconds() + RETRY_NS;
  }
  empty->memory.bytes = 0;
  return false;
}

static bool usable(ring *candidate, timeline *line, bool large) {
  if (!candidate->memory.bytes) return pin(candidate, line->device, large);
  return candidate->last.timeline == line || timeline_query(candidate->last) == CUDA_SUCCESS;
}

static void divide(ring *leased, timeline *line, size_t slot_bytes) {
  if (leased->last.timeline != line) {
    memset(leased->cell_use, 0, sizeof leased->cell_use);
    leased->last = (use){line, 0};
  }
  /* A DMA into lines that workers have just read runs at half speed, so larger copies always move on round the ring. */
  if (slot_bytes < LARGEST_COPY_IN_PLACE && use_finished(leased->last)) leased->next_cell = 0;
  const size_t cell = leased->memory.bytes / RING_CELLS;
  leased->slot_cells = round_up(slot_bytes, cell) / cell;
  leased->slots = RING_CELLS / leased->slot_cells;
  leased->first_slot = round_up(leased->next_cell, leased->slot_cells) / leased->slot_cells;
}

ring *ring_lease(timeline *line, size_t bytes, size_t slot_bytes) {
  const bool large = bytes > LARGEST_SMALL_COPY;
  ring *const all = rings_of(line->device, large);
  for (size_t i = 0; all && i < RINGS_OF_A_SIZE; i++) {
    if (atomic_exchange(&all[i].leased, true)) continue;
    if (usable(&all[i], line, large)) {
      divide(&all[i], line, slot_bytes);
      return &all[i];
    }
    ring_return(&all[i]);
  }
  return nullptr;
}

void ring_return(ring *leased) { atomic_store_explicit(&leased->leased, false, memory_order_release); }

static size_t first_cell(const ring *leased, size_t chunk) {
  return (leased->first_slot + chunk) % leased->slots * leased->slot_cells;
}

char *ring_slot(const ring *leased, size_t chunk) {
  return (char *)leased->memory.base + first_cell(leased, chunk) * (leased->memory.bytes / RING_CELLS);
}

use ring_slot_use(const ring *leased, size_t chunk) {
  use latest = {leased->last.timeline, 0};
  const uint64_t *const cells = leased->cell_use + first_cell(leased, chunk);
  for (size_t i = 0; i < leased->slot_cells; i++)
    if (cells[i] > latest.number) latest.number = cells[i];
  return latest;
}

void ring_note_use(ring *leased, size_t chunk, use dma) {
  const size_t first = first_cell(leased, chunk);
  for (size_t i = 0; i < leased->slot_cells; i++) leased->cell_use[first + i] = dma.number;
  leased->next_cell = first + leased->slot_cells;
  leased->last = dma;
}
