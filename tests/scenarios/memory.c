/* Getting, moving and sharing memory. */
#include "scenario.h"

#include <unistd.h>

#define KIND(name, ...) (&(cupr_memory_options){.kind = CUPR_MEMORY_##name, __VA_ARGS__})

static const char STAGING[] = "cuMemHost cuEventCreate cuEventRecord",
                  ARENA[] = "cuMemGetAllocationGranularity cuMemAddressReserve cuMemCreate cuMemMap cuMemSetAccess";

static cupr_status round_trip(stage *on, cupr_stream *by, void *memory, size_t bytes) {
  CUPR_TRY(cupr_copy(by, memory, fresh_data(on), bytes));
  return check_copy(on, by, memory, fresh_data(on), bytes);
}

SCENARIO(staged_copies) {
  CUPR_TRY(cupr_alloc(OWN, on->bytes, nullptr, &made->blocks[0]));
  return round_trip(on, OWN, made->blocks[0], on->bytes);
}

/* The block is freed under other streams' writes, and the next one, which may be the same, must not get them. */
SCENARIO(reuse_across_streams) {
  CUPR_TRY(cupr_alloc(OWN, on->bytes, nullptr, &made->blocks[0]));
  for (size_t i = 1; i < COUNT_OF(made->streams); i++) {
    CUPR_TRY(cupr_stream_create(gpu, nullptr, &made->streams[i]));
    const size_t part = KIB / COUNT_OF(made->streams),
                 bytes = i + 1 < COUNT_OF(made->streams) ? part : on->bytes - i * part;
    CUPR_TRY(cupr_fill(made->streams[i], (char *)made->blocks[0] + i * part, "x", 1, bytes));
  }
  CUPR_TRY(cupr_memory_use(made->streams[1], made->blocks[0]));
  CUPR_TRY(cupr_free(OWN, made->blocks[0]));
  CUPR_TRY(cupr_alloc(made->streams[2], on->bytes, nullptr, &made->blocks[0]));
  CUPR_TRY(cupr_copy(OWN, made->blocks[0], fresh_data(on), KIB));
  for (size_t i = 1; i < COUNT_OF(made->streams); i++) CUPR_TRY(cupr_stream_sync(made->streams[i]));
  return check_copy(on, OWN, made->blocks[0], fresh_data(on), KIB);
}

SCENARIO(every_kind) {
  const cupr_memory_options *const kinds[] = {KIND(PINNED, .hint = 0), KIND(PINNED, .write_combined = true),
                                              KIND(REGISTERED, .hint = 0), KIND(MANAGED, .hint = CUPR_HINT_DEVICE),
                                              KIND(PAGEABLE, .hint = 0)};
  const void *from = fresh_data(on);
  for (size_t i = 0; i < COUNT_OF(kinds); from = made->blocks[i++]) {
    CUPR_TRY(cupr_alloc(OWN, KIB, kinds[i], &made->blocks[i]));
    CUPR_TRY(cupr_copy(OWN, made->blocks[i], from, KIB));
  }
  return check_copy(on, OWN, from, fresh_data(on), KIB);
}

SCENARIO(advice_and_queries) {
  cupr_advice_info advice;
  cupr_device *owner;
  bool taken;
  CUPR_TRY(cupr_alloc_dedicated(gpu, 64 * KIB, KIND(MANAGED, .hint = 0), &made->blocks[0]));
  CUPR_TRY(cupr_memory_advise(made->blocks[0], 64 * KIB, CUPR_ADVICE_PREFER, CUPR_HOST, &taken));
  CUPR_TRY(cupr_memory_prefetch(OWN, made->blocks[0], 64 * KIB, 0, nullptr));
  CUPR_TRY(cupr_device_of((char *)made->blocks[0] + 9, &owner));
  assert_ptr_equal(owner, gpu);
  CUPR_TRY(round_trip(on, OWN, made->blocks[0], KIB));
  return cupr_memory_advice(made->blocks[0], 64 * KIB, &advice);
}

SCENARIO(registering) {
  CUPR_TRY(cupr_alloc(OWN, KIB, nullptr, &made->blocks[0]));
  CUPR_TRY(cupr_memory_register(gpu, on->data, 8 * KIB));
  made->registered = on->data;
  return round_trip(on, OWN, made->blocks[0], KIB);
}

SCENARIO(patterns) {
  unsigned char wanted[900];
  CUPR_TRY(cupr_alloc(OWN, KIB, nullptr, &made->blocks[0]));
  for (size_t width = 3; width <= 300; width *= 10) {
    for (size_t i = 0; i < sizeof wanted; i++) wanted[i] = fresh_data(on)[i % width];
    CUPR_TRY(cupr_fill(OWN, (char *)made->blocks[0] + 1, fresh_data(on), width, sizeof wanted / width));
    CUPR_TRY(check_copy(on, OWN, (char *)made->blocks[0] + 1, wanted, sizeof wanted));
  }
  return CUPR_OK;
}

SCENARIO(batches) {
  enum { PIECES = 12, EACH = 37 };
  cupr_piece up[PIECES], down[PIECES];
  CUPR_TRY(cupr_alloc(OWN, KIB, nullptr, &made->blocks[0]));
  for (size_t i = 0; i < PIECES; i++) {
    up[i] = (cupr_piece){(char *)made->blocks[0] + i * EACH, fresh_data(on) + i * EACH, EACH};
    down[i] = (cupr_piece){on->back + i * EACH, up[i].to, EACH};
  }
  CUPR_TRY(cupr_copy_batch(OWN, up, PIECES));
  CUPR_TRY(cupr_copy_batch(OWN, down, PIECES));
  expect_same(on->back, fresh_data(on), (size_t)PIECES * EACH);
  return CUPR_OK;
}

SCENARIO(exchanges) {
  unsigned char *const in = on->wide, *const out = in + MIB;
  CUPR_TRY(cupr_alloc(OWN, 2 * MIB, nullptr, &made->blocks[0]));
  char *const first = made->blocks[0], *const second = first + MIB;
  memcpy(in + MIB - KIB, fresh_data(on), KIB);
  CUPR_TRY(cupr_fill(OWN, first, &on->salt, sizeof on->salt, MIB / sizeof on->salt));
  CUPR_TRY(cupr_copy_batch(OWN, (cupr_piece[]){{out, first, MIB}, {second, in, MIB}}, 2));
  expect_same(out + MIB - sizeof on->salt, &on->salt, sizeof on->salt);
  return check_copy(on, OWN, second + MIB - KIB, fresh_data(on), KIB);
}

SCENARIO(files) {
  CUPR_TRY(cupr_alloc(OWN, 2 * on->bytes, nullptr, &made->blocks[0]));
  char *const first = made->blocks[0], *const second = first + on->bytes;
  CUPR_TRY(cupr_copy(OWN, first, fresh_data(on), on->bytes));
  CUPR_TRY(cupr_copy_to_file(OWN, on->file, 5, first, on->bytes));
  CUPR_TRY(cupr_copy_from_file(OWN, second, on->file, 5, on->bytes));
  return check_copy(on, OWN, second, fresh_data(on), on->bytes);
}

SCENARIO(rows_arrays_and_textures) {
  enum { WIDTH = 300, ROWS = 200 };
  const cupr_array_shape shape = {CUPR_FORMAT_U8, 1, WIDTH, ROWS, .depth = 0};
  size_t pitch;
  CUPR_TRY(cupr_alloc_pitched(OWN, WIDTH, ROWS, &(cupr_memory_options){.alignment = 512}, &made->blocks[0], &pitch));
  CUPR_TRY(cupr_fill_2d(OWN, made->blocks[0], pitch, "ab", 2, WIDTH / 2, ROWS));
  CUPR_TRY(cupr_copy_2d(OWN, made->blocks[0], pitch, fresh_data(on), 0, WIDTH, ROWS));
  CUPR_TRY(cupr_array_create(gpu, &shape, &made->array));
  CUPR_TRY(cupr_surface_create(made->array, &made->textures[0]));
  CUPR_TRY(cupr_texture_over_memory(gpu, made->blocks[0], pitch, &shape, nullptr, &made->textures[1]));
  CUPR_TRY(cupr_texture_use(OWN, made->textures[1]));
  CUPR_TRY(cupr_copy_to_array(OWN, made->array, nullptr, made->blocks[0], (cupr_pitch){pitch, 0}));
  CUPR_TRY(cupr_copy_from_array(OWN, on->back, (cupr_pitch){}, made->array, nullptr));
  expect_same(on->back, fresh_data(on), (size_t)WIDTH * ROWS);
  return CUPR_OK;
}

SCENARIO(growing_and_shrinking) {
  CUPR_TRY(cupr_alloc_growable(gpu, KIB, 64 * MIB, &made->blocks[0]));
  CUPR_TRY(cupr_copy(OWN, made->blocks[0], fresh_data(on), KIB));
  CUPR_TRY(cupr_memory_resize(made->blocks[0], 5 * MIB));
  CUPR_TRY(cupr_copy(OWN, (char *)made->blocks[0] + 4 * MIB, made->blocks[0], KIB));
  CUPR_TRY(check_copy(on, OWN, (char *)made->blocks[0] + 4 * MIB, fresh_data(on), KIB));
  CUPR_TRY(cupr_memory_resize(made->blocks[0], KIB));
  return check_copy(on, OWN, made->blocks[0], fresh_data(on), KIB);
}

SCENARIO(driver_pools) {
  CUPR_TRY(cupr_pool_create(gpu, nullptr, &made->pool));
  CUPR_TRY(cupr_pool_alloc(OWN, made->pool, KIB, &made->blocks[0]));
  CUPR_TRY(cupr_stream_create(gpu, nullptr, &made->streams[1]));
  CUPR_TRY(round_trip(on, made->streams[1], made->blocks[0], KIB));
  return cupr_pool_trim(made->pool, 0);
}

SCENARIO(exports) {
  cupr_ticket ticket;
  CUPR_TRY(cupr_alloc(OWN, KIB, KIND(DEVICE, .shareable = true), &made->blocks[0]));
  CUPR_TRY(cupr_event_create(gpu, &(cupr_event_options){.shareable = true}, &made->events[0]));
  CUPR_TRY(cupr_event_export(made->events[0], &ticket));
  CUPR_TRY(cupr_memory_export(made->blocks[0], &ticket));
  return check_word(on, made->blocks[0], 0);
}

SCENARIO(dma_bufs) {
  int descriptor;
  size_t offset;
  CUPR_TRY(cupr_alloc(OWN, KIB, KIND(DEVICE, .shareable = true), &made->blocks[0]));
  CUPR_TRY(cupr_memory_export_dma_buf(made->blocks[0], nullptr, &descriptor, &offset));
  assert_true(!offset && !close(descriptor) && on->bytes);
  return CUPR_OK;
}

/* With one GPU, both ends are on it. */
SCENARIO(between_gpus) {
  cupr_device *last;
  int count;
  CUPR_TRY(cupr_device_count(&count));
  CUPR_TRY(cupr_device_get(count > 1, &last));
  CUPR_TRY(cupr_alloc_dedicated(last, sizeof on->salt, nullptr, &made->blocks[1]));
  CUPR_TRY(make_word(on, &made->blocks[0]));
  CUPR_TRY(cupr_copy(OWN, made->blocks[1], made->blocks[0], sizeof on->salt));
  return check_word(on, made->blocks[1], on->salt);
}

const scenario memory_scenarios[] = {{NAMED(staged_copies), STAGING},
                                     {NAMED(reuse_across_streams), ARENA},
                                     {NAMED(every_kind)},
                                     {NAMED(advice_and_queries)},
                                     {NAMED(registering)},
                                     {NAMED(patterns)},
                                     {NAMED(batches), "cuMemHost cuModule cuFunc cuOccupancy"},
                                     {NAMED(exchanges), "cuMemHost"},
                                     {NAMED(files), STAGING},
                                     {NAMED(rows_arrays_and_textures), "cuMemHost"},
                                     {NAMED(growing_and_shrinking), .needs = {CUPR_FEATURE_GROWABLE}},
                                     {NAMED(driver_pools), .needs = {CUPR_FEATURE_POOLS}},
                                     {NAMED(exports)},
                                     {NAMED(dma_bufs), .needs = {CUPR_FEATURE_DMA_BUF}},
                                     {NAMED(between_gpus), "cuCtxEnablePeerAccess cuDeviceCanAccessPeer"},
                                     {0}};
