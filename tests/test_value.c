/* Waiting for and writing words in stream order. */
#include "support.h"

#include <unistd.h>

static bool is_done(cupr_stream *on) {
  bool done;
  usleep(50000);
  OK(cupr_stream_done(on, &done));
  return done;
}

static void set(void *word, size_t bytes, uint64_t value) {
  if (bytes == sizeof value)
    __atomic_store_n((uint64_t *)word, value, __ATOMIC_RELEASE);
  else
    __atomic_store_n((uint32_t *)word, (uint32_t)value, __ATOMIC_RELEASE);
}

/* Managed memory takes the kernel's road. */
TEST(a_stream_waits_until_each_comparison_holds) {
  static const struct {
    cupr_comparison comparison;
    uint64_t value, unmet, met;
  } cases[] = {{CUPR_AT_LEAST, 5, UINT64_MAX - 3, 6},
               {CUPR_EQUAL, (uint64_t)-2, 7, (uint64_t)-2},
               {CUPR_ANY_BIT_SET, 6, 9, 2},
               {CUPR_ANY_BIT_CLEAR, 1, UINT64_MAX - 1, UINT64_MAX - 2}};
  for (cupr_memory_kind kind = CUPR_MEMORY_MANAGED; kind <= CUPR_MEMORY_PINNED; kind++)
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
      const size_t bytes = i % 2 ? 8 : 4;
      uint64_t *words;
      OK(cupr_alloc(stream, 2 * sizeof *words, &(cupr_memory_options){.kind = kind}, (void **)&words));
      words[0] = words[1] = 0x5555555555555555;
      set(words, bytes, cases[i / 2].unmet);
      OK(cupr_stream_wait_value(stream, words, bytes, cases[i / 2].comparison, cases[i / 2].value));
      OK(cupr_stream_write_value(stream, words + 1, bytes, 42));
      const bool early = is_done(stream);
      set(words, bytes, cases[i / 2].met);
      OK(cupr_stream_sync(stream));
      assert_false(early);
      assert_int_equal(words[1], bytes == 8 ? 42 : 0x5555555500000000 + 42);
      cupr_free(stream, words);
    }
}

TEST(a_word_in_device_memory_orders_two_streams) {
  cupr_stream *const other = new_stream();
  unsigned char *const data = device_block(stream, MIB);
  uint32_t *const word = device_block(stream, sizeof *word);
  OK(cupr_stream_write_value(stream, word, sizeof *word, 0));
  OK(cupr_stream_sync(stream));
  stall(stream);
  fill_bytes(stream, data, 9, MIB);
  OK(cupr_stream_write_value(stream, word, sizeof *word, 1));
  OK(cupr_stream_wait_value(other, word, sizeof *word, CUPR_EQUAL, 1));
  expect_bytes(other, data, 9, MIB);
  cupr_free(stream, data);
  cupr_free(stream, word);
}

TEST(a_graph_waits_and_writes_at_each_launch) {
  NEEDS_CUDA(10010);
  unsigned *const go = new_counter(), *const seen = new_counter();
  cupr_graph *graph;
  OK(cupr_capture_begin(stream, nullptr));
  OK(cupr_stream_wait_value(stream, go, sizeof *go, CUPR_EQUAL, 1));
  count_up(stream, seen, 1);
  OK(cupr_stream_write_value(stream, go, sizeof *go, 0));
  OK(cupr_capture_end(stream, &graph));
  for (unsigned launch = 1; launch <= 2; launch++) {
    OK(cupr_graph_launch(stream, graph));
    const bool early = is_done(stream);
    set(go, sizeof *go, 1);
    expect_count(seen, launch);
    assert_true(!early && !*go);
  }
  cupr_graph_destroy(graph);
}

TEST(a_replay_does_not_hold_a_write_back) {
  unsigned *const word = new_counter();
  cupr_replay *replay;
  OK(cupr_replay_create(stream, nullptr, &replay));
  for (unsigned pass = 1; pass <= 5; pass++) {
    OK(cupr_replay_begin(replay));
    OK(cupr_stream_write_value(stream, word, sizeof *word, pass));
    for (int tries = 0; tries < 5000 && __atomic_load_n(word, __ATOMIC_ACQUIRE) != pass; tries++) usleep(1000);
    assert_int_equal(__atomic_load_n(word, __ATOMIC_ACQUIRE), pass);
    OK(cupr_replay_end(replay));
  }
  cupr_replay_destroy(replay);
}

TEST(mistaken_words_are_refused) {
  char *const block = device_block(stream, 12);
  uint64_t on_stack = 0;
  REFUSED("4 or 8 bytes", cupr_stream_write_value(stream, block, 2, 0));
  REFUSED("not aligned", cupr_stream_write_value(stream, block + 4, 8, 0));
  REFUSED("past the end", cupr_stream_write_value(stream, block + 8, 8, 0));
  REFUSED("does not fit", cupr_stream_write_value(stream, block, 4, 1ULL << 32));
  REFUSED("pageable", cupr_stream_wait_value(stream, &on_stack, 8, CUPR_EQUAL, 0));
  REFUSED("cupr_comparison", cupr_stream_wait_value(stream, block, 8, (cupr_comparison)4, 0));
  cupr_free(stream, block);
}

TEST(nothing_else_is_made_to_wait_for_a_waiting_stream) {
  NOT_SANITIZED("the driver waits where it otherwise does not");
  enum { MANY = 40 };
  cupr_stream *const other = new_stream();
  unsigned *const go = new_counter();
  cupr_array *array;
  cupr_texture *texture;
  OK(cupr_array_create(gpu, &(cupr_array_shape){CUPR_FORMAT_U8, .width = 1}, &array));
  stall(stream);
  void *const first = device_block(stream, KIB);
  fill_bytes(stream, first, 1, KIB);
  cupr_free(stream, first);
  void *const reused = device_block(stream, KIB);
  OK(cupr_stream_wait_value(stream, go, sizeof *go, CUPR_EQUAL, 1));
  alarm(MANY);
  for (int i = 0; i < MANY; i++) {
    OK(cupr_texture_create(array, nullptr, &texture));
    if (i % 2) assert_true(cupr_texture_handle(texture));
    cupr_texture_destroy(texture);
  }
  OK(cupr_fill(other, reused, "abc", 3, 1));
  expect_contents(other, reused, "abc", 3);
  alarm(0);
  set(go, sizeof *go, 1);
  cupr_array_destroy(array);
  cupr_free(stream, reused);
}

RUN_TESTS(CASE(a_stream_waits_until_each_comparison_holds), CASE(a_word_in_device_memory_orders_two_streams),
          CASE(a_graph_waits_and_writes_at_each_launch), CASE(a_replay_does_not_hold_a_write_back),
          CASE(mistaken_words_are_refused), CASE(nothing_else_is_made_to_wait_for_a_waiting_stream))
