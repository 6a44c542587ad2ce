/* Copies and fills: the right bytes, and refusals. */
#include "support.h"

#include <sys/mman.h>

enum { GUARD = 300, KINDS = 6, MALLOC = KINDS - 1 };

static const cupr_memory_kind kinds[KINDS] = {CUPR_MEMORY_DEVICE,     CUPR_MEMORY_MANAGED,  CUPR_MEMORY_PINNED,
                                              CUPR_MEMORY_REGISTERED, CUPR_MEMORY_PAGEABLE, (cupr_memory_kind)MALLOC};

static cupr_stream *owner; /* whose GPU gets the next block, if not the test's */

static unsigned char *get(cupr_memory_kind kind, size_t bytes) {
  void *memory = (int)kind == MALLOC ? malloc(bytes) : nullptr;
  if (!memory) OK(cupr_alloc(owner ? owner : stream, bytes, &(cupr_memory_options){.kind = kind}, &memory));
  owner = nullptr;
  return memory;
}

static void put(cupr_memory_kind kind, void *memory) {
  if ((int)kind == MALLOC)
    free(memory);
  else
    OK(cupr_free(stream, memory));
}

static void copy_between_guards(cupr_memory_kind to_kind, cupr_memory_kind from_kind, size_t bytes, uint64_t *seed) {
  const size_t room = bytes + 2 * (size_t)GUARD, to_offset = 1 + next_random(seed) % GUARD,
               from_offset = next_random(seed) % GUARD;
  unsigned char *const source = random_bytes(room, ++*seed), *const wanted = memset(malloc(room), 0xee, room);
  unsigned char *const to = get(to_kind, room), *const from = get(from_kind, room);
  fill_bytes(stream, to, 0xee, room);
  OK(cupr_copy(stream, from, source, room));
  OK(cupr_copy(stream, to + to_offset, from + from_offset, bytes));
  put(from_kind, from);
  memcpy(wanted + to_offset, source + from_offset, bytes);
  expect_contents(stream, to, wanted, room);
  put(to_kind, to);
  free(source);
  free(wanted);
}

TEST(every_kind_copies_to_every_kind_at_odd_sizes_and_offsets) {
  static const size_t sizes[] = {1, 3, 4097, 65 * KIB + 1, 256 * KIB, 256 * KIB + 1, MIB - 1, 5 * MIB + 13};
  uint64_t seed = 1;
  for (size_t pair = 0; pair < (size_t)KINDS * KINDS; pair++)
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
      copy_between_guards(kinds[pair / KINDS], kinds[pair % KINDS], sizes[i], &seed);
}

TEST(copies_longer_than_the_ring_arrive_whole) {
  uint64_t seed = 2;
  copy_between_guards(CUPR_MEMORY_DEVICE, CUPR_MEMORY_PAGEABLE, 70 * MIB + 5, &seed);
  copy_between_guards(CUPR_MEMORY_PINNED, CUPR_MEMORY_PINNED, 65 * MIB + 5, &seed);
}

TEST(sizes_past_32_bits_survive) {
  NEEDS_GPU();
  const size_t most = ((size_t)1 << 32) + 4097, sizes[] = {((size_t)1 << 32) - 1, (size_t)1 << 32, most};
  unsigned char *const source = random_bytes(most, 3), *const back = malloc(most);
  unsigned char *const first = device_block(stream, most), *const second = device_block(stream, most);
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    const size_t shift = most - sizes[i];
    OK(cupr_copy(stream, first, source + shift, sizes[i]));
    OK(cupr_copy(stream, second, first, sizes[i]));
    OK(cupr_copy(stream, back, second, sizes[i]));
    expect_same(back, source + shift, sizes[i]);
  }
  OK(cupr_fill(stream, first, "abc", 3, most / 3));
  expect_contents(stream, first + most / 3 * 3 - 6, (const unsigned char *)"abcabc", 6);
  cupr_free(stream, first);
  cupr_free(stream, second);
  free(source);
  free(back);
}

TEST(copies_of_other_kinds_than_pageable_do_not_wait) {
  unsigned char *const a = pinned_block(stream, MIB), *const b = pinned_block(stream, MIB),
                       *const c = device_block(stream, MIB);
  memset(a, 1, MIB);
  gate *const held = gate_close(stream);
  OK(cupr_copy(stream, c, a, MIB));
  fill_bytes(stream, a, 2, MIB);
  OK(cupr_copy(stream, b, a, MIB));
  OK(cupr_copy(stream, a, c, MIB));
  gate_open(held);
  expect_bytes(stream, a, 1, MIB);
  expect_bytes(stream, b, 2, MIB);
  cupr_free(stream, a);
  cupr_free(stream, b);
  cupr_free(stream, c);
}

TEST(a_synced_upload_fill_or_copy_is_seen_by_another_stream) {
  enum { BYTES = 2 << 20 };
  cupr_stream *const reader = new_stream();
  unsigned char *const fresh = malloc(BYTES), *const block = device_block(stream, BYTES),
                       *const spare = device_block(stream, BYTES);
  uint64_t *const total = pinned_block(stream, sizeof *total);
  for (unsigned round = 1; round <= (sim ? 12 : 240); round++) {
    memset(fresh, (int)round, BYTES);
    OK(round % 3 == 0 ? cupr_fill(stream, block, fresh, 1, BYTES)
                      : cupr_copy(stream, round % 3 == 1 ? block : spare, fresh, BYTES));
    if (round % 3 == 2) OK(cupr_copy(stream, block, spare, BYTES));
    OK(cupr_stream_sync(stream));
    *total = 0;
    OK(CUPR_LAUNCH(reader, kernel("sum"), CUPR_THREADS(sim ? 1 : 65536), block, BYTES, total));
    OK(cupr_stream_sync(reader));
    assert_int_equal(*total, (uint64_t)round * BYTES);
  }
  free(fresh);
  cupr_free(stream, block);
  cupr_free(stream, spare);
  cupr_free(stream, total);
}

TEST(partly_registered_memory_is_copied_whole) {
  for (size_t part = 0; part < 2; part++) {
    unsigned char *const host = mmap(nullptr, 3 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char *const source = random_bytes(3 * MIB, part), *const block = device_block(stream, 3 * MIB);
    OK(cupr_device_push(gpu));
    assert_int_equal(RAW(cuMemHostRegister_v2)(host + part * MIB, MIB, 0), 0);
    const size_t starts[] = {1, MIB - 5, 2 * MIB - 5}, sizes[] = {3 * MIB - 1, 10, 10};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
      memcpy(host, source, 3 * MIB);
      OK(cupr_copy(stream, block, host + starts[i], sizes[i]));
      memset(host, 0, 3 * MIB);
      OK(cupr_copy(stream, host + starts[i], block, sizes[i]));
      expect_same(host + starts[i], source + starts[i], sizes[i]);
    }
    assert_int_equal(RAW(cuMemHostUnregister)(host + part * MIB), 0);
    OK(cupr_device_pop(gpu));
    munmap(host, 3 * MIB);
    free(source);
    cupr_free(stream, block);
  }
}

TEST(another_librarys_memory_is_copied_and_checked) {
  CUdeviceptr raw;
  OK(cupr_device_push(gpu));
  assert_int_equal(RAW(cuMemAlloc_v2)(&raw, 4 * MIB), 0);
  unsigned char *const foreign = (unsigned char *)raw, *const source = random_bytes(4 * MIB, 4);
  OK(cupr_copy(stream, foreign, source, 4 * MIB));
  expect_contents(stream, foreign, source, 4 * MIB);
  REFUSED("past the end of its device memory", cupr_fill(stream, foreign, "", 1, MIB * MIB));
  assert_int_equal(RAW(cuMemFree_v2)(raw), 0);
  OK(cupr_device_pop(gpu));
  REFUSED("freed", cupr_copy(stream, source, foreign, 4));
  REFUSED("freed", cupr_fill(stream, foreign, "", 1, 4));
  free(source);
}

TEST(mistaken_copies_and_fills_are_refused_and_the_stream_goes_on) {
  unsigned char host[2000] = {}, *const block = device_block(stream, 1000), *const gone = device_block(stream, 1000);
  cupr_free(stream, gone);
  fill_bytes(stream, block, 7, 1000);
  REFUSED("destination runs past the end of its block: 1001 bytes", cupr_copy(stream, block, host, 1001));
  REFUSED("source runs past the end of its block: 2 bytes from offset 999", cupr_copy(stream, host, block + 999, 2));
  REFUSED("past the end", cupr_copy(stream, block + 1000, host, 1));
  REFUSED("past the end", cupr_copy(stream, block + 1010, host, 1));
  REFUSED("has been freed", cupr_copy(stream, gone, host, 1));
  REFUSED("source is NULL", cupr_copy(stream, block, nullptr, 1));
  REFUSED("negative", cupr_copy(stream, host, block, (size_t)-1));
  REFUSED("overlap", cupr_copy(stream, block + 1, block, 2));
  REFUSED("past the end", cupr_fill(stream, block, host, 8, 126));
  REFUSED("overflows", cupr_fill(stream, block, host, 8, SIZE_MAX / 2));
  REFUSED("must be host memory", cupr_fill(stream, block, block, 1, 1));
  OK(cupr_copy(stream, nullptr, nullptr, 0));
  OK(cupr_fill(stream, nullptr, nullptr, 4, 0));
  OK(cupr_copy(stream, block, block, 1000));
  expect_bytes(stream, block, 7, 1000);
  cupr_free(stream, block);
}

static void fill_between_guards(cupr_memory_kind kind, const unsigned char *pattern, size_t width, size_t count,
                                size_t offset) {
  const size_t room = width * count + 2 * (size_t)GUARD;
  unsigned char *const block = get(kind, room), *const wanted = memset(malloc(room), 0xee, room);
  fill_bytes(stream, block, 0xee, room);
  OK(cupr_fill(stream, block + offset, pattern, width, count));
  for (size_t i = 0; i < count; i++) memcpy(wanted + offset + i * width, pattern, width);
  expect_contents(stream, block, wanted, room);
  put(kind, block);
  free(wanted);
}

TEST(a_fill_writes_any_pattern_at_any_offset) {
  static const size_t widths[] = {1, 2, 3, 4, 8, 12, 16, 255, 256, 257, 1000}, counts[] = {1, 5, 3001};
  unsigned char *const pattern = random_bytes(1000, 5);
  for (size_t kind = 0; kind < KINDS; kind++)
    for (size_t w = 0; w < COUNT_OF(widths); w++)
      for (size_t i = 0; i < 4 * COUNT_OF(counts); i++)
        fill_between_guards(kinds[kind], pattern, widths[w], counts[i / 4], 16 + i % 4);
  fill_between_guards(CUPR_MEMORY_DEVICE, (const unsigned char *)"abababab", 8, 9, 2);
  fill_between_guards(CUPR_MEMORY_DEVICE, (const unsigned char *)"abcabc", 6, 9, 2);
  fill_between_guards(CUPR_MEMORY_DEVICE, pattern, 7, 2 * MIB, 5);
  free(pattern);
}

TEST(a_block_that_has_gone_back_to_the_driver_is_refused_and_never_read) {
  void *gone, *const block = device_block(stream, MIB), *const freed = device_block(stream, 8);
  OK(cupr_alloc_dedicated(gpu, 2 * MIB, nullptr, &gone));
  OK(cupr_release(gone));
  cupr_free(stream, freed);
  REFUSED("freed", cupr_copy(stream, block, gone, KIB));
  REFUSED("freed", cupr_copy(stream, block, gone, MIB));
  REFUSED("freed", cupr_copy(stream, gone, block, MIB));
  REFUSED("freed", cupr_fill(stream, block, freed, 4, 1));
  REFUSED("freed", CUPR_LAUNCH(stream, kernel("store"), CUPR_GRID(1, 1), gone, 1, 1));
  cupr_free(stream, block);
}

TEST(host_memory_at_an_address_that_was_ours_is_asked_about_no_more_than_any_other) {
  NEEDS_SIMULATOR();
  char *gone, *const block = device_block(stream, 1), plain = 7;
  OK(cupr_alloc_dedicated(gpu, 2 * MIB, &(cupr_memory_options){.kind = CUPR_MEMORY_REGISTERED}, (void **)&gone));
  OK(cupr_release(gone));
  assert_ptr_equal(mmap(gone, KIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), gone);
  const char *const sources[] = {gone, gone, &plain};
  uint64_t questions[3];
  for (size_t i = 0; i < 3; i++) {
    const uint64_t before = sim->calls("cuPointerGetAttributes");
    OK(cupr_copy(stream, block, sources[i], 1));
    questions[i] = sim->calls("cuPointerGetAttributes") - before;
    expect_bytes(stream, block, (unsigned char)*sources[i], 1);
  }
  assert_true(questions[0] > questions[1] && questions[1] <= questions[2]);
  munmap(gone, KIB);
  cupr_free(stream, block);
}

TEST(pinned_blocks_are_copied_even_when_the_gpu_is_full) {
  NEEDS_SIMULATOR();
  void *const from = memset(pinned_block(stream, KIB), 4, KIB), *const to = pinned_block(stream, KIB);
  sim->fail_calls("cuMemAlloc_v2", 1, UINT64_MAX, CUDA_ERROR_OUT_OF_MEMORY);
  OK(cupr_copy(stream, to, from, KIB));
  expect_bytes(stream, to, 4, KIB);
  cupr_free(stream, from);
  cupr_free(stream, to);
}

TEST(every_kind_of_one_gpu_is_copied_to_by_every_kind_of_another) {
  cupr_stream *far;
  uint64_t seed = 3;
  OK(cupr_stream_create(second_gpu(), nullptr, &far));
  for (size_t i = 0; i < (size_t)2 * MALLOC * KINDS; i++) {
    owner = far;
    copy_between_guards(kinds[i / 2 / KINDS], kinds[i / 2 % KINDS], i % 2 ? 4097 : MIB + 1, &seed);
  }
  cupr_stream_destroy(far);
}

TEST(a_range_over_two_registrations_or_a_gap_is_copied_and_filled_whole) {
  const size_t part = 256 * KIB, bytes = 3 * part;
  unsigned char *const host = aligned_alloc(part, bytes), *const wanted = random_bytes(bytes, 1),
                       *const device = device_block(stream, bytes);
  for (size_t second = part; second < bytes; second += part) {
    OK(cupr_memory_register(gpu, host, part));
    OK(cupr_memory_register(gpu, host + second, bytes - second));
    OK(cupr_copy(stream, device, memcpy(host, wanted, bytes), bytes));
    OK(cupr_fill(stream, host, "abc", 3, part));
    assert_memory_equal(host + bytes - 3, "abc", 3);
    OK(cupr_copy_2d(stream, host, part, device, part, part - 1, 3));
    expect_same(host + 2 * part, wanted + 2 * part, part - 1);
    OK(cupr_copy(stream, host, device, bytes));
    expect_same(host, wanted, bytes);
    OK(cupr_memory_unregister(host));
    OK(cupr_memory_unregister(host + second));
  }
  cupr_free(stream, device);
  free(host);
  free(wanted);
}

TEST(a_small_copy_between_pinned_blocks_keeps_its_place_in_the_stream) {
  char *const from = pinned_block(stream, KIB), *const to = pinned_block(stream, KIB);
  for (unsigned char value = 1; value <= 2; value++) {
    if (value == 2) stall(stream);
    fill_bytes(stream, from, value, KIB);
    if (value == 1) OK(cupr_stream_sync(stream));
    OK(cupr_copy(stream, to, from, KIB));
    expect_bytes(stream, to, value, KIB);
  }
  OK(cupr_free(stream, from));
  OK(cupr_free(stream, to));
}

RUN_TESTS(CASE(every_kind_copies_to_every_kind_at_odd_sizes_and_offsets),
          CASE(copies_longer_than_the_ring_arrive_whole), CASE(sizes_past_32_bits_survive),
          CASE(copies_of_other_kinds_than_pageable_do_not_wait),
          CASE(a_synced_upload_fill_or_copy_is_seen_by_another_stream), CASE(partly_registered_memory_is_copied_whole),
          CASE(another_librarys_memory_is_copied_and_checked),
          CASE(mistaken_copies_and_fills_are_refused_and_the_stream_goes_on),
          CASE(a_fill_writes_any_pattern_at_any_offset),
          CASE(a_block_that_has_gone_back_to_the_driver_is_refused_and_never_read),
          CASE(host_memory_at_an_address_that_was_ours_is_asked_about_no_more_than_any_other),
          CASE(pinned_blocks_are_copied_even_when_the_gpu_is_full),
          CASE(every_kind_of_one_gpu_is_copied_to_by_every_kind_of_another),
          CASE(a_range_over_two_registrations_or_a_gap_is_copied_and_filled_whole),
          CASE(a_small_copy_between_pinned_blocks_keeps_its_place_in_the_stream))
