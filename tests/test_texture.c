/* Arrays, textures and surfaces. */
#include "support.h"

#include <math.h>

static const char source[] = {
#embed "textures.cu" suffix(, 0)
};

static const cupr_array_shape IMAGE = {CUPR_FORMAT_F32, .width = 4, .height = 2};
static const float PIXELS[] = {1, 2, 3, 4, 10, 20, 30, 40};

typedef struct probe {
  float x, y, z, wanted;
} probe;

typedef struct canvas {
  unsigned long long surface;
  float gain;
} canvas;

static cupr_kernel *reader(const char *name) {
  static cupr_module *module;
  cupr_kernel *found;
  if (!module) OK(cupr_module_compile(gpu, source, nullptr, &module));
  OK(cupr_module_kernel(module, name, &found));
  return found;
}

static cupr_array *array_of(cupr_array_shape shape, const void *contents) {
  cupr_array *array;
  OK(cupr_array_create(gpu, &shape, &array));
  if (contents) OK(cupr_copy_to_array(stream, array, nullptr, contents, (cupr_pitch){}));
  return array;
}

/* The texture alone keeps the array. */
static cupr_texture *texture_of(cupr_array_shape shape, const void *contents, cupr_texture_options options) {
  cupr_array *const array = array_of(shape, contents);
  cupr_texture *texture;
  OK(cupr_texture_create(array, &options, &texture));
  cupr_array_destroy(array);
  return texture;
}

/* Destroys the texture, with the launch still queued. */
static void expect_reads(const char *name, cupr_texture *texture, const probe *probes, size_t count) {
  probe *const points = pinned_block(stream, count * sizeof *points);
  float *const out = pinned_block(stream, count * sizeof *out);
  cupr_kernel *const read = reader(name);
  memcpy(points, probes, count * sizeof *points);
  OK(CUPR_LAUNCH(stream, read, CUPR_GRID(1, count), texture, points, out));
  cupr_texture_destroy(texture);
  OK(cupr_memory_trim(gpu));
  OK(cupr_stream_sync(stream));
  for (size_t i = 0; i < count; i++)
    if (!(fabsf(out[i] - probes[i].wanted) < 1e-4F)) fail_msg("read %zu gave %g, not %g", i, out[i], probes[i].wanted);
  cupr_free(stream, points);
  cupr_free(stream, out);
}
#define READS(name, texture, ...)                                                                                      \
  expect_reads(name, texture, (const probe[]){__VA_ARGS__}, COUNT_OF(((const probe[]){__VA_ARGS__})))
#define SAMPLING(...) ((cupr_texture_options){__VA_ARGS__})

TEST(each_way_of_sampling_gives_its_values) {
  READS("read_2d", texture_of(IMAGE, PIXELS, SAMPLING(0)), {0.5F, 0.5F, 0, 1}, {2.9F, 1, 0, 30}, {-5, 9, 0, 10},
        {9, 0, 0, 4});
  READS("read_2d", texture_of(IMAGE, PIXELS, SAMPLING(.interpolate = true)), {1, 0.5F, 0, 1.5F}, {1, 1, 0, 8.25F},
        {2.75F, 1.5F, 0, 32.5F});
  READS("read_2d", texture_of(IMAGE, PIXELS, SAMPLING({CUPR_EDGE_BORDER, CUPR_EDGE_CLAMP}, .border = {-7})),
        {4.5F, 0, 0, -7}, {0, 5, 0, 10});
  READS("read_2d",
        texture_of(IMAGE, PIXELS, SAMPLING({CUPR_EDGE_WRAP, CUPR_EDGE_MIRROR}, .normalized_coordinates = true)),
        {1.3F, 0.25F, 0, 2}, {-0.1F, 1.25F, 0, 40}, {0.1F, 1.75F, 0, 1});
}

TEST(each_shape_and_format_is_read) {
  const cupr_array_shape cube = {CUPR_FORMAT_F32, 1, 2, 2, 2, false, {0}},
                         layers = {CUPR_FORMAT_F32, 1, 2, 2, 2, true, {0}};
  READS("read_3d", texture_of(cube, PIXELS, SAMPLING(.interpolate = true)), {0.5F, 1.5F, 1.5F, 30},
        {0.5F, 0.5F, 1, 5.5F});
  READS("read_layer", texture_of(layers, PIXELS, SAMPLING(0)), {1, 0, 1, 20}, {0, 1, 0, 3});
  READS("read_1d",
        texture_of((cupr_array_shape){CUPR_FORMAT_U8, .width = 3}, "\x00\x33\xff", SAMPLING(.normalized_values = true)),
        {1, 0, 0, 0.2F}, {2, 0, 0, 1});
  READS("read_1d",
        texture_of((cupr_array_shape){CUPR_FORMAT_S8, .width = 2}, "\x80\x7f", SAMPLING(.normalized_values = true)),
        {0, 0, 0, -1}, {1, 0, 0, 1});
  READS("read_1d",
        texture_of((cupr_array_shape){CUPR_FORMAT_F16, .width = 2}, (uint16_t[]){0x3e00, 0xc400}, SAMPLING(0)),
        {0, 0, 0, 1.5F}, {1, 0, 0, -4});
}

TEST(a_texture_over_memory_keeps_its_block) {
  void *memory, *other;
  size_t pitch;
  cupr_texture *texture;
  OK(cupr_alloc_pitched(stream, 4 * sizeof(float), 2, nullptr, &memory, &pitch));
  OK(cupr_copy_2d(stream, memory, pitch, PIXELS, 0, 4 * sizeof(float), 2));
  OK(cupr_texture_over_memory(gpu, memory, pitch, &IMAGE, nullptr, &texture));
  cupr_free(stream, memory);
  OK(cupr_alloc_pitched(stream, 4 * sizeof(float), 2, nullptr, &other, &pitch));
  OK(cupr_fill(stream, other, "", 1, 2 * pitch));
  READS("read_2d", texture, {3, 1, 0, 40}, {1, 0, 0, 2});

  OK(cupr_copy(stream, other, (short[]){1, 2, -3, 4}, 4 * sizeof(short)));
  OK(cupr_texture_over_memory(gpu, other, 0, &(cupr_array_shape){CUPR_FORMAT_S16, 2, .width = 2}, nullptr, &texture));
  READS("fetch_shorts", texture, {0, 0, 0, 1002}, {1, 0, 0, -2996});
  cupr_free(stream, other);
}

TEST(a_surface_in_a_struct_outlives_its_destruction_under_queued_work) {
  cupr_array *const array = array_of(IMAGE, PIXELS);
  cupr_kernel *const brighten = reader("brighten");
  cupr_texture *surface;
  float got[COUNT_OF(PIXELS)];
  OK(cupr_surface_create(array, &surface));
  stall(stream);
  OK(CUPR_LAUNCH(stream, brighten, CUPR_CONFIG(.grid = {1, 1, 1}, .block = {4, 2, 1}),
                 ((canvas){cupr_texture_handle(surface), 3})));
  cupr_texture_destroy(surface);
  OK(cupr_memory_trim(gpu));
  OK(cupr_copy_from_array(stream, got, (cupr_pitch){}, array, nullptr));
  for (size_t i = 0; i < COUNT_OF(got); i++) assert_true(got[i] == 3 * PIXELS[i]);
  cupr_array_destroy(array);
}

TEST(a_graph_keeps_its_surface_and_array) {
  NEEDS_CUDA(10010);
  cupr_array *const array = array_of(IMAGE, PIXELS);
  cupr_kernel *const brighten = reader("brighten");
  float *const got = pinned_block(stream, sizeof PIXELS);
  cupr_texture *surface;
  cupr_graph *graph;
  OK(cupr_surface_create(array, &surface));
  OK(cupr_capture_begin(stream, nullptr));
  OK(cupr_texture_use(stream, surface));
  OK(CUPR_LAUNCH(stream, brighten, CUPR_CONFIG(.grid = {1, 1, 1}, .block = {4, 2, 1}),
                 ((canvas){cupr_texture_handle(surface), 2})));
  OK(cupr_copy_from_array(stream, got, (cupr_pitch){}, array, nullptr));
  OK(cupr_capture_end(stream, &graph));
  cupr_texture_destroy(surface);
  cupr_array_destroy(array);
  OK(cupr_memory_trim(gpu));
  for (int launch = 0; launch < 3; launch++) OK(cupr_graph_launch(stream, graph));
  cupr_graph_destroy(graph);
  OK(cupr_stream_sync(stream));
  assert_true(got[7] == 8 * PIXELS[7]);
  cupr_free(stream, got);
}

static void copy_boxes_through(cupr_array_shape shape, cupr_box box, cupr_memory_kind kind, cupr_device *second) {
  const size_t rows = shape.height ? shape.height : 1, slices = shape.depth ? shape.depth : 1, element = 2;
  const size_t box_rows = box.height ? box.height : 1, box_slices = box.depth ? box.depth : 1;
  const size_t bytes = shape.width * rows * slices * element, pitch = box.width * element + 3,
               span = pitch * box_rows * box_slices;
  unsigned char *const wanted = random_bytes(bytes, 1), *const patch = random_bytes(span, 2), *memory;
  cupr_array *const array = array_of(shape, wanted), *twin;
  OK(cupr_array_create(second, &shape, &twin));
  OK(cupr_alloc(stream, span + bytes + 1, &(cupr_memory_options){.kind = kind}, (void **)&memory));
  OK(cupr_copy(stream, memory + 1, patch, span));
  OK(cupr_copy_to_array(stream, array, &box, memory + 1, (cupr_pitch){pitch, 0}));
  OK(cupr_copy_between_arrays(stream, twin, nullptr, array, nullptr));
  OK(cupr_copy_from_array(stream, memory + 1, (cupr_pitch){}, twin, nullptr));
  for (size_t row = 0; row < box_rows * box_slices; row++)
    memcpy(wanted + (((box.z + row / box_rows) * rows + box.y + row % box_rows) * shape.width + box.x) * element,
           patch + row * pitch, box.width * element);
  expect_contents(stream, memory + 1, wanted, bytes);
  cupr_array_destroy(array);
  cupr_array_destroy(twin);
  cupr_free(stream, memory);
  OK(cupr_device_sync(gpu));
  OK(cupr_device_sync(second));
  free(wanted), free(patch);
}

TEST(boxes_go_between_arrays_and_every_kind) {
  for (cupr_memory_kind kind = 0; kind <= CUPR_MEMORY_PAGEABLE; kind++) {
    copy_boxes_through((cupr_array_shape){CUPR_FORMAT_U16, .width = 100001}, (cupr_box){7, .width = 90001}, kind, gpu);
    copy_boxes_through((cupr_array_shape){CUPR_FORMAT_U16, .width = 30000, .height = 3},
                       (cupr_box){7, 1, 0, 29993, 2, 0}, kind, gpu);
    copy_boxes_through((cupr_array_shape){CUPR_FORMAT_U8, 2, 1001, 777, 0, false, {0}},
                       (cupr_box){3, 5, 0, 991, 701, 0}, kind, gpu);
    copy_boxes_through((cupr_array_shape){CUPR_FORMAT_F16, 1, 33, 17, 9, false, {0}}, (cupr_box){1, 2, 3, 31, 11, 5},
                       kind, gpu);
    copy_boxes_through((cupr_array_shape){CUPR_FORMAT_U16, 1, 33, 0, 9, true, {0}}, (cupr_box){1, 0, 3, 31, 0, 5}, kind,
                       gpu);
  }
}

TEST(arrays_are_copied_between_gpus) {
  copy_boxes_through((cupr_array_shape){CUPR_FORMAT_U16, 1, 33, 17, 9, false, {0}}, (cupr_box){1, 2, 3, 31, 11, 5},
                     CUPR_MEMORY_DEVICE, second_gpu());
}

TEST(a_borrowed_array_has_its_shape_and_stays_its_owners) {
  cupr_array *const array = array_of(IMAGE, PIXELS), *borrowed;
  cupr_array_shape shape;
  float got[2];
  OK(cupr_array_borrow(gpu, cupr_array_handle(array), &borrowed));
  OK(cupr_array_describe(borrowed, &shape));
  assert_true(shape.format == CUPR_FORMAT_F32 && shape.channels == 1 && shape.width == 4 && shape.height == 2 &&
              !shape.depth);
  OK(cupr_copy_between_arrays(stream, borrowed, &(cupr_box){0, 0, 0, 2, 1, 1}, array, &(cupr_box){2, 1, 0, 2, 1, 1}));
  cupr_array_destroy(borrowed);
  OK(cupr_device_sync(gpu));
  OK(cupr_copy_from_array(stream, got, (cupr_pitch){}, array, &(cupr_box){.width = 2, .height = 1}));
  assert_true(got[0] == 30 && got[1] == 40);
  cupr_array_destroy(array);
}

TEST(mistakes_with_arrays_and_textures_are_refused) {
  cupr_array *const bytes = array_of((cupr_array_shape){CUPR_FORMAT_U8, .width = 4, .height = 2}, nullptr),
                    *const floats = array_of(IMAGE, nullptr), *array;
  cupr_texture *texture;
  char *memory, *const pinned = pinned_block(stream, KIB);
  OK(cupr_alloc(stream, KIB, &(cupr_memory_options){.alignment = 512}, (void **)&memory));
  REFUSED("not a cupr_format", cupr_array_create(gpu, &(cupr_array_shape){.width = 1}, &array));
  REFUSED("not 3", cupr_array_create(gpu, &(cupr_array_shape){CUPR_FORMAT_U8, 3, .width = 1}, &array));
  REFUSED("not a shape", cupr_array_create(gpu, &(cupr_array_shape){CUPR_FORMAT_U8, .width = 1, .depth = 2}, &array));
  REFUSED("limits", cupr_array_create(gpu, &(cupr_array_shape){CUPR_FORMAT_U8, .width = 1 << 24, .height = 1}, &array));
  REFUSED("runs past an array",
          cupr_copy_to_array(stream, bytes, &(cupr_box){1, 0, 0, 4, 1, 1}, memory, (cupr_pitch){}));
  REFUSED("past the end", cupr_copy_from_array(stream, memory, (cupr_pitch){KIB, 0}, bytes, nullptr));
  REFUSED("differ in size", cupr_copy_between_arrays(stream, bytes, nullptr, floats, nullptr));
  REFUSED("overlap",
          cupr_copy_between_arrays(stream, bytes, &(cupr_box){0, 0, 0, 3, 1, 1}, bytes, &(cupr_box){1, 0, 0, 3, 1, 1}));
  REFUSED("normalized_values", cupr_texture_create(bytes, &SAMPLING(.interpolate = true), &texture));
  REFUSED("8 and 16 bits", cupr_texture_create(floats, &SAMPLING(.normalized_values = true), &texture));
  REFUSED("normalized_coordinates", cupr_texture_create(floats, &SAMPLING(.edges = {CUPR_EDGE_WRAP}), &texture));
  REFUSED("multiple of 512", cupr_texture_over_memory(gpu, memory + 256, 32, &IMAGE, nullptr, &texture));
  REFUSED("pitch", cupr_texture_over_memory(gpu, memory, 20, &IMAGE, nullptr, &texture));
  REFUSED("past the end", cupr_texture_over_memory(gpu, memory, KIB, &IMAGE, nullptr, &texture));
  REFUSED("device memory", cupr_texture_over_memory(gpu, pinned, 32, &IMAGE, nullptr, &texture));
  OK(cupr_texture_create(floats, nullptr, &texture));
  cupr_texture_destroy(texture);
  REFUSED("not a live texture", cupr_texture_use(stream, texture));
  REFUSED("destroyed", CUPR_LAUNCH(stream, reader("read_2d"), CUPR_GRID(1, 1), texture, memory, memory));
  cupr_array_destroy(bytes);
  cupr_array_destroy(floats);
  cupr_free(stream, memory);
  cupr_free(stream, pinned);
}

RUN_TESTS(CASE(each_way_of_sampling_gives_its_values), CASE(each_shape_and_format_is_read),
          CASE(a_texture_over_memory_keeps_its_block),
          CASE(a_surface_in_a_struct_outlives_its_destruction_under_queued_work),
          CASE(a_graph_keeps_its_surface_and_array), CASE(boxes_go_between_arrays_and_every_kind),
          CASE(arrays_are_copied_between_gpus), CASE(a_borrowed_array_has_its_shape_and_stays_its_owners),
          CASE(mistakes_with_arrays_and_textures_are_refused))
