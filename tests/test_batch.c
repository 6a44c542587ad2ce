/* Batches of copies. */
#include "support.h"

enum { PLACES = 4, STRIDE = 1500, COUNT = 4000 };

constexpr size_t BYTES = (size_t)STRIDE * COUNT;

/* Device, pinned and managed blocks, and malloc memory. */
static unsigned char *get(size_t place) {
  void *memory = place == PLACES - 1 ? malloc(BYTES) : nullptr;
  if (!memory) OK(cupr_alloc(stream, BYTES, &(cupr_memory_options){.kind = (cupr_memory_kind)place}, &memory));
  return memory;
}

static void put(size_t place, void *memory) {
  if (place == PLACES - 1)
    free(memory);
  else
    cupr_free(stream, memory);
}

typedef struct scribble {
  unsigned char *memory;
  size_t bytes;
} scribble;

static void invert(void *data) {
  const scribble *const job = data;
  for (size_t i = 0; i < job->bytes; i++) job->memory[i] ^= 0xff;
}

TEST(pieces_of_any_size_and_alignment_go_between_all_kinds_in_one_batch) {
  static cupr_piece pieces[COUNT];
  unsigned char *from[PLACES], *to[PLACES], *wanted[PLACES], *const source = random_bytes(BYTES, 1);
  for (uint64_t round = 0, seed = 1; round < 4; round++) {
    for (size_t i = 0; i < PLACES; i++) {
      OK(cupr_copy(stream, from[i] = get(i), source, BYTES));
      fill_bytes(stream, to[i] = get(i), 0xee, BYTES);
      wanted[i] = memset(malloc(BYTES), 0xee, BYTES);
    }
    const size_t count = round == 3 ? 3 : COUNT - 100;
    for (size_t i = 0; i < count; i++) { /* all up, all down, and then mixed; the last piece is a large one */
      const size_t target = round == 0 ? 0 : round == 1 ? PLACES - 1 : next_random(&seed) % PLACES;
      const size_t origin = round == 0 ? PLACES - 1 : round == 1 ? 0 : next_random(&seed) % PLACES;
      const size_t at = i * STRIDE + next_random(&seed) % 32, start = next_random(&seed) % (BYTES / 2);
      pieces[i] = (cupr_piece){to[target] + at, from[origin] + start,
                               i == count - 1 ? 100001 : next_random(&seed) % (i % 5 ? STRIDE - 32 : 20)};
      memcpy(wanted[target] + at, source + start, pieces[i].bytes);
    }
    if (round % 2) stall(stream);
    OK(cupr_copy_batch(stream, pieces, count));
    expect_same(to[PLACES - 1], wanted[PLACES - 1], BYTES);
    for (size_t i = 0; i < PLACES; i++) put(i, from[i]);
    for (size_t i = 0; i < PLACES; i++) {
      expect_contents(stream, to[i], wanted[i], BYTES);
      put(i, to[i]);
      free(wanted[i]);
    }
  }
  free(source);
}

TEST(batches_that_lap_the_ring_do_not_overwrite_each_other) {
  enum { BATCHES = 80, PIECES = 8 };
  unsigned char *const source = random_bytes((size_t)BATCHES * PIECES, 1), *const block = device_block(
                                                                               stream, (size_t)BATCHES * PIECES);
  cupr_piece pieces[PIECES];
  for (size_t i = 0; i < (size_t)BATCHES * PIECES; i++) {
    pieces[i % PIECES] = (cupr_piece){block + i, source + i, 1};
    if (i == PIECES) stall(stream);
    if (i % PIECES == PIECES - 1) OK(cupr_copy_batch(stream, pieces, PIECES));
  }
  expect_contents(stream, block, source, (size_t)BATCHES * PIECES);
  free(source);
  cupr_free(stream, block);
}

TEST(registered_memory_among_pageable_is_read_in_stream_order) {
  unsigned char *const host = memset(aligned_alloc(64 * KIB, 128 * KIB), 1, 128 * KIB), *const block =
                                                                                            device_block(stream, 8);
  cupr_piece pieces[8];
  OK(cupr_memory_register(gpu, host + 64 * KIB, 64 * KIB));
  for (size_t i = 0; i < 8; i++) pieces[i] = (cupr_piece){block + i, host + i * 16 * KIB, 1};
  stall(stream);
  fill_bytes(stream, host + 64 * KIB, 2, 64 * KIB);
  OK(cupr_copy_batch(stream, pieces, 8));
  expect_contents(stream, block, "\1\1\1\1\2\2\2\2", 8);
  OK(cupr_memory_unregister(host + 64 * KIB));
  free(host);
  cupr_free(stream, block);
}

TEST(one_bad_piece_refuses_the_whole_batch) {
  unsigned char host[16] = {}, *const block = device_block(stream, 16);
  fill_bytes(stream, block, 7, 16);
  REFUSED("piece 1 of the batch: the destination runs past",
          cupr_copy_batch(stream, (cupr_piece[]){{block, host, 4}, {block + 10, host, 7}}, 2));
  REFUSED("piece 0 of the batch: the source is NULL", cupr_copy_batch(stream, &(cupr_piece){block, nullptr, 4}, 1));
  REFUSED("overlap", cupr_copy_batch(stream, &(cupr_piece){block, block + 1, 4}, 1));
  REFUSED("past the limit", cupr_copy_batch(stream, &(cupr_piece){}, SIZE_MAX));
  OK(cupr_copy_batch(stream, nullptr, 0));
  expect_bytes(stream, block, 7, 16);
  cupr_free(stream, block);
}

TEST(a_batch_is_captured_replayed_and_run_on_the_legacy_stream) {
  NEEDS_CUDA(10010);
  unsigned char *const source = pinned_block(stream, 20 * KIB), *const block = device_block(stream, 20 * KIB);
  cupr_piece pieces[6] = {{0}};
  for (size_t i = 0; i < 5; i++) pieces[i] = (cupr_piece){block + i * 4 * KIB, source + i * 4 * KIB, 4 * KIB};
  cupr_graph *graph;
  cupr_stream *legacy;
  cupr_replay *replay;
  OK(cupr_stream_borrow(gpu, nullptr, &legacy));
  OK(cupr_replay_create(stream, nullptr, &replay));
  OK(cupr_capture_begin(stream, nullptr));
  OK(cupr_copy_batch(stream, pieces, 6));
  FAILS(CUPR_ERR_CAPTURE, "pageable", cupr_copy_batch(stream, &(cupr_piece){block, pieces, 1}, 1));
  OK(cupr_capture_end(stream, &graph));
  for (unsigned char round = 1; round < 7; round++) {
    memset(source, round, 20 * KIB);
    OK(cupr_replay_begin(replay));
    OK(round < 3 ? cupr_graph_launch(stream, graph) : cupr_copy_batch(round == 3 ? legacy : stream, pieces, 6));
    OK(cupr_replay_end(replay));
    expect_bytes(round == 3 ? legacy : stream, block, round, 20 * KIB);
  }
  cupr_replay_destroy(replay);
  cupr_graph_destroy(graph);
  cupr_stream_destroy(legacy);
  cupr_free(stream, source);
  cupr_free(stream, block);
}

TEST(batches_between_blocks_never_wait) {
  char *const block = device_block(stream, 800);
  OK(cupr_copy(stream, block, "abcd", 4));
  OK(cupr_fill(stream, block + 4, "xyz", 3, 1)); /* loads cuprum's kernels */
  gate *const closed = gate_close(stream);
  for (char *at = block; at < block + 796; at += 4)
    OK(cupr_copy_batch(
        stream, (cupr_piece[]){{at + 4, at, 1}, {at + 5, at + 1, 1}, {at + 6, at + 2, 1}, {at + 7, at + 3, 1}}, 4));
  gate_open(closed);
  expect_contents(stream, block + 796, "abcd", 4);
  REFUSED("piece 1", cupr_copy_batch(stream, (cupr_piece[]){{block, "z", 1}, {&(char){}, (void *)4096, 1}}, 2));
  expect_contents(stream, block, "a", 1);
  cupr_free(stream, block);
}

TEST(large_pieces_go_both_ways_at_once_and_in_stream_order) {
  const size_t sizes[] = {MIB, 3 * MIB + 1, 37 * MIB + 7}, most = 38 * MIB;
  unsigned char *const source = random_bytes(most, 1), *const back = random_bytes(most, 2);
  char *const in = device_block(stream, most + MIB), *const out = device_block(stream, most);
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    const size_t up = sizes[i], down = sizes[(i + 1) % COUNT_OF(sizes)];
    const cupr_piece pieces[] = {{in + 1, source, up}, {back + 3, out, down}, {in + most, source, MIB}};
    scribble job = {source, up};
    if (i == 1) {
      stall(stream);
      OK(cupr_stream_call(stream, invert, &job));
    }
    fill_bytes(stream, in, 0, most);
    stall(stream);
    fill_bytes(stream, out, (unsigned char)(i + 1), most);
    const uint64_t streams = sim ? sim->calls("cuStreamCreateWithPriority") : 0;
    OK(cupr_copy_batch(stream, pieces, COUNT_OF(pieces)));
    assert_true(back[3] == i + 1 && !memcmp(back + 3, back + 4, down - 1));
    if (sim && !getenv("CUPRUM_COPY_THREADS")) assert_int_equal(sim->calls("cuStreamCreateWithPriority"), streams + 1);
    expect_contents(stream, in + 1, source, up);
    expect_contents(stream, in + most, source, MIB);
  }
  OK(cupr_free(stream, in));
  OK(cupr_free(stream, out));
  free(source);
  free(back);
}

RUN_TESTS(CASE(pieces_of_any_size_and_alignment_go_between_all_kinds_in_one_batch),
          CASE(batches_that_lap_the_ring_do_not_overwrite_each_other),
          CASE(registered_memory_among_pageable_is_read_in_stream_order), CASE(one_bad_piece_refuses_the_whole_batch),
          CASE(a_batch_is_captured_replayed_and_run_on_the_legacy_stream), CASE(batches_between_blocks_never_wait),
          CASE(large_pieces_go_both_ways_at_once_and_in_stream_order))
