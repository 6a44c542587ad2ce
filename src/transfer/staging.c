/* A copy is cut into chunks, one DMA each, and chunks into pieces, one memcpy each. Workers only move pieces; the
 * calling thread alone talks to the driver, since workers that each did so would stall at half the link's speed. */
#include "transfer/staging.h"

#include "base/settings.h"
#include "base/workers.h"
#include "os/pages.h"
#include "transfer/readback.h"

#include <string.h>

/* Measured on H100 and H200 hosts with PCIe 5, where a DMA costs 3 us on top of its bytes and a core moves 5 GB/s. */
static const size_t SMALLEST_CHUNK = 256 * KIB, LARGEST_CHUNK = 4 * MIB, CHUNKS_IN_A_COPY = 8;
static const size_t SMALLEST_PIECE = 16 * KIB, LARGEST_PIECE = 128 * KIB, PIECES_IN_A_CHUNK = 16;

/* Below this one thread is as fast as several. */
static const size_t WORTH_SHARING = 48 * KIB;

/* Sleeping workers arrive after some 50 us. Below this a copy would be over by then, and the driver's is as fast. */
static const size_t WORTH_WAKING = 384 * KIB;

/* The DMA is slow to read lines that are still in a core's cache, so an upload streams past it: 38 GB/s against 23 at
 * 16 MiB. One that laps the ring many times gains more from keeping the ring in the shared cache: 51 against 45. */
static const size_t LARGEST_STREAMED_UPLOAD = 128 * MIB;

typedef struct transfer {
  cupr_stream *stream;
  const work *whole;
  host_side *side;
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
           ring_slot(copy->ring, copy->closed + ready) ==
               ring_slot(copy->ring, copy->closed) + ready * copy->chunk_bytes)
      ready++;
    if (!going_well(copy)) break; /* after `ready`, so that no chunk with a failed piece goes out */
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
  for (unsigned steps = 0; copy->closed < copy->chunks && going_well(copy);) {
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

SLOW_PATH static CUresult copy_in_pieces(cupr_stream *stream, const work *whole, host_side *side, ring *leased,
                                         size_t chunk_bytes) {
  const size_t bytes = whole->copy.bytes;
  transfer copy = {.stream = stream,
                   .whole = whole,
                   .side = side,
                   .ring = leased,
                   .upload = whole->copy.route == ROUTE_UPLOAD,
                   .chunk_bytes = chunk_bytes,
                   .piece_bytes = power_of_two_within(min_size(bytes, chunk_bytes) / PIECES_IN_A_CHUNK, SMALLEST_PIECE,
                                                      LARGEST_PIECE),
                   .chunks = round_up(bytes, chunk_bytes) / chunk_bytes,
                   .window = min_size(leased->slots, MAX_SLOTS)};
  job spare;
  copy.job = job_begin(
      &spare, side && side->in_order ? 0 : (unsigned)min_size((bytes - 1) / copy.piece_bytes, MAX_COPY_THREADS),
      move_piece, &copy);
  const CUresult result = copy.upload ? upload(&copy) : download(&copy);
  /* After a failure, workers may still be in the user's memory. */
  for (unsigned steps = 0; copy.closed < copy.opened;)
    if (moved(&copy, copy.closed))
      copy.closed++;
    else
      help_or_wait(&copy, &steps);
  job_end(copy.job);
  return result;
}

static CUresult bounce(cupr_stream *stream, const work *whole, host_side *side, char *room, size_t at, size_t bytes) {
  const copy_work *const copy = &whole->copy;
  const bool upload = copy->route == ROUTE_UPLOAD;
  work part = *whole;
  part.copy = (copy_work){upload ? copy->to + at : (uintptr_t)room, upload ? (uintptr_t)room : copy->from + at, bytes,
                          .route = copy->route};
  CUresult result = upload ? CUDA_SUCCESS : submit(stream, &part, NULL);
  if (!upload && (result || (result = stream_drain(stream)))) return result;
  if (side)
    side->move(side, room, at, bytes);
  else
    memcpy(upload ? room : (char *)copy->to + at, upload ? (const char *)copy->from + at : room, bytes);
  return upload && !(side && side->error) ? submit(stream, &part, NULL) : CUDA_SUCCESS;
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

bool staged_copy(cupr_stream *stream, const work *whole, host_side *side, CUresult *result) {
  const size_t bytes = whole->copy.bytes;
  const size_t chunk_bytes = power_of_two_within(bytes / CHUNKS_IN_A_COPY, SMALLEST_CHUNK, LARGEST_CHUNK);
  ring *const leased = settings.copy_threads < 0 ? NULL : ring_lease(stream->line, bytes, min_size(bytes, chunk_bytes));
  if (!leased) return false;
  const bool alone = !side && whole->copy.route == ROUTE_DOWNLOAD && bytes < WORTH_SHARING;
  *result = alone ? read_back(stream, whole, leased) : copy_in_pieces(stream, whole, side, leased, chunk_bytes);
  ring_return(leased);
  return true;
}

static void copy_piece(void *data, size_t piece) {
  const copy_work *const whole = data;
  const size_t offset = piece * LARGEST_PIECE;
  os_copy_streaming((char *)whole->to + offset, (const char *)whole->from + offset,
                    min_size(LARGEST_PIECE, whole->bytes - offset));
}

void host_copy(void *to, const void *from, size_t bytes) {
  if (bytes < WORTH_WAKING)
    memcpy(to, from, bytes);
  else
    workers_run(round_up(bytes, LARGEST_PIECE) / LARGEST_PIECE, copy_piece,
                &(copy_work){(uintptr_t)to, (uintptr_t)from, bytes, .route = ROUTE_ANY});
}

typedef struct side_copy {
  host_side *side;
  char *memory;
  size_t bytes;
} side_copy;

static void move_side_piece(void *data, size_t piece) {
  const side_copy *const whole = data;
  const size_t at = piece * LARGEST_CHUNK;
  whole->side->move(whole->side, whole->memory + at, at, min_size(LARGEST_CHUNK, whole->bytes - at));
}

void host_side_move(host_side *side, char *memory, size_t bytes) {
  if (side->in_order)
    side->move(side, memory, 0, bytes);
  else
    workers_run(round_up(bytes, LARGEST_CHUNK) / LARGEST_CHUNK, move_side_piece, &(side_copy){side, memory, bytes});
}
