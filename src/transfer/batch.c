/* Many small copies at once. Pageable bytes are packed into a ring's slot behind a table of the copies, and one kernel
 * moves all of a slot, reading or writing it across the link. */
#include "base/settings.h"
#include "base/workers.h"
#include "launch/launch.h"
#include "stream/capture.h"
#include "transfer/builtin.h"
#include "transfer/ring.h"
#include "transfer/staging.h"
#include "transfer/transfer.h"

#include <cuprum/transfer.h>

#include <string.h>

/* Past LARGEST_PIECE a DMA of its own is as fast. Below FEWEST_PIECES so are single copies. */
constexpr size_t LARGEST_PIECE = 64 * KIB;
constexpr size_t SLOT_BYTES = 512 * KIB;
constexpr size_t FEWEST_PIECES = 4;
constexpr size_t BYTES_IN_A_TASK = 16 * KIB;

/* Each scattered piece starts with a cache miss, which takes as long as copying this many bytes. */
constexpr size_t COST_OF_A_PIECE = 256;

/* The driver keeps GPU memory in ranges of this size that hold no host memory. */
constexpr size_t ADDRESS_WINDOW = 2 * MIB;

enum { WORD = 16, WARP = 32, BLOCK = 128, GROUPS_IN_FLIGHT = 8, LOOKUPS = 16, WORTH_ROUSING = 512 };

/* Below this, a second stream costs as much as overlapping an upload with a download gains. */
constexpr size_t SMALLEST_EXCHANGED = MIB;

/* Those from ROAD_ON_GPU on are packed. */
typedef enum road { ROAD_NONE, ROAD_ALONE, ROAD_LARGE_UP, ROAD_LARGE_DOWN, ROAD_ON_GPU, ROAD_UP, ROAD_DOWN } road;

typedef struct batch {
  cupr_stream *stream;
  const cupr_piece *pieces;
  size_t count, packed_count;
  unsigned char *roads;
  resource **blocks;  /* two for each piece */
  resource **touched; /* by one slot; the first is for the kernel's module */
  uint32_t touched_count;
  uintptr_t host_window; /* one that is known to hold host memory, or 0 */
  bool idle, capturing, pageable;
} batch;

/* Asking the driver about each piece would take longer than copying it. Pinned memory that passes for pageable is read
 * at once, which is right only while the stream is idle. */
static cupr_status check_end(batch *whole, place *end, size_t bytes, const char *role) {
  if (end->block && bytes <= end->end - end->address) return CUPR_OK;
  const uintptr_t window = end->address / ADDRESS_WINDOW;
  if (!end->block && !end->dead && whole->idle && window && window == whole->host_window && bytes <= LARGEST_PIECE)
    return CUPR_OK;
  CUPR_TRY(place_check_range(whole->stream->device, end, bytes, role));
  if (!end->block && end->kind == CUPR_MEMORY_PAGEABLE) whole->host_window = window;
  return CUPR_OK;
}

/* Another library's pinned memory may have a different address on the GPU, and its device memory may be another GPU's.
 */
static bool kernel_reaches(const batch *whole, const place *end) {
  return end->block && end->kind != CUPR_MEMORY_PAGEABLE &&
         (end->kind != CUPR_MEMORY_DEVICE || end->device == whole->stream->device);
}

static void touch(batch *whole, resource *used) {
  resource **const last = &whole->touched[whole->touched_count - 1];
  if (used && used != last[0] && (whole->touched_count < 2 || used != last[-1]))
    whole->touched[whole->touched_count++] = used;
}

static cupr_status plan_piece(batch *whole, size_t index, place *to, place *from) {
  const size_t bytes = whole->pieces[index].bytes;
  if (!bytes) return CUPR_OK;
  CUPR_TRY(check_end(whole, to, bytes, "the destination"));
  CUPR_TRY(check_end(whole, from, bytes, "the source"));
  if (to->address == from->address) return CUPR_OK;
  if (ranges_meet(to->address, from->address, bytes)) return REFUSE("the ranges overlap");
  const bool up = from->kind == CUPR_MEMORY_PAGEABLE, down = to->kind == CUPR_MEMORY_PAGEABLE;
  if (whole->capturing && (up || down)) return refuse_pageable_in_graph(CUPR_ERR_CAPTURE);
  const bool packs = bytes <= LARGEST_PIECE && !whole->capturing && !(up && down) &&
                     (down || kernel_reaches(whole, to)) && (up || kernel_reaches(whole, from));
  const bool large = bytes >= SMALLEST_EXCHANGED && (up ? to : from)->block && on_host(to) != on_host(from) &&
                     !to->partly_registered && !from->partly_registered;
  whole->roads[index] = packs                   ? (up     ? ROAD_UP
                                                   : down ? ROAD_DOWN
                                                          : ROAD_ON_GPU)
                        : large && (up || down) ? (up ? ROAD_LARGE_UP : ROAD_LARGE_DOWN)
                                                : ROAD_ALONE;
  whole->blocks[2 * index] = to->block;
  whole->blocks[2 * index + 1] = from->block;
  if (!packs) return copy_worth_probing(to, from, bytes) ? copy_check(whole->stream->device, to, from, bytes) : CUPR_OK;
  whole->packed_count++;
  whole->pageable |= up || down;
  return CUPR_OK;
}

/* Checks every piece before any is queued. */
HOT_PATH static cupr_status plan(batch *whole) {
  for (size_t first = 0; first < whole->count; first += LOOKUPS) {
    const size_t count = min_size(LOOKUPS, whole->count - first);
    place ends[2 * LOOKUPS];
    for (size_t i = 0; i < count; i++) {
      ends[i].address = (uintptr_t)whole->pieces[first + i].to;
      ends[count + i].address = (uintptr_t)whole->pieces[first + i].from;
    }
    places_find(ends, 2 * count);
    for (size_t i = 0; i < count; i++) {
      const cupr_status status = plan_piece(whole, first + i, &ends[i], &ends[count + i]);
      if (status) return error_prefix("piece %zu of the batch: ", first + i), status;
    }
  }
  return CUPR_OK;
}

/* The pieces of one slot. */
typedef struct group {
  bool down;
  const piece_entry *table;
  const char **host; /* each entry's pageable end, or NULL */
  size_t count, packed_bytes, per_task;
} group;

static void move_packed(void *data, size_t task) {
  const group *const slot = data;
  for (size_t i = task * slot->per_task; i < min_size(slot->count, (task + 1) * slot->per_task); i++) {
    const piece_entry *const entry = &slot->table[i];
    if (slot->down)
      memcpy((void *)(uintptr_t)slot->host[i], (const void *)entry->to, entry->bytes);
    else if (slot->host[i])
      memcpy((void *)entry->from, slot->host[i], entry->bytes);
  }
}

static void move_group(group *slot, bool shared) {
  if (!slot->packed_bytes) return;
  slot->per_task = max_size(1, shared ? slot->count * BYTES_IN_A_TASK / slot->packed_bytes : slot->count);
  workers_run(round_up(slot->count, slot->per_task) / slot->per_task, move_packed, slot);
}

/* The table grows up from the slot's start and the bytes down from its end, each aligned as its GPU end is. */
static group fill_table(batch *whole, bool down, size_t *next, char *slot, const char **host) {
  piece_entry *const table = (piece_entry *)(void *)slot;
  uintptr_t low = (uintptr_t)slot + SLOT_BYTES;
  size_t count = 0;
  whole->touched[0] = nullptr;
  whole->touched_count = 1;
  for (; *next < whole->count; ++*next) {
    const cupr_piece *const piece = &whole->pieces[*next];
    const road way = whole->roads[*next];
    if (way < ROAD_ON_GPU || (way == ROAD_DOWN) != down) continue;
    const size_t room = way == ROAD_ON_GPU ? 0 : piece->bytes + WORD;
    if ((uintptr_t)(table + count + 1) + room > low) break;
    const uintptr_t to = (uintptr_t)piece->to, from = (uintptr_t)piece->from;
    if (room) low -= piece->bytes + (low - piece->bytes - (down ? from : to)) % WORD;
    table[count] = (piece_entry){way == ROAD_DOWN ? low : to, way == ROAD_UP ? low : from, piece->bytes};
    touch(whole, whole->blocks[2 * *next]);
    touch(whole, whole->blocks[2 * *next + 1]);
    host[count++] = way == ROAD_UP ? piece->from : way == ROAD_DOWN ? piece->to : nullptr;
  }
  return (group){down, table, host, count, (uintptr_t)slot + SLOT_BYTES - low, 0};
}

typedef struct slot_launch {
  batch *whole;
  use position;
} slot_launch;

static CUresult submit_with_blocks(void *taker, const work *launch) {
  slot_launch *const context = taker;
  work item = *launch;
  context->whole->touched[0] = launch->touched[0];
  item.touched = context->whole->touched;
  item.touched_count = context->whole->touched_count;
  const CUresult result = submit(context->whole->stream, &item, &context->position);
  return result ? result : timeline_send(context->position);
}

static cupr_status launch_group(batch *whole, cupr_kernel *kernel, ring *leased, size_t chunk, const group *slot) {
  slot_launch context = {whole, leased->last};
  const cupr_launch_config config = {.threads = slot->count * WARP, .block = {.x = BLOCK}};
  const cupr_status status = launch_build(whole->stream->device, kernel,
                                          CUPR_CONFIG_AND_ARGS_(config, (uintptr_t)slot->table, (unsigned)slot->count),
                                          submit_with_blocks, &context);
  ring_note_use(leased, chunk, context.position);
  return status ? status : CHECK(ring_fence(whole->stream, context.position), "cannot copy the batch");
}

/* Uploads and copies on the GPU are one pass, and downloads another, whose slots are unpacked as they arrive. */
static cupr_status run_pass(batch *whole, cupr_kernel *kernel, ring *leased, bool down, size_t *chunk,
                            const char **host, bool shared) {
  group groups[GROUPS_IN_FLIGHT];
  size_t next = 0, oldest = *chunk;
  cupr_status status = CUPR_OK;
  while (!status && (next < whole->count || oldest < *chunk)) {
    if (down && oldest < *chunk && (next == whole->count || *chunk - oldest == GROUPS_IN_FLIGHT)) {
      if (!(status = CHECK(timeline_await(ring_slot_use(leased, oldest)), "cannot copy the batch")))
        move_group(&groups[oldest % GROUPS_IN_FLIGHT], shared);
      oldest++;
    } else if (!whole->pageable && timeline_query(ring_slot_use(leased, *chunk))) {
      /* Such a batch must not wait. */
      for (; next < whole->count; next++) whole->roads[next] = whole->roads[next] ? ROAD_ALONE : ROAD_NONE;
    } else if (!(status = CHECK(timeline_await(ring_slot_use(leased, *chunk)), "cannot copy the batch"))) {
      group *const slot = &groups[*chunk % GROUPS_IN_FLIGHT];
      *slot = fill_table(whole, down, &next, ring_slot(leased, *chunk), host);
      host += slot->count;
      if (!down) move_group(slot, shared);
      if (slot->count) status = launch_group(whole, kernel, leased, (*chunk)++, slot);
      if (!down) oldest = *chunk;
    }
  }
  return status;
}

/* *done is false if the pieces must go one by one after all. */
static cupr_status run_packed(batch *whole, bool *done) {
  cupr_stream *const stream = whole->stream;
  size_t bytes[ROAD_DOWN + 1] = {}, chunk = 0;
  for (size_t i = 0; i < whole->count; i++) bytes[whole->roads[i]] += whole->pieces[i].bytes;
  cupr_kernel *kernel;
  if (whole->packed_count < FEWEST_PIECES || settings.copy_threads < 0 ||
      QUIETLY(builtin_kernel(stream->device, BUILTIN_PIECES, &kernel)))
    return CUPR_OK;
  if (bytes[ROAD_UP]) CUPR_TRY(CHECK(stream_await_host_calls(stream), "cannot copy the batch"));
  const char **const host = malloc(whole->packed_count * sizeof(char *));
  ring *const leased = host ? ring_lease(stream->line, SLOT_BYTES, SLOT_BYTES) : nullptr;
  const bool shared = staging_pays(bytes[ROAD_UP] + bytes[ROAD_DOWN] + whole->packed_count * COST_OF_A_PIECE, true);
  cupr_status status = CUPR_OK;
  if (leased && (bytes[ROAD_UP] || bytes[ROAD_ON_GPU]))
    status = run_pass(whole, kernel, leased, false, &chunk, host, shared);
  if (leased && !status && bytes[ROAD_DOWN]) status = run_pass(whole, kernel, leased, true, &chunk, host, shared);
  if ((*done = leased)) ring_return(leased);
  free(host);
  return status;
}

static work large_copy(const batch *whole, size_t index, bool up) {
  const cupr_piece *const piece = &whole->pieces[index];
  return (work){WORK_COPY, 1, &whole->blocks[2 * index + !up],
                .copy = {(uintptr_t)piece->to, (uintptr_t)piece->from, piece->bytes,
                         .route = up ? ROUTE_UPLOAD : ROUTE_DOWNLOAD}};
}

/* Each large upload goes beside a large download, for as long as there are both. */
static cupr_status run_exchanges(batch *whole) {
  for (size_t up = 0, down = 0;; whole->roads[up] = whole->roads[down] = ROAD_NONE) {
    while (up < whole->count && whole->roads[up] != ROAD_LARGE_UP) up++;
    while (up < whole->count && down < whole->count && whole->roads[down] != ROAD_LARGE_DOWN) down++;
    if (up == whole->count || down == whole->count) return CUPR_OK;
    const work upload = large_copy(whole, up, true), download = large_copy(whole, down, false);
    CUresult result = stream_await_host_calls(whole->stream);
    if (!result && !staged_exchange(whole->stream, &upload, &download, &result)) return CUPR_OK;
    CUPR_TRY(CHECK(result, "cannot copy the batch"));
  }
}

static cupr_status run(batch *whole) {
  bool packed = false;
  /* They take as long to get up as the checks take. */
  if (whole->count >= WORTH_ROUSING && !whole->capturing) workers_rouse();
  CUPR_TRY(plan(whole));
  CUPR_TRY(run_packed(whole, &packed));
  CUPR_TRY(run_exchanges(whole));
  for (size_t i = 0; i < whole->count; i++)
    if (whole->roads[i] && (whole->roads[i] < ROAD_ON_GPU || !packed))
      CUPR_TRY(cupr_copy(whole->stream, whole->pieces[i].to, whole->pieces[i].from, whole->pieces[i].bytes));
  return CUPR_OK;
}

cupr_status cupr_copy_batch(cupr_stream *stream, const cupr_piece *pieces, size_t count) {
  NEED_STREAM(stream);
  if (!count) return CUPR_OK;
  NEED(pieces);
  if (count > CUPR_MAX_PIECES) return REFUSE("a batch of %zu pieces is past the limit of %d", count, CUPR_MAX_PIECES);
  batch whole = {stream,
                 pieces,
                 count,
                 .roads = calloc(count, 1),
                 .blocks = malloc((4 * count + 1) * sizeof(resource *)),
                 .capturing = stream_capturing(stream)};
  whole.touched = whole.blocks ? whole.blocks + 2 * count : nullptr;
  whole.idle = !whole.capturing && stream_idle(stream);
  const cupr_status status =
      whole.roads && whole.touched ? run(&whole) : CHECK(RESULT_NO_HOST_MEMORY, "cannot copy the batch");
  free(whole.roads);
  free(whole.blocks);
  return status;
}
