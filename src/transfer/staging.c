/* A copy is cut into chunks, one DMA each, and chunks into pieces, one memcpy each. Workers only move pieces; the
 * calling thread alone talks to the driver, since workers that each did so would stall at half the link's speed. */
#include "transfer/staging.h"

#include "base/settings.h"
#include "base/workers.h"
#include "os/pages.h"
#include "transfer/readback.h"

#include <string.h>

/* Measured on H100 and H200 hosts with PCIe 5, where a DMA costs 3 us on top of its bytes and a core moves 5 GB/s. */
constexpr size_t SMALLEST_CHUNK = 256 * KIB;
constexpr size_t LARGEST_CHUNK = 4 * MIB;
constexpr size_t CHUNKS_IN_A_COPY = 8;
constexpr size_t SMALLEST_PIECE = 16 * KIB;
constexpr size_t LARGEST_PIECE = 128 * KIB;
constexpr size_t PIECES_IN_A_CHUNK = 16;

/* Below this one thread is as fast as several. */
constexpr size_t WORTH_SHARING = 48 * KIB;

/* The DMA is slow to read lines that are still in a core's cache, so an upload streams past it: 38 GB/s against 23 at
 * 16 MiB. One that laps the ring many times gains more from keeping the ring in the shared cache: 51 against 45. */
constexpr size_t LARGEST_STREAMED_UPLOAD = 128 * MIB;

typedef struct transfer {
  cupr_stream *stream;
  const work *whole;
  host_side *side;
  ring *ring;
  job *job, spare;
  bool upload, alone; /* no other transfer needs this thread */
  size_t chunk_bytes, piece_bytes, chunks, window;
  size_t queued; /* chunks of a download whose DMA is queued */
  size_t opened; /* chunks whose pieces have been offered */
  size_t closed; /* chunks that the CPU is done with */
  struct {
    alignas(OS_CACHE_LINE) atomic_size_t left; /* pieces */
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

static bool going_well(const transfer *copy) { return !copy->side || !copy->side->error; }

static void move_piece(void *data, size_t piece) {
  transfer *const copy = data;
  const copy_work *const whole = &copy->whole->copy;
  const size_t offset = piece * copy->piece_bytes, chunk = offset / copy->chunk_bytes;
  const size_t bytes = min_size(copy->piece_bytes, whole->bytes - offset);
  char *const staged = ring_slot(copy->ring, chunk) + offset % copy->chunk_bytes;
  if (copy->side)
    copy->side->move(copy->side, staged, offset, bytes);
  else if (!copy->upload)
    os_copy_streaming((char *)whole->to + offset, staged, bytes);
  else if (whole->bytes <= LARGEST_STREAMED_UPLOAD)
    os_copy_streaming(staged, (const char *)whole->from + offset, bytes);
  else
    memcpy(staged, (const char *)whole->from + offset, bytes);
  copy->progress[chunk % MAX_SLOTS].left--;
}

static void open_chunk(transfer *copy) {
  const size_t pieces = round_up(bytes_in_chunks(copy, copy->opened, 1), copy->piece_bytes) / copy->piece_bytes;
  copy->progress[copy->opened++ % MAX_SLOTS].left = pieces;
  job_offer(copy->job, pieces);
}

static bool moved(const transfer *copy, size_t chunk) {
  return chunk < copy->opened && !copy->progress[chunk % MAX_SLOTS].left;
}

CUresult ring_fence(cupr_stream *stream, use position) {
  fence behind;
  return timeline_fence(position, &behind) ? stream_drain(stream) : CUDA_SUCCESS;
}

/* One DMA for chunks whose slots lie side by side, and a fence right behind it. */
static CUresult queue_dma(transfer *copy, size_t first, size_t count) {
  work dma = *copy->whole;
  const uintptr_t slot = (uintptr_t)ring_slot(copy->ring, first), offset = first * copy->chunk_bytes;
  dma.copy.to = copy->upload ? dma.copy.to + offset : slot;
  dma.copy.from = copy->upload ? slot : dma.copy.from + offset;
  dma.copy.bytes = bytes_in_chunks(copy, first, count);
  use position;
  const CUresult result = submit(copy->stream, &dma, &position);
  if (result) return result;
  for (size_t i = 0; i < count; i++) ring_note_use(copy->ring, first + i, position);
  return ring_fence(copy->stream, position);
}

/* Gives the next chunk to the CPU if the GPU is done with its slot. Blocks for that only when the CPU has nothing else.
 */
static CUresult open_when_free(transfer *copy) {
  const use dma = ring_slot_use(copy->ring, copy->opened);
  const CUresult result = copy->alone && copy->opened == copy->closed ? timeline_await(dma) : timeline_query(dma);
  if (!result) open_chunk(copy);
  return result;
}

/* These two take one step, or give CUDA_ERROR_NOT_READY if none can be taken yet. */
static CUresult step_upload(transfer *copy) {
  size_t ready = moved(copy, copy->closed);
  while (ready && moved(copy, copy->closed + ready) &&
         ring_slot(copy->ring, copy->closed + ready) == ring_slot(copy->ring, copy->closed) + ready * copy->chunk_bytes)
    ready++;
  if (!going_well(copy)) return CUDA_SUCCESS; /* after `ready`, so that no chunk with a failed piece goes out */
  copy->closed += ready;
  if (ready) return queue_dma(copy, copy->closed - ready, ready);
  return copy->opened < min_size(copy->chunks, copy->closed + copy->window) ? open_when_free(copy)
                                                                            : CUDA_ERROR_NOT_READY;
}

/* The DMA into a slot needs no wait for an earlier upload out of it: they are on one stream. */
static CUresult step_download(transfer *copy) {
  if (moved(copy, copy->closed)) return copy->closed++, CUDA_SUCCESS;
  if (copy->queued < min_size(copy->chunks, copy->closed + copy->window)) return queue_dma(copy, copy->queued++, 1);
  return copy->opened < copy->queued ? open_when_free(copy) : CUDA_ERROR_NOT_READY;
}

static void help_or_wait(transfer *all, size_t count, unsigned *steps) {
  for (transfer *copy = all; copy < all + count; copy++)
    if (job_help(copy->job)) {
      *steps = 0;
      return;
    }
  os_backoff(steps);
}

static CUresult run_steps(transfer *all, size_t count) {
  for (unsigned steps = 0;;) {
    bool unfinished = false, stepped = false;
    for (transfer *copy = all; copy < all + count; copy++) {
      if (copy->closed == copy->chunks || !going_well(copy)) continue;
      const CUresult result = copy->upload ? step_upload(copy) : step_download(copy);
      if (result && result != CUDA_ERROR_NOT_READY) return result;
      unfinished = true;
      stepped |= !result;
    }
    if (!unfinished) return CUDA_SUCCESS;
    if (stepped)
      steps = 0;
    else
      help_or_wait(all, count, &steps);
  }
}

SLOW_PATH static CUresult copy_in_pieces(transfer *all, size_t count) {
  for (transfer *copy = all; copy < all + count; copy++) {
    const size_t bytes = copy->whole->copy.bytes;
    const bool one_thread = copy->side && copy->side->in_order;
    copy->alone = count == 1;
    copy->piece_bytes = one_thread ? copy->chunk_bytes
                                   : power_of_two_within(min_size(bytes, copy->chunk_bytes) / PIECES_IN_A_CHUNK,
                                                         SMALLEST_PIECE, LARGEST_PIECE);
    copy->chunks = round_up(bytes, copy->chunk_bytes) / copy->chunk_bytes;
    copy->window = min_size(copy->ring->slots, MAX_SLOTS);
    copy->job =
        job_begin(&copy->spare, one_thread ? 0 : (unsigned)min_size((bytes - 1) / copy->piece_bytes, MAX_COPY_THREADS),
                  move_piece, copy);
  }
  const CUresult result = run_steps(all, count);
  /* After a failure, workers may still be in the user's memory. */
  for (transfer *copy = all; copy < all + count; job_end(copy++->job))
    for (unsigned steps = 0; copy->closed < copy->opened;)
      if (moved(copy, copy->closed))
        copy->closed++;
      else
        help_or_wait(copy, 1, &steps);
  return result;
}

static CUresult bounce(cupr_stream *stream, const work *whole, host_side *side, char *room, size_t at, size_t bytes) {
  const copy_work *const copy = &whole->copy;
  const bool upload = copy->route == ROUTE_UPLOAD;
  work part = *whole;
  part.copy = (copy_work){upload ? copy->to + at : (uintptr_t)room, upload ? (uintptr_t)room : copy->from + at, bytes,
                          .route = copy->route};
  CUresult result = upload ? CUDA_SUCCESS : submit(stream, &part, nullptr);
  if (!upload && (result || (result = stream_drain(stream)))) return result;
  if (side)
    side->move(side, room, at, bytes);
  else
    memcpy(upload ? room : (char *)copy->to + at, upload ? (const char *)copy->from + at : room, bytes);
  return upload && !(side && side->error) ? submit(stream, &part, nullptr) : CUDA_SUCCESS;
}

/* The buffer is aligned as O_DIRECT wants it. */
CUresult bounced_copy(cupr_stream *stream, const work *whole, host_side *side) {
  const size_t bytes = whole->copy.bytes, most = round_up(min_size(bytes, LARGEST_CHUNK), OS_SMALL_PAGE);
  char *const room = aligned_alloc(OS_SMALL_PAGE, most);
  CUresult result = room ? CUDA_SUCCESS : RESULT_NO_HOST_MEMORY;
  for (size_t at = 0; at < bytes && !result && !(side && side->error); at += most)
    result = bounce(stream, whole, side, room, at, min_size(bytes - at, most));
  free(room);
  return result;
}

bool staging_pays(size_t bytes, bool upload) {
  return bytes < WORTH_SHARING ? !upload : bytes >= WORTH_WAKING || workers_in_demand();
}

static size_t chunk_for(size_t bytes) {
  return power_of_two_within(bytes / CHUNKS_IN_A_COPY, SMALLEST_CHUNK, LARGEST_CHUNK);
}

static ring *lease_for(cupr_stream *stream, const work *whole) {
  const size_t bytes = whole->copy.bytes;
  return settings.copy_threads < 0 ? nullptr : ring_lease(stream->line, bytes, min_size(bytes, chunk_for(bytes)));
}

static transfer transfer_of(cupr_stream *stream, const work *whole, host_side *side, ring *leased) {
  return (transfer){stream,
                    whole,
                    side,
                    leased,
                    .upload = whole->copy.route == ROUTE_UPLOAD,
                    .chunk_bytes = chunk_for(whole->copy.bytes)};
}

bool staged_copy(cupr_stream *stream, const work *whole, host_side *side, CUresult *result) {
  ring *const leased = lease_for(stream, whole);
  if (!leased) return false;
  const bool small = !side && whole->copy.route == ROUTE_DOWNLOAD && whole->copy.bytes < WORTH_SHARING;
  *result = small ? read_back(stream, whole, leased)
                  : copy_in_pieces((transfer[]){transfer_of(stream, whole, side, leased)}, 1);
  ring_return(leased);
  return true;
}

/* The download gets a stream of its own, which nothing need wait for afterwards. That may share a hardware queue with
 * any other, so it is not made while one waits for a value. */
bool staged_exchange(cupr_stream *stream, const work *upload, const work *download, CUresult *result) {
  cupr_stream *beside = nullptr;
  ring *const up = timelines_wait_for_values() ? nullptr : lease_for(stream, upload);
  const bool forked =
      up &&
      !QUIETLY(cupr_stream_create(stream->device, &(cupr_stream_options){.priority = stream->priority}, &beside)) &&
      !stream_follow(beside, timeline_tick(stream->line));
  ring *const down = forked ? lease_for(beside, download) : nullptr;
  if (down) {
    *result = copy_in_pieces(
        (transfer[]){transfer_of(beside, download, nullptr, down), transfer_of(stream, upload, nullptr, up)}, 2);
    ring_return(down);
  }
  if (up) ring_return(up);
  cupr_stream_destroy(beside);
  return down;
}
