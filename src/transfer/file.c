/* Copies between files and memory of any kind. */
#include "os/file.h"
#include "stream/capture.h"
#include "transfer/staging.h"
#include "transfer/transfer.h"

#include <cuprum/transfer.h>

#include <errno.h>
#include <inttypes.h>

typedef struct file_end {
  host_side side; /* its error is from os_file_move */
  int descriptor;
  uint64_t offset;
  bool writing, has_no_offsets;
} file_end;

static void file_move(host_side *side, char *memory, size_t at, size_t bytes) {
  const file_end *const file = (file_end *)side;
  if (side->error) return;
  const int error = os_file_move(file->descriptor, file->writing, memory, bytes,
                                 file->has_no_offsets ? OS_NEXT_BYTES : (int64_t)(file->offset + at));
  if (error) atomic_compare_exchange_strong(&side->error, &(int){}, error);
}

static cupr_status check_file(file_end *file, size_t bytes) {
  os_file_facts facts;
  const int error = os_file_describe(file->descriptor, &facts);
  if (error) return FAIL(CUPR_ERR_IO, "cannot use file descriptor %d: %s", file->descriptor, os_error_text(error));
  if (file->offset > INT64_MAX - bytes)
    return REFUSE("the file offset %" PRIu64 " has overflowed, or is negative", file->offset);
  /* Appending ignores the offset, so pieces that are written side by side would land in any order. */
  const bool appends = file->writing && facts.appends;
  file->has_no_offsets = !facts.seekable || appends;
  /* Linux takes a lock for each write to a file's cached pages, and threads that fight for it lose a quarter. */
  file->side.in_order = file->has_no_offsets || (file->writing && facts.regular && !facts.direct);
  if (!facts.seekable && file->offset) return REFUSE("a pipe or socket has no offsets. Give 0, for its next bytes");
  if (appends && facts.regular && file->offset != facts.bytes)
    return REFUSE("the file was opened to append, so it can be written only at its end, offset %" PRIu64, facts.bytes);
  if (!file->writing && facts.regular && facts.bytes && file->offset + bytes > facts.bytes)
    return FAIL(CUPR_ERR_IO, "cannot read %zu bytes from offset %" PRIu64 ": the file ends at %" PRIu64, bytes,
                file->offset, facts.bytes);
  return CUPR_OK;
}

static cupr_status move(cupr_stream *stream, file_end *file, const place *memory, size_t bytes) {
  const bool on_gpu = !on_host(memory);
  /* A host call ahead of us may be about to write the file. */
  if (!on_gpu || timeline_behind_host_call(stream->line))
    CUPR_TRY(CHECK(stream_drain(stream), "cannot copy a file's bytes"));
  if (!on_gpu) return host_side_move(&file->side, (char *)memory->address, bytes), CUPR_OK;
  const work whole = {
      WORK_COPY, 1, &memory->block,
      .copy = {memory->address, memory->address, bytes, .route = file->writing ? ROUTE_DOWNLOAD : ROUTE_UPLOAD}};
  CUresult result;
  if (!staged_copy(stream, &whole, &file->side, &result)) result = bounced_copy(stream, &whole, &file->side);
  return CHECK(result, "cannot copy a file's bytes");
}

static cupr_status copy_file(cupr_stream *stream, file_end *file, const void *address, size_t bytes) {
  if (!bytes) return CUPR_OK;
  place memory = {.address = (uintptr_t)address};
  const char *const role = file->writing ? "the copy's source" : "the copy's destination";
  places_find(&memory, 1);
  CUPR_TRY(place_check_range(stream->device, &memory, bytes, role));
  CUPR_TRY(place_check_readable(&memory, bytes, role));
  if (stream_capturing(stream))
    return FAIL(CUPR_ERR_CAPTURE, "a graph can't read or write a file. Copy it before or after the capture");
  CUPR_TRY(check_file(file, bytes));
  CUPR_TRY(move(stream, file, &memory, bytes));
  const int error = file->side.error;
  if (!error) return CUPR_OK;
  return FAIL(
      CUPR_ERR_IO, "cannot %s %zu bytes at offset %" PRIu64 " of file descriptor %d: %s%s. Some may have been copied",
      file->writing ? "write" : "read", bytes, file->offset, file->descriptor,
      error == OS_END_OF_FILE ? "it ended first" : os_error_text(error),
      error == EINVAL   ? " (with O_DIRECT, the offset, the size and an address in host memory must be whole blocks)"
      : error == EAGAIN ? " (its time-out has passed)"
      : error == EBADF  ? " (it is not open for that)"
                        : "");
}

cupr_status cupr_copy_from_file(cupr_stream *stream, void *to, int descriptor, uint64_t offset, size_t bytes) {
  NEED_STREAM(stream);
  return copy_file(stream, &(file_end){.side.move = file_move, .descriptor = descriptor, .offset = offset}, to, bytes);
}

cupr_status cupr_copy_to_file(cupr_stream *stream, int descriptor, uint64_t offset, const void *from, size_t bytes) {
  NEED_STREAM(stream);
  return copy_file(stream,
                   &(file_end){.side.move = file_move, .descriptor = descriptor, .offset = offset, .writing = true},
                   from, bytes);
}
