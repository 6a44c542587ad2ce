#include "transfer/readback.h"

#include "launch/launch.h"
#include "memory/place.h"
#include "transfer/builtin.h"

#include <string.h>

/* A DMA behind a graph adds 5 us on an H200, and one more kernel inside it 2. Loading that kernel takes a millisecond
 * at best, so it waits until a program has shown that it keeps reading numbers back. */
enum { MOST_BY_KERNEL = 1024, READS_BEFORE_LOADING = 64, WARP = 32 };

static bool suits_a_kernel(const cupr_stream *stream, const copy_work *copy) {
  if (!stream->line->unsent || stream->line->sink_captures || copy->bytes > MOST_BY_KERNEL) return false;
  place from = {.address = copy->from};
  places_find(&from, 1);
  return from.kind == CUPR_MEMORY_DEVICE && from.device == stream->device;
}

/* The driver waits for the GPU while it loads, so this is only done when none of our work is left there. */
static void note_demand(cupr_device *device) {
  static atomic_uint reads[MAX_DEVICES];
  cupr_kernel *kernel;
  if (++reads[device->ordinal] % READS_BEFORE_LOADING == 0 && timelines_quiet(device))
    builtin_kernel(device, BUILTIN_PIECE, &kernel);
}

typedef struct placed {
  cupr_stream *stream;
  use position;
} placed;

static CUresult submit_placed(void *taker, const work *item) {
  placed *const at = taker;
  return submit(at->stream, item, &at->position);
}

CUresult read_back(cupr_stream *stream, const work *download, ring *leased) {
  work dma = *download;
  const copy_work *const copy = &dma.copy;
  dma.copy.to = (uintptr_t)ring_slot(leased, 0);
  const bool suits = suits_a_kernel(stream, copy);
  cupr_kernel *const kernel = suits ? builtin_if_loaded(stream->device, BUILTIN_PIECE) : NULL;
  placed at = {stream, leased->last};
  const bool launched =
      kernel &&
      !launch_build(stream->device, kernel,
                    CUPR_CONFIG_AND_ARGS_(CUPR_GRID(1, WARP), copy->to, copy->from, copy->bytes), submit_placed, &at);
  CUresult result = launched ? CUDA_SUCCESS : submit_placed(&at, &dma);
  ring_note_use(leased, 0, at.position);
  if (result || (result = stream_drain(stream))) return result;
  memcpy((void *)download->copy.to, (const void *)copy->to, copy->bytes);
  if (suits && !kernel) note_demand(stream->device);
  return CUDA_SUCCESS;
}
