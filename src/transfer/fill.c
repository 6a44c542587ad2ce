/* Fills: by the driver where it can, else by a built-in kernel, and on the CPU for pageable memory. */
#include "launch/launch.h"
#include "stream/capture.h"
#include "transfer/builtin.h"
#include "transfer/staging.h"
#include "transfer/transfer.h"

#include <cuprum/launch.h>
#include <cuprum/transfer.h>

#include <stdckdint.h>
#include <string.h>

enum { FILL_BLOCK = 256, BLOCKS_PER_MULTIPROCESSOR = 8, WORD = 16 };

/* Halves the pattern while its halves are equal, so that 0.0 as a double is one byte. */
static size_t shortest_period(const unsigned char *pattern, size_t bytes) {
  if (memcmp(pattern, pattern + 1, bytes - 1) == 0) return 1;
  while (bytes % 2 == 0 && memcmp(pattern, pattern + bytes / 2, bytes / 2) == 0) bytes /= 2;
  return bytes;
}

static cupr_status fill_by_kernel(cupr_device *device, void *to, size_t bytes, const unsigned char *pattern,
                                  size_t period, work_taker *take, void *taker) {
  cupr_kernel *kernel;
  CUPR_TRY(builtin_kernel(device, BUILTIN_FILL, &kernel));
  fill_pattern value = {{0}};
  memcpy(value.bytes, pattern, period);
  const unsigned most = (unsigned)device->info.multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
  const cupr_launch_config config = {.threads = bytes / WORD + 1, .max_blocks = most, .block = {.x = FILL_BLOCK}};
  return launch_build(device, kernel, CUPR_CONFIG_AND_ARGS_(config, to, bytes, (unsigned)period, value), take, taker);
}

/* A pattern too long for the kernel's argument is written once, in parts, and then doubled. */
static cupr_status fill_by_doubling(cupr_stream *stream, char *to, size_t bytes, const unsigned char *pattern,
                                    size_t period) {
  for (size_t at = 0; at < period; at += sizeof(fill_pattern)) {
    const size_t part = min_size(period - at, sizeof(fill_pattern));
    CUPR_TRY(fill_by_kernel(stream->device, to + at, part, pattern + at, part, submit_to, stream));
  }
  for (size_t done = period; done < bytes; done *= 2)
    CUPR_TRY(cupr_copy(stream, to + done, to, min_size(done, bytes - done)));
  return CUPR_OK;
}

static cupr_status fill_on_host(cupr_stream *stream, char *to, size_t bytes, const unsigned char *pattern,
                                size_t period) {
  if (stream_capturing(stream)) return refuse_pageable_in_graph(CUPR_ERR_CAPTURE);
  CUPR_TRY(CHECK(stream_drain(stream), "cannot fill %zu bytes", bytes));
  memmove(to, pattern, period);
  for (size_t done = period; done < bytes; done *= 2) host_copy(to + done, to, min_size(done, bytes - done));
  return CUPR_OK;
}

cupr_status fill_check(cupr_device *device, void *to, const void *pattern, size_t pattern_bytes, size_t count,
                       checked_fill *fill) {
  *fill = (checked_fill){.pattern = pattern};
  if (ckd_mul(&fill->bytes, pattern_bytes, count))
    return REFUSE("cannot fill %zu elements of %zu bytes: the size overflows", count, pattern_bytes);
  if (!fill->bytes) return CUPR_OK;
  place places[2] = {{.address = (uintptr_t)to}, {.address = (uintptr_t)pattern}};
  places_find(places, COUNT_OF(places));
  CUPR_TRY(place_check_range(device, &places[0], fill->bytes, "the fill's target"));
  CUPR_TRY(place_check_readable(&places[0], fill->bytes, "the fill's target"));
  if (place_is_remote(&places[0], device))
    CUPR_TRY(CHECK(place_open_remote(&places[0], device), "cannot fill memory of GPU %d from GPU %d",
                   places[0].device->ordinal, device->ordinal));
  if (!pattern || places[1].dead || (places[1].address < places[1].end && places[1].kind == CUPR_MEMORY_DEVICE))
    return REFUSE("the fill's pattern, %p, must be host memory that has not been freed", pattern);
  fill->target = places[0];
  fill->period = shortest_period(pattern, pattern_bytes);
  return CUPR_OK;
}

cupr_status fill_build(cupr_device *device, const checked_fill *fill, work_taker *take, void *taker) {
  const size_t period = fill->period;
  const uintptr_t to = fill->target.address;
  if (period > sizeof(fill_pattern))
    return REFUSE("a node's pattern may have up to %zu bytes. Capture a longer fill", sizeof(fill_pattern));
  if (fill->by_kernel || !fits_memset(to, period))
    return fill_by_kernel(device, (void *)to, fill->bytes, fill->pattern, period, take, taker);
  work item = {WORK_FILL, 1, &fill->target.block, .fill = {to, fill->bytes / period, .width = (uint32_t)period}};
  memcpy(&item.fill.value, fill->pattern, period);
  return CHECK(take(taker, &item), "cannot fill %zu bytes of %s memory", fill->bytes, kind_name(fill->target.kind));
}

cupr_status cupr_fill(cupr_stream *stream, void *to, const void *pattern, size_t pattern_bytes, size_t count) {
  NEED_STREAM(stream);
  checked_fill fill;
  CUPR_TRY(fill_check(stream->device, to, pattern, pattern_bytes, count, &fill));
  if (!fill.bytes) return CUPR_OK;
  if (fill.target.kind == CUPR_MEMORY_PAGEABLE) return fill_on_host(stream, to, fill.bytes, pattern, fill.period);
  if (fill.period > sizeof(fill_pattern)) return fill_by_doubling(stream, to, fill.bytes, pattern, fill.period);
  return fill_build(stream->device, &fill, submit_to, stream);
}
