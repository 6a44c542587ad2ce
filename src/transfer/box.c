/* A DMA across the link is slow on short rows, and the driver packs pageable rows on one thread. So a large box crosses
 * the link packed, by the roads of a plain copy, and is spread or gathered on the GPU by way of a scratch block. */
#include "transfer/box.h"

#include "memory/peers.h"
#include "os/pages.h"
#include "stream/capture.h"
#include "transfer/staging.h"

#include <cuprum/transfer.h>
#include <stdckdint.h>
#include <string.h>

/* The scratch block is at most this large; a larger box goes in halves. */
constexpr size_t LARGEST_BAND = 128 * MIB;
/* The driver's limit, on every GPU. */
constexpr size_t LARGEST_PITCH = INT32_MAX;

static size_t bytes_in(extent size) { return size.row_bytes * size.rows * size.slices; }

static size_t span_of(const box_end *end, extent size) {
  return (size.slices - 1) * end->pitch.slice + (size.rows - 1) * end->pitch.row + size.row_bytes;
}

static bool packed(const box_end *end, extent size) { return !end->array && span_of(end, size) == bytes_in(size); }

static bool pageable(const box_end *end) { return end->memory.kind == CUPR_MEMORY_PAGEABLE; }

cupr_status box_in_memory(cupr_device *device, const void *address, cupr_pitch pitch, extent size, const char *role,
                          box_end *end) {
  size_t in_slice, span;
  if (!pitch.row) pitch.row = size.row_bytes;
  bool overflow = ckd_mul(&in_slice, size.rows - 1, pitch.row);
  overflow |= ckd_add(&in_slice, in_slice, size.row_bytes);
  if (!pitch.slice || size.slices == 1) overflow |= ckd_mul(&pitch.slice, size.rows, pitch.row);
  overflow |= ckd_mul(&span, size.slices - 1, pitch.slice);
  if (overflow || ckd_add(&span, span, in_slice))
    return REFUSE("%s has a size or pitch that has overflowed, or is negative", role);
  if (pitch.row < size.row_bytes)
    return REFUSE("%s has rows of %zu bytes, but a pitch of only %zu. Pitches count bytes", role, size.row_bytes,
                  pitch.row);
  if (pitch.slice < in_slice)
    return REFUSE("%s has slices of %zu bytes, but a slice pitch of only %zu. Pitches count bytes", role, in_slice,
                  pitch.slice);
  *end = (box_end){.memory.address = (uintptr_t)address, .pitch = pitch};
  places_find(&end->memory, 1);
  return place_check_range(device, &end->memory, span, role);
}

box_end box_advance(box_end end, size_t rows, size_t slices) {
  end.memory.address += rows * end.pitch.row + slices * end.pitch.slice;
  end.y += rows;
  end.z += slices;
  return end;
}

/* Rows are counted through all the slices. */
static uintptr_t row_address(const box_end *end, extent size, size_t row) {
  return end->memory.address + row / size.rows * end->pitch.slice + row % size.rows * end->pitch.row;
}

/* Each box's rows rise in address, so one pass over both finds any two that meet. */
static bool overlap(const box_end *a, const box_end *b, extent size) {
  if (a->array || b->array)
    return a->array && b->array && a->array->handle == b->array->handle &&
           ranges_meet(a->x_bytes, b->x_bytes, size.row_bytes) && ranges_meet(a->y, b->y, size.rows) &&
           ranges_meet(a->z, b->z, size.slices);
  if (a->memory.address - b->memory.address >= span_of(b, size) &&
      b->memory.address - a->memory.address >= span_of(a, size))
    return false;
  for (size_t i = 0, j = 0, rows = size.rows * size.slices; i < rows && j < rows;) {
    const uintptr_t first = row_address(a, size, i), second = row_address(b, size, j);
    if (ranges_meet(first, second, size.row_bytes)) return true;
    ++*(first < second ? &i : &j);
  }
  return false;
}

/* Pageable rows, as the packed bytes that a ring takes. */
typedef struct host_rows {
  host_side side;
  const box_end *end;
  extent size;
  bool written;
} host_rows;

static void move_rows(host_side *side, char *staged, size_t at, size_t bytes) {
  const host_rows *const rows = (host_rows *)side;
  size_t row = at / rows->size.row_bytes, skipped = at % rows->size.row_bytes;
  for (size_t part; bytes; bytes -= part, staged += part, row++, skipped = 0) {
    char *const memory = (char *)row_address(rows->end, rows->size, row) + skipped;
    part = min_size(bytes, rows->size.row_bytes - skipped);
    os_copy_streaming(rows->written ? memory : staged, rows->written ? staged : memory, part);
  }
}

static CUresult copy_on_host(cupr_stream *stream, const box_end *to, const box_end *from, extent size) {
  const CUresult result = stream_drain(stream);
  for (size_t row = 0; row < size.rows * size.slices && !result; row++)
    host_copy((void *)row_address(to, size, row), (const void *)row_address(from, size, row), size.row_bytes);
  return result;
}

/* The driver's description of one end, under the prefix src or dst. */
#define DESCRIBE(copy, side, end, size)                                                                                \
  do {                                                                                                                 \
    if ((end)->array) {                                                                                                \
      (copy).side##MemoryType = CU_MEMORYTYPE_ARRAY, (copy).side##Array = (end)->array->handle;                        \
      (copy).side##XInBytes = (end)->x_bytes, (copy).side##Y = (end)->y, (copy).side##Z = (end)->z;                    \
      break;                                                                                                           \
    }                                                                                                                  \
    (copy).side##MemoryType = pageable(end) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_UNIFIED;                              \
    (copy).side##Host = (void *)(end)->memory.address, (copy).side##Device = (end)->memory.address;                    \
    (copy).side##Pitch = (size).rows > 1     ? (end)->pitch.row                                                        \
                         : (size).slices > 1 ? (end)->pitch.slice                                                      \
                                             : (size).row_bytes;                                                       \
    (copy).side##Height = (size).slices > 1 ? (end)->pitch.slice / (copy).side##Pitch : (size).rows;                   \
  } while (0)

static CUresult copy_by_driver(cupr_stream *stream, const box_end *to, const box_end *from, extent size) {
  CUDA_MEMCPY3D_PEER copy = {.WidthInBytes = size.row_bytes, .Height = size.rows, .Depth = size.slices};
  DESCRIBE(copy, dst, to, size);
  DESCRIBE(copy, src, from, size);
  if (copy_crosses_gpus(&to->memory, &from->memory)) {
    peers_connect(to->memory.device, from->memory.device);
    copy.dstContext = to->memory.device->context;
    copy.srcContext = from->memory.device->context;
    if (!to->array) copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    if (!from->array) copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  }
  resource *const touched[] = {to->memory.block, from->memory.block};
  const CUresult result = submit(stream, &(work){WORK_BOX, 2, touched, .box = &copy}, nullptr);
  return result || !pageable(to) ? result : stream_drain(stream);
}

/* It counts slices in whole rows. */
static bool driver_takes(const box_end *end, extent size) {
  if (end->array) return true;
  if (size.rows == 1) return (size.slices == 1 ? size.row_bytes : end->pitch.slice) <= LARGEST_PITCH;
  return end->pitch.row <= LARGEST_PITCH && (size.slices == 1 || end->pitch.slice % end->pitch.row == 0);
}

/* Between pageable rows and packed GPU memory. False, with nothing done, if there is no ring and the driver can do it.
 */
static bool copy_staged(cupr_stream *stream, const box_end *to, const box_end *from, extent size, CUresult *result) {
  const bool upload = pageable(from);
  const place *const on_gpu = upload ? &to->memory : &from->memory;
  host_rows rows = {{.move = move_rows}, upload ? from : to, size, !upload};
  const work whole = {
      WORK_COPY, 1, &on_gpu->block,
      .copy = {on_gpu->address, on_gpu->address, bytes_in(size), .route = upload ? ROUTE_UPLOAD : ROUTE_DOWNLOAD}};
  if (staged_copy(stream, &whole, &rows.side, result)) return true;
  if (rows.end->memory.partly_registered) *result = bounced_copy(stream, &whole, &rows.side);
  return rows.end->memory.partly_registered;
}

typedef struct box_job {
  cupr_stream *stream;
  bool stage;  /* the pageable end goes through a ring */
  bool detour; /* by way of a scratch block */
} box_job;

static cupr_status run(box_job job, const box_end *to, const box_end *from, extent size);

static cupr_status run_in_halves(box_job job, const box_end *to, const box_end *from, extent size) {
  extent first = size, second = size;
  if (size.slices > 1)
    second.slices -= first.slices /= 2;
  else
    second.rows -= first.rows /= 2;
  CUPR_TRY(run(job, to, from, first));
  const size_t rows = size.rows - second.rows, slices = size.slices - second.slices;
  const box_end to_rest = box_advance(*to, rows, slices), from_rest = box_advance(*from, rows, slices);
  return run(job, &to_rest, &from_rest, second);
}

/* With no memory for the scratch block, the driver's own way is only slower. */
static cupr_status run_by_detour(box_job job, const box_end *to, const box_end *from, extent size) {
  void *scratch;
  box_end middle;
  job.detour = false;
  if (QUIETLY(cupr_alloc(job.stream, bytes_in(size), nullptr, &scratch))) return run(job, to, from, size);
  cupr_status status = box_in_memory(job.stream->device, scratch, (cupr_pitch){}, size, "a scratch block", &middle);
  if (!status) status = run(job, &middle, from, size);
  if (!status) status = run(job, to, &middle, size);
  cupr_free(job.stream, scratch);
  return status;
}

static cupr_status run(box_job job, const box_end *to, const box_end *from, extent size) {
  if (packed(to, size) && packed(from, size))
    return cupr_copy(job.stream, (void *)to->memory.address, (const void *)from->memory.address, bytes_in(size));
  const bool divisible = size.rows > 1 || size.slices > 1;
  const box_end *const on_gpu = pageable(to) ? from : pageable(from) ? to : nullptr;
  CUresult result;
  if (job.stage && on_gpu && packed(on_gpu, size) && copy_staged(job.stream, to, from, size, &result))
    return CHECK(result, "cannot copy a box of %zu bytes", bytes_in(size));
  if (job.detour && (bytes_in(size) <= LARGEST_BAND || !divisible)) return run_by_detour(job, to, from, size);
  if (divisible && (job.detour || !driver_takes(to, size) || !driver_takes(from, size)))
    return run_in_halves(job, to, from, size);
  return CHECK(copy_by_driver(job.stream, to, from, size), "cannot copy a box of %zu bytes", bytes_in(size));
}

cupr_status box_copy(cupr_stream *stream, const box_end *to, const box_end *from, extent size) {
  if (overlap(to, from, size)) {
    const bool same = to->memory.address == from->memory.address &&
                      !memcmp(&to->pitch, &from->pitch, sizeof to->pitch) && to->x_bytes == from->x_bytes &&
                      to->y == from->y && to->z == from->z;
    return same ? CUPR_OK : REFUSE("cannot copy the box: its source and destination overlap");
  }
  const bool capturing = stream_capturing(stream), any_pageable = pageable(to) || pageable(from);
  const bool both_on_host = on_host(&to->memory) && on_host(&from->memory);
  if (any_pageable && capturing) return refuse_pageable_in_graph(CUPR_ERR_CAPTURE);
  if (copy_worth_probing(&to->memory, &from->memory, bytes_in(size))) {
    CUPR_TRY(place_check_readable(&to->memory, span_of(to, size), "the copy's destination"));
    CUPR_TRY(place_check_readable(&from->memory, span_of(from, size), "the copy's source"));
  }
  if (any_pageable && both_on_host) return CHECK(copy_on_host(stream, to, from, size), "cannot copy the box");
  if (pageable(from) && timeline_behind_host_call(stream->line))
    CUPR_TRY(CHECK(stream_drain(stream), "cannot copy the box"));

  /* Between pinned boxes the driver would wait for the stream, and copy on the CPU. */
  const bool stage = any_pageable && (staging_pays(bytes_in(size), true) || to->memory.partly_registered ||
                                      from->memory.partly_registered);
  const bool detour = stage ? !packed(pageable(to) ? from : to, size) : both_on_host && !capturing;
  return run((box_job){stream, stage, detour}, to, from, size);
}
