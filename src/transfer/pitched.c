/* The calls on pitched memory and on arrays, as boxes. */
#include "stream/capture.h"
#include "transfer/box.h"

#include <cuprum/transfer.h>
#include <string.h>

constexpr size_t ROW_ALIGNMENT = 512;

cupr_status cupr_alloc_pitched(cupr_stream *stream, size_t row_bytes, size_t rows, const cupr_memory_options *options,
                               void **memory, size_t *pitch) {
  NEED_OUTPUT(pitch);
  NEED_OUTPUT(memory);
  TAKE_OPTIONS(options);
  if (row_bytes > PTRDIFF_MAX) return REFUSE("a row of %zu bytes has overflowed, or is negative", row_bytes);
  cupr_memory_options aligned = *options;
  aligned.alignment = max_size(aligned.alignment, ROW_ALIGNMENT);
  CUPR_TRY(cupr_alloc_array(stream, rows, round_up(row_bytes, ROW_ALIGNMENT), &aligned, memory));
  *pitch = round_up(row_bytes, ROW_ALIGNMENT);
  return CUPR_OK;
}

cupr_status cupr_copy_3d(cupr_stream *stream, void *to, cupr_pitch to_pitch, const void *from, cupr_pitch from_pitch,
                         size_t row_bytes, size_t rows, size_t slices) {
  NEED_STREAM(stream);
  const extent size = {row_bytes, rows, slices};
  if (extent_empty(size)) return CUPR_OK;
  box_end target, source;
  CUPR_TRY(box_in_memory(stream->device, to, to_pitch, size, "the copy's destination", &target));
  CUPR_TRY(box_in_memory(stream->device, from, from_pitch, size, "the copy's source", &source));
  return box_copy(stream, &target, &source, size);
}

cupr_status cupr_copy_2d(cupr_stream *stream, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t row_bytes, size_t rows) {
  return cupr_copy_3d(stream, to, (cupr_pitch){to_pitch, 0}, from, (cupr_pitch){from_pitch, 0}, row_bytes, rows, 1);
}

/* Copies the rows or slices that are done to those after them, until there are `count`. */
static cupr_status double_up(cupr_stream *stream, const box_end *first, extent done, bool by_slices, size_t count) {
  for (size_t filled = 1; filled < count; filled *= 2) {
    const box_end next = box_advance(*first, by_slices ? 0 : filled, by_slices ? filled : 0);
    *(by_slices ? &done.slices : &done.rows) = min_size(filled, count - filled);
    CUPR_TRY(box_copy(stream, &next, first, done));
  }
  return CUPR_OK;
}

static cupr_status fill_rows(cupr_stream *stream, const box_end *target, const checked_fill *row, size_t rows) {
  const size_t pitch = target->pitch.row, period = row->period;
  void *const to = (void *)target->memory.address;
  if (pitch == row->bytes) return cupr_fill(stream, to, row->pattern, period, row->bytes / period * rows);
  if (target->memory.kind == CUPR_MEMORY_PAGEABLE || !fits_memset(target->memory.address | pitch, period) ||
      pitch > INT32_MAX) {
    CUPR_TRY(cupr_fill(stream, to, row->pattern, period, row->bytes / period));
    return double_up(stream, target, (extent){row->bytes, 1, 1}, false, rows);
  }
  work item = {WORK_FILL, 1, &target->memory.block,
               .fill = {(uintptr_t)to, row->bytes / period, rows, pitch, 0, (uint32_t)period}};
  memcpy(&item.fill.value, row->pattern, period);
  return CHECK(submit(stream, &item, nullptr), "cannot fill %zu rows of %zu bytes", rows, row->bytes);
}

cupr_status cupr_fill_3d(cupr_stream *stream, void *to, cupr_pitch pitch, const void *pattern, size_t pattern_bytes,
                         size_t count, size_t rows, size_t slices) {
  NEED_STREAM(stream);
  if (!rows || !slices) return CUPR_OK;
  checked_fill row;
  CUPR_TRY(fill_check(stream->device, to, pattern, pattern_bytes, count, &row));
  if (!row.bytes) return CUPR_OK;
  box_end target;
  CUPR_TRY(box_in_memory(stream->device, to, pitch, (extent){row.bytes, rows, slices}, "the fill's target", &target));
  if (target.memory.kind == CUPR_MEMORY_PAGEABLE && stream_capturing(stream))
    return refuse_pageable_in_graph(CUPR_ERR_CAPTURE);
  /* Slices with no gap of their own are just more rows. */
  if (target.pitch.slice == rows * target.pitch.row) return fill_rows(stream, &target, &row, rows * slices);
  CUPR_TRY(fill_rows(stream, &target, &row, rows));
  return double_up(stream, &target, (extent){row.bytes, rows, 1}, true, slices);
}

cupr_status cupr_fill_2d(cupr_stream *stream, void *to, size_t pitch, const void *pattern, size_t pattern_bytes,
                         size_t count, size_t rows) {
  return cupr_fill_3d(stream, to, (cupr_pitch){pitch, 0}, pattern, pattern_bytes, count, rows, 1);
}

static cupr_status box_in_array(cupr_array *array, const cupr_box *box, box_end *end, extent *size) {
  NEED(array);
  const cupr_array_shape *const shape = &array->shape;
  const size_t height = max_size(shape->height, 1), depth = max_size(shape->depth, 1);
  cupr_box part = box ? *box : (cupr_box){0, 0, 0, shape->width, height, depth};
  if (!shape->height && !part.height) part.height = 1;
  if (!shape->depth && !part.depth) part.depth = 1;
  if (part.x > shape->width || part.width > shape->width - part.x || part.y > height || part.height > height - part.y ||
      part.z > depth || part.depth > depth - part.z)
    return REFUSE(
        "a box of %zu x %zu x %zu at (%zu, %zu, %zu) runs past an array of %zu x %zu x %zu. Boxes count elements",
        part.width, part.height, part.depth, part.x, part.y, part.z, shape->width, height, depth);
  *size = (extent){part.width * array->element_bytes, part.height, part.depth};
  *end = (box_end){.memory = {.kind = CUPR_MEMORY_DEVICE, .block = &array->life.resource, .device = array->device},
                   .array = array,
                   .x_bytes = part.x * array->element_bytes,
                   .y = part.y,
                   .z = part.z};
  return CUPR_OK;
}

static cupr_status copy_with_array(cupr_stream *stream, cupr_array *array, const cupr_box *box, const void *address,
                                   cupr_pitch pitch, bool to_array) {
  box_end in_array, in_memory;
  extent size;
  CUPR_TRY(box_in_array(array, box, &in_array, &size));
  if (extent_empty(size)) return CUPR_OK;
  CUPR_TRY(box_in_memory(stream->device, address, pitch, size,
                         to_array ? "the copy's source" : "the copy's destination", &in_memory));
  return to_array ? box_copy(stream, &in_array, &in_memory, size) : box_copy(stream, &in_memory, &in_array, size);
}

cupr_status cupr_copy_to_array(cupr_stream *stream, cupr_array *to, const cupr_box *box, const void *from,
                               cupr_pitch from_pitch) {
  NEED_STREAM(stream);
  return copy_with_array(stream, to, box, from, from_pitch, true);
}

cupr_status cupr_copy_from_array(cupr_stream *stream, void *to, cupr_pitch to_pitch, cupr_array *from,
                                 const cupr_box *box) {
  NEED_STREAM(stream);
  return copy_with_array(stream, from, box, to, to_pitch, false);
}

cupr_status cupr_copy_between_arrays(cupr_stream *stream, cupr_array *to, const cupr_box *to_box, cupr_array *from,
                                     const cupr_box *from_box) {
  NEED_STREAM(stream);
  box_end target, source;
  extent size, source_size;
  CUPR_TRY(box_in_array(to, to_box, &target, &size));
  CUPR_TRY(box_in_array(from, from_box, &source, &source_size));
  if (to->element_bytes != from->element_bytes || memcmp(&size, &source_size, sizeof size) != 0)
    return REFUSE("cannot copy between arrays whose boxes or elements differ in size");
  return extent_empty(size) ? CUPR_OK : box_copy(stream, &target, &source, size);
}
