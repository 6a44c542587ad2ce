/* Fills: by the driver where it can, else by a built-in kernel, and on the CPU for pageable memory. */
#include "memory/place.h"
#include "os/pages.h"
#include "transfer/builtin.h"
#include "transfer/staging.h"

#include <cuprum/launch.h>
#include <cuprum/transfer.h>

#include <string.h>

enum { FILL_BLOCK = 256, BLOCKS_PER_MULTIPROCESSOR = 8, WORD = 16 };

/* Halves the pattern while its halves are equal, so that 0.0 as a double is one byte. */
static size_t shortest_period(const unsigned char *pattern, size_t bytes) {
  if (memcmp(pattern, pattern + 1, bytes - 1) == 0) return 1;
  while (bytes % 2 == 0 && memcmp(pattern, pattern + bytes / 2, bytes / 2) == 0) bytes /= 2;
  return bytes;
}

static cupr_status fill_by_kernel(cupr_stream *stream, void *to, size_t bytes, const unsigned char *pattern,
                                  size_t period) {
  cupr_kernel *kernel;
  CUPR_TRY(builtin_kernel(stream->device, BUILTIN_FILL, &kernel));
  fill_pattern value = {{0}};
  memcpy(value.bytes, pattern, period);
  const unsigned most = (unsigned)stream->device->info.multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
  const cupr_launch_config config = {.threads = bytes / WORD + 1, .max_blocks = most, .block = {.x = FILL_BLOCK}};
  return CUPR_LAUNCH(stream, kernel, config, to, bytes, (unsigned)period, value);
}

/* A pattern too long for the kernel's argument is written once, in parts, and then doubled. */
static cupr_status fill_by_doubling(cupr_stream *stream, char *to, size_t bytes, const unsigned char *pattern,
                                    size_t period) {
  for (size_t at = 0; at < period; at += sizeof(fill_pattern)) {
    const size_t part = min_size(period - at, sizeof(fill_pattern));
    CUPR_TRY(fill_by_kernel(stream, to + at, part, pattern + at, part));
  }
  for (size_t done = period; done < bytes; done *= 2)
    CUPR_TRY(cupr_copy(stream, to + done, to, min_size(done, bytes - done)));
  return CUPR_OK;
}

static cupr_status fill_on_host(cupr_stream *stream, char *to, size_t bytes, const unsigned char *pattern,
                                size_t period) {
  if (!os_readable(to) || !os_readable(to + bytes - 1))
    return REFUSE(
        "the fill's target, %zu bytes at %p, is not memory that the CPU or CUDA knows. It may have been freed", bytes,
        (void *)to);
  CUPR_TRY(CHECK(stream_drain(stream), "cannot fill %zu bytes", bytes));
  memmove(to, pattern, period);
  for (size_t done = period; done < bytes; done *= 2) host_copy(to + done, to, min_size(done, bytes - done));
  return CUPR_OK;
}

cupr_status cupr_fill(cupr_stream *stream, void *to, const void *pattern, size_t pattern_bytes, size_t count) {
  NEED_STREAM(stream);
  size_t bytes;
  if (__builtin_mul_overflow(pattern_bytes, count, &bytes))
    return REFUSE("cannot fill %zu elements of %zu bytes: the size overflows", count, pattern_bytes);
  if (!bytes) return CUPR_OK;
  NEED(pattern);
  place places[2] = {{.address = (uintptr_t)to}, {.address = (uintptr_t)pattern}};
  places_find(places, COUNT_OF(places));
  CUPR_TRY(place_check_range(stream->device, &places[0], bytes, "the fill's target"));
  if (places[1].block && places[1].address < places[1].end && places[1].kind == CUPR_MEMORY_DEVICE)
    return REFUSE("the fill's pattern, %p, is device memory. It must be host memory", pattern);
  const size_t period = shortest_period(pattern, pattern_bytes);
  if (places[0].kind == CUPR_MEMORY_PAGEABLE) return fill_on_host(stream, to, bytes, pattern, period);
  if (period > sizeof(fill_pattern)) return fill_by_doubling(stream, to, bytes, pattern, period);
  if ((period != 1 && period != 2 && period != 4) || (uintptr_t)to % period)
    return fill_by_kernel(stream, to, bytes, pattern, period);
  work item = {WORK_FILL, 1, &places[0].block, .fill = {(uintptr_t)to, bytes / period, 0, (uint32_t)period}};
  memcpy(&item.fill.value, pattern, period);
  return CHECK(submit(stream, &item, NULL), "cannot fill %zu bytes of %s memory", bytes, kind_name(places[0].kind));
}
