/* A copy is cut into chunks, one DMA each, and chunks into pieces, one memcpy each. Workers only move pieces; the
 * calling thread alone talks to the driver, since workers that each did so would stall at half the link's speed. */
#include "transfer/staging.h"

#include "base/settings.h"
#include "base/workers.h"
#include "os/pages.h"
#include "transfer/ring.h"

#include <string.h>

#define SMALLEST_CHUNK T(1, 256 * KIB)
#define LARGEST_CHUNK T(2, 4 * MIB)
#define CHUNKS_IN_A_COPY T(3, 8)
#define SMALLEST_PIECE T(4, 32 * KIB)
#define LARGEST_PIECE T(5, 256 * KIB)
#define PIECES_IN_A_CHUNK T(6, 16)
#define BYTES_FOR_A_HELPER T(7, 32 * KIB)
#define WORTH_WAKING T(8, 512 * KIB)
#define STREAM_UP T(9, 1)
#define STREAM_DOWN T(10, 1)
#define MOST_HELPERS T(11, 64)
#define MOST_SLOTS T(12, MAX_SLOTS)

typedef struct transfer {
  cupr_stream *stream;
  const work *whole;
  ring *ring;
  job *job;
  bool upload;
  size_t chunk_bytes, piece_bytes, chunks, window;
  size_t opened; /* chunks whose pieces have been offered */
  size_t closed; /* chunks that the CPU is done with */
  struct {
    _Alignas(OS_CACHE_LINE) atomic_size_t left; /* pieces */
  } progress[MAX_SLOTS];
} transfer;

static size_t power_of_two_within(size_t value, size_t least, size_t most) {
  size_t power = least;
  while (2 * power <= value && power < most) power *= 2;
  return power;
}

static size_t bytes_in_chunks(const transfer *copy, size_t first, size_t count) {
  return min_size(count * copy->chunk_bytes, copy->whole->copy.bytes - first * copy->chunk_bytes);
}

static void plain(void *a, const void *b, size_t n) { memcpy(a, b, n); }
static void move_piece(void *data, size_t piece) {
  transfer *const copy = data;
  const copy_work *const whole = &copy->whole->copy;
  const size_t offset = piece * copy->piece_bytes, chunk = offset / copy->chunk_bytes;
  const size_t bytes = min_size(copy->piece_bytes, whole->bytes - offset);
  char *const staged = ring_slot(copy->ring, chunk) + offset % copy->chunk_bytes;
  if (copy->upload)
    (whole->bytes >= STREAM_UP ? os_copy_streaming : plain)(staged, (const char *)whole->from + offset, bytes);
  else
    (whole->bytes >= STREAM_DOWN ? os_copy_streaming : plain)((char *)whole->to + offset, staged, bytes);
  copy->progress[chunk % MAX_SLOTS].left--;
}

static void open_chunk(transfer *copy) {
  const size_t pieces = round_up(bytes_in_chunks(copy, copy->opened, 1), copy->piece_bytes) / copy->piece_bytes;
  copy->progress[copy->opened++ % MAX_SLOTS].left = pieces;
  job_offer(copy->job, pieces);
}

static bool moved(const transfer *copy, size_t chunk) { return chunk < copy->opened && !copy->progress[chunk % MAX_SLOTS].left; }

/* One DMA for chunks whose slots lie side by side, and a fence right behind it. */
static CUresult queue_dma(transfer *copy, size_t first, size_t count) {
  work dma = *copy->whole;
  const uintptr_t slot = (uintptr_t)ring_slot(copy->ring, first), offset = first * copy->chunk_bytes;
  dma.copy.to = copy->upload ? dma.copy.to + offset : slot;
  dma.copy.from = copy->upload ? slot : dma.copy.from + offset;
  dma.copy.bytes = bytes_in_chunks(copy, first, count);
  use position;
  fence behind;
  const CUresult result = submit(copy->stream, &dma, &position);
  if (result) return result;
  for (size_t i = 0; i < count; i++) ring_note_use(copy->ring, first + i, position);
  return timeline_fence(position, &behind) ? stream_drain(copy->stream) : CUDA_SUCCESS;
}

/* Gives the next chunk to the CPU if the GPU is done with its slot. Blocks for that only when the CPU has nothing else. */
static CUresult open_when_free(transfer *copy) {
  const use dma = ring_slot_use(copy->ring, copy->opened);
  const CUresult result = copy->opened == copy->closed ? timeline_await(dma) : timeline_query(dma);
  if (!result) open_chunk(copy);
  return result;
}

static void help_or_wait(transfer *copy, unsigned *steps) {
  if (job_help(copy->job))
    *steps = 0;
  else
    os_backoff(steps);
}

static CUresult upload(transfer *copy) {
  for (unsigned steps = 0; copy->closed < copy->chunks;) {
    size_t ready = moved(copy, copy->closed);
    while (ready && moved(copy, copy->closed + ready) &&
           ring_slot(copy->ring, copy->closed + ready) == ring_slot(copy->ring, copy->closed) + ready * copy->chunk_bytes)
      ready++;
    CUresult result = CUDA_ERROR_NOT_READY;
    if (ready) {
      result = queue_dma(copy, copy->closed, ready);
      copy->closed += ready;
    } else if (copy->opened < min_size(copy->chunks, copy->closed + copy->window)) {
      result = open_when_free(copy);
    }
    if (result == CUDA_ERROR_NOT_READY)
      help_or_wait(copy, &steps);
    else if (result)
      return result;
  }
  return CUDA_SUCCESS;
}

/* The DMA into a slot needs no wait for an earlier upload out of it: they are on one stream. */
static CUresult download(transfer *copy) {
  size_t queued = 0;
  for (unsigned steps = 0; copy->closed < copy->chunks;) {
    CUresult result = CUDA_ERROR_NOT_READY;
    if (moved(copy, copy->closed)) {
      copy->closed++;
      continue;
    }
    if (queued < min_size(copy->chunks, copy->closed + copy->window))
      result = queue_dma(copy, queued++, 1);
    else if (copy->opened < queued)
      result = open_when_free(copy);
    if (result == CUDA_ERROR_NOT_READY)
      help_or_wait(copy, &steps);
    else if (result)
      return result;
  }
  return CUDA_SUCCESS;
}

static unsigned helpers_for(size_t bytes) {
  const size_t helpers = min_size(bytes / BYTES_FOR_A_HELPER, MOST_HELPERS);
  return helpers > 1 && (bytes >= WORTH_WAKING || workers_warm()) ? (unsigned)helpers - 1 : 0;
}

bool staged_copy(cupr_stream *stream, const work *whole, CUresult *result) {
  const size_t bytes = whole->copy.bytes;
  transfer copy = {.stream = stream, .whole = whole, .upload = whole->copy.route == ROUTE_UPLOAD};
  if (settings.copy_threads < 0) return false;
  copy.chunk_bytes = power_of_two_within(bytes / CHUNKS_IN_A_COPY, SMALLEST_CHUNK, LARGEST_CHUNK);
  copy.piece_bytes = power_of_two_within(min_size(bytes, copy.chunk_bytes) / PIECES_IN_A_CHUNK, SMALLEST_PIECE, LARGEST_PIECE);
  copy.chunks = round_up(bytes, copy.chunk_bytes) / copy.chunk_bytes;
  if (!(copy.ring = ring_lease(stream->line, bytes, min_size(bytes, copy.chunk_bytes)))) return false;
  copy.window = min_size(copy.ring->slots, MOST_SLOTS);
  job spare;
  copy.job = job_begin(&spare, helpers_for(bytes), move_piece, &copy);
  *result = copy.upload ? upload(&copy) : download(&copy);
  /* After a failure, workers may still be in the user's memory. */
  for (unsigned steps = 0; copy.closed < copy.opened;)
    if (moved(&copy, copy.closed))
      copy.closed++;
    else
      help_or_wait(&copy, &steps);
  job_end(copy.job);
  ring_return(copy.ring);
  return true;
}

static void copy_piece(void *data, size_t piece) {
  const copy_work *const whole = data;
  const size_t offset = piece * LARGEST_PIECE;
  os_copy_streaming((char *)whole->to + offset, (const char *)whole->from + offset, min_size(LARGEST_PIECE, whole->bytes - offset));
}

void host_copy(void *to, const void *from, size_t bytes) {
  if (bytes < WORTH_WAKING)
    memcpy(to, from, bytes);
  else
    workers_run(round_up(bytes, LARGEST_PIECE) / LARGEST_PIECE, copy_piece, &(copy_work){(uintptr_t)to, (uintptr_t)from, bytes, ROUTE_ANY});
}
