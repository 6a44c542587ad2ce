#include "transfer/readback.h"

#include "launch/launch.h"
#include "memory/place.h"
#include "transfer/builtin.h"

#include <string.h>

/* A DMA behind a graph, and a sync, add 5 us on an H200. One more kernel inside the graph, whose words the host polls
 * for, adds under 1. A copy must not wait for the whole GPU, as a load does, so it never loads that kernel. */
enum { MOST_BY_KERNEL = 128, BYTES_IN_A_LETTER = 4 };

/* A query finds a fault, and comes every 10 us or so. After a millisecond, waiting is left to the driver. */
enum { SPINS_PER_QUERY = 256, MOST_SPINS = 100 * SPINS_PER_QUERY };

static bool suits_a_kernel(const cupr_stream *stream, const copy_work *copy) {
  if (!stream->line->unsent || stream->line->sink_captures || copy->bytes > MOST_BY_KERNEL) return false;
  place from = {.address = copy->from};
  places_find(&from, 1);
  return from.kind == CUPR_MEMORY_DEVICE && from.device == stream->device;
}

typedef struct placed {
  cupr_stream *stream;
  use position;
} placed;

static CUresult submit_placed(void *taker, const work *item) {
  placed *const at = taker;
  return submit(at->stream, item, &at->position);
}

static bool arrived(const _Atomic uint64_t *mailbox, size_t letters) {
  while (letters && mailbox[letters - 1]) letters--;
  return !letters;
}

/* False if it is to be tried by DMA. *refusal is the driver's, of any work that was held. */
static bool by_kernel(placed *at, cupr_kernel *kernel, const copy_work *copy, _Atomic uint64_t *mailbox,
                      CUresult *refusal) {
  const size_t letters = round_up(copy->bytes, BYTES_IN_A_LETTER) / BYTES_IN_A_LETTER;
  for (size_t i = 0; i < letters; i++) atomic_store_explicit(&mailbox[i], 0, memory_order_relaxed);
  if (QUIETLY(launch_build(
          at->stream->device, kernel,
          CUPR_CONFIG_AND_ARGS_(CUPR_GRID(1, letters), (uintptr_t)mailbox, copy->from, (unsigned)copy->bytes),
          submit_placed, at)))
    return false;
  if ((*refusal = timeline_send(at->position))) return true;
  CUresult result = CUDA_ERROR_NOT_READY;
  for (unsigned spins = 1; result == CUDA_ERROR_NOT_READY && !arrived(mailbox, letters); spins++) {
    os_pause();
    if (spins % SPINS_PER_QUERY == 0) result = (spins < MOST_SPINS ? stream_query : stream_drain)(at->stream);
  }
  if (!arrived(mailbox, letters)) return false;
  timeline_finish(at->position); /* the kernel has made its last access */
  for (size_t i = 0; i < copy->bytes; i++)
    ((unsigned char *)copy->to)[i] = (unsigned char)(mailbox[i / BYTES_IN_A_LETTER] >> i % BYTES_IN_A_LETTER * 8);
  return true;
}

static CUresult by_dma(placed *at, const work *download, void *slot) {
  work dma = *download;
  dma.copy.to = (uintptr_t)slot;
  CUresult result = submit_placed(at, &dma);
  if (!result && !(result = stream_drain(at->stream))) memcpy((void *)download->copy.to, slot, dma.copy.bytes);
  return result;
}

CUresult read_back(cupr_stream *stream, const work *download, ring *leased) {
  cupr_kernel *const kernel =
      suits_a_kernel(stream, &download->copy) ? builtin_if_loaded(stream->device, BUILTIN_POST) : nullptr;
  placed at = {stream, leased->last};
  void *const slot = ring_slot(leased, 0);
  CUresult result;
  /* The host clears the mailbox at once, so no upload may still be reading the slot. */
  const bool posted =
      kernel && use_finished(ring_slot_use(leased, 0)) && by_kernel(&at, kernel, &download->copy, slot, &result);
  if (!posted) result = by_dma(&at, download, slot);
  ring_note_use(leased, 0, at.position);
  return result;
}
