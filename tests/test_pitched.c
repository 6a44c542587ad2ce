/* Copies and fills in two and three dimensions. */
#include "support.h"

enum { GUARD = 77 };

typedef struct layout {
  size_t row_bytes, rows, slices;
  cupr_pitch pitch;
} layout;

static size_t span_of(layout box) { return box.slices * box.pitch.slice + 2 * (size_t)GUARD; }

static size_t offset_of(layout box, size_t row) {
  return GUARD + row / box.rows * box.pitch.slice + row % box.rows * box.pitch.row;
}

static layout with_gaps(layout box, size_t after_row, size_t after_slice) {
  box.pitch.row = box.row_bytes + after_row;
  box.pitch.slice = box.rows * box.pitch.row + after_slice;
  return box;
}

static unsigned char *block_with(cupr_stream *on, cupr_memory_kind kind, const void *contents, size_t bytes) {
  void *memory;
  OK(cupr_alloc(on, bytes, &(cupr_memory_options){.kind = kind}, &memory));
  OK(cupr_copy(on, memory, contents, bytes));
  if (on != stream) OK(cupr_stream_sync(on));
  return memory;
}

static void expect_copy(cupr_stream *other, cupr_memory_kind to_kind, layout to, cupr_memory_kind from_kind,
                        layout from) {
  unsigned char *const wanted = random_bytes(span_of(to), 1), *const contents = random_bytes(span_of(from), 2);
  unsigned char *const target = block_with(other, to_kind, wanted, span_of(to));
  unsigned char *const source = block_with(stream, from_kind, contents, span_of(from));
  OK(cupr_copy_3d(stream, target + GUARD, to.pitch, source + GUARD, from.pitch, to.row_bytes, to.rows, to.slices));
  for (size_t row = 0; row < to.rows * to.slices; row++)
    memcpy(wanted + offset_of(to, row), contents + offset_of(from, row), to.row_bytes);
  expect_contents(stream, target, wanted, span_of(to));
  cupr_free(stream, target);
  cupr_free(stream, source);
  free(wanted);
  free(contents);
}

static void copy_between_all_kinds(cupr_stream *other) {
  static const layout boxes[] = {{1, 1, 1, {0}}, {13, 7, 1, {0}}, {5, 1, 6, {0}}, {31, 5, 3, {0}}, {1001, 203, 3, {0}}};
  uint64_t seed = 1;
  for (cupr_memory_kind to = 0; to <= CUPR_MEMORY_PAGEABLE; to++)
    for (cupr_memory_kind from = 0; from <= CUPR_MEMORY_PAGEABLE; from++)
      for (const layout *box = boxes; box < boxes + COUNT_OF(boxes); box++) {
        const size_t gap = 1 + next_random(&seed) % 40;
        expect_copy(other, to, with_gaps(*box, gap, 0), from, with_gaps(*box, 0, 0));
        expect_copy(other, to, with_gaps(*box, 0, 0), from, with_gaps(*box, gap, 2 * (box->row_bytes + gap)));
        expect_copy(other, to, with_gaps(*box, 3, gap), from, with_gaps(*box, gap, 1));
      }
}

TEST(boxes_go_from_every_kind_to_every_kind_and_leave_the_gaps) { copy_between_all_kinds(stream); }

TEST(boxes_go_between_gpus) {
  cupr_stream *other;
  OK(cupr_stream_create(second_gpu(), nullptr, &other));
  copy_between_all_kinds(other);
  cupr_stream_destroy(other);
}

TEST(a_box_larger_than_the_scratch_block_or_the_free_memory_arrives_whole) {
  const layout large = {45001, 1001, 3, {0}}, small = {4001, 1001, 3, {0}};
  expect_copy(stream, CUPR_MEMORY_DEVICE, with_gaps(large, 5, 0), CUPR_MEMORY_PAGEABLE, with_gaps(large, 1, 9));
  OK(cupr_memory_set_limit(gpu, CUPR_MEMORY_DEVICE, 16 * MIB));
  expect_copy(stream, CUPR_MEMORY_PAGEABLE, with_gaps(small, 5, 0), CUPR_MEMORY_DEVICE, with_gaps(small, 1, 9));
  OK(cupr_memory_set_limit(gpu, CUPR_MEMORY_DEVICE, 0));
}

TEST(a_pitch_past_the_drivers_limit_works) {
  NEEDS_GPU();
  const size_t pitch = ((size_t)1 << 31) + 7;
  char *const memory = device_block(stream, 2 * pitch + 4), got[12];
  OK(cupr_fill_2d(stream, memory, pitch, "x", 1, 4, 3));
  OK(cupr_copy_2d(stream, memory, pitch, "abcdef", 0, 2, 3));
  OK(cupr_copy_2d(stream, got, 0, memory, pitch, 4, 3));
  assert_memory_equal(got, "abxxcdxxefxx", sizeof got);
  cupr_free(stream, memory);
}

TEST(a_fill_writes_any_pattern_to_any_box) {
  static const size_t widths[] = {1, 2, 3, 4, 12, 300};
  unsigned char *const pattern = random_bytes(300, 3);
  for (cupr_memory_kind kind = 0; kind <= CUPR_MEMORY_PAGEABLE; kind++)
    for (size_t i = 0; i < 4 * COUNT_OF(widths); i++) {
      const size_t width = widths[i / 4], shift = i % 2 ? 3 : 0; /* which aligns the box */
      const layout box = with_gaps((layout){5 * width, 7, 3, {0}}, i % 4 == 3 ? 0 : 4 + i % 4 / 2, i % 3 * 8);
      unsigned char *const wanted = random_bytes(span_of(box), i), *const target =
                                                                       block_with(stream, kind, wanted, span_of(box));
      OK(cupr_fill_3d(stream, target + GUARD + shift, box.pitch, pattern, width, 5, box.rows, box.slices));
      for (size_t at = 0; at < 5 * box.rows * box.slices; at++)
        memcpy(wanted + offset_of(box, at / 5) + shift + at % 5 * width, pattern, width);
      expect_contents(stream, target, wanted, span_of(box));
      cupr_free(stream, target);
      free(wanted);
    }
  free(pattern);
}

static void write_letters(void *text) { memcpy(text, "ab.cd", 6); }

TEST(boxes_keep_their_place_in_the_stream) {
  char *const pinned = pinned_block(stream, 16), *const device = device_block(stream, 16), text[8] = "", got[8] = "";
  gate *const closed = gate_close(stream);
  OK(cupr_copy_2d(stream, pinned, 3, pinned + 8, 4, 2, 2)); /* does not wait */
  gate_open(closed);
  stall(stream);
  OK(cupr_stream_call(stream, write_letters, text));
  OK(cupr_copy_2d(stream, device, 4, text, 3, 2, 2));
  stall(stream);
  OK(cupr_copy_2d(stream, got, 0, device, 4, 2, 2));
  assert_string_equal(got, "abcd");
  stall(stream);
  OK(cupr_fill_2d(stream, pinned, 4, "z", 1, 2, 2));
  OK(cupr_copy_2d(stream, got, 0, pinned, 4, 2, 2));
  assert_string_equal(got, "zzzz");
  cupr_free(stream, pinned);
  cupr_free(stream, device);
}

TEST(boxes_are_captured_and_replayed) {
  NEEDS_CUDA(10010);
  char *const pinned = pinned_block(stream, 16), *const device = device_block(stream, 16), pageable[8];
  cupr_graph *graph;
  cupr_replay *replay;
  OK(cupr_capture_begin(stream, nullptr));
  OK(cupr_fill_2d(stream, device, 4, "-", 1, 3, 2));
  OK(cupr_copy_2d(stream, device + 1, 4, pinned, 0, 1, 2));
  FAILS(CUPR_ERR_CAPTURE, "pageable", cupr_copy_2d(stream, pageable, 0, device, 4, 3, 2));
  FAILS(CUPR_ERR_CAPTURE, "pageable", cupr_fill_2d(stream, pageable, 4, "-", 1, 3, 2));
  OK(cupr_copy_2d(stream, pinned + 8, 0, device, 4, 3, 2));
  OK(cupr_capture_end(stream, &graph));
  memcpy(pinned, (char[]){'a', 'b'}, 2);
  OK(cupr_graph_launch(stream, graph));
  expect_contents(stream, pinned + 8, "-a--b-", 6);
  cupr_graph_destroy(graph);

  OK(cupr_replay_create(stream, nullptr, &replay));
  for (char pass = 'a'; pass != 'g'; pass++) {
    OK(cupr_replay_begin(replay));
    OK(cupr_fill(stream, device, ".", 1, 8));
    OK(cupr_fill_2d(stream, device, 4, &pass, 1, 1, 2));
    OK(cupr_copy_2d(stream, pinned, 0, device, 4, 2, 2));
    OK(cupr_replay_end(replay));
    expect_contents(stream, pinned, (char[]){pass, '.', pass, '.'}, 4);
  }
  cupr_replay_destroy(replay);
  cupr_free(stream, pinned);
  cupr_free(stream, device);
}

TEST(mistaken_boxes_are_refused_and_interleaved_ones_are_not) {
  char *image;
  size_t pitch;
  OK(cupr_alloc_pitched(stream, 100, 4, nullptr, (void **)&image, &pitch));
  assert_true(pitch == 512 && (uintptr_t)image % 512 == 0);
  OK(cupr_fill_2d(stream, image, pitch, "l", 1, 50, 4));
  OK(cupr_copy_2d(stream, image + 50, pitch, image, pitch, 50, 4));
  expect_bytes(stream, image + 3 * pitch, 'l', 100);
  OK(cupr_copy_2d(stream, image, pitch, image, pitch, 50, 4));
  OK(cupr_copy_2d(stream, nullptr, 0, nullptr, 0, 50, 0));
  REFUSED("overlap", cupr_copy_2d(stream, image + 49, pitch, image, pitch, 50, 4));
  REFUSED("overlap", cupr_copy_2d(stream, image + 1024, 100, image, pitch, 50, 3));
  REFUSED("pitch of only 49", cupr_copy_2d(stream, image, 49, image + KIB, 0, 50, 2));
  REFUSED("slice pitch", cupr_fill_3d(stream, image, (cupr_pitch){10, 14}, "x", 1, 5, 2, 2));
  REFUSED("past the end", cupr_fill_2d(stream, image, pitch, "x", 1, 1, 5));
  REFUSED("overflowed", cupr_copy_2d(stream, image, (size_t)-512, image, 0, 50, 4));
  REFUSED("overflow", cupr_alloc_pitched(stream, MIB, SIZE_MAX / 4, nullptr, &(void *){}, &pitch));
  expect_bytes(stream, image, 'l', 100);
  cupr_free(stream, image);
}

RUN_TESTS(CASE(boxes_go_from_every_kind_to_every_kind_and_leave_the_gaps), CASE(boxes_go_between_gpus),
          CASE(a_box_larger_than_the_scratch_block_or_the_free_memory_arrives_whole),
          CASE(a_pitch_past_the_drivers_limit_works), CASE(a_fill_writes_any_pattern_to_any_box),
          CASE(boxes_keep_their_place_in_the_stream), CASE(boxes_are_captured_and_replayed),
          CASE(mistaken_boxes_are_refused_and_interleaved_ones_are_not))
