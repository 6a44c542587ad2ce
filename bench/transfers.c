/* The copies and fills that no other part times, beside the driver's. */
#include "calls.h"

#include <string.h>
#include <unistd.h>

constexpr size_t LARGEST = 256 * MIB;
static const char PATTERN[] = "sixteen letters.";

static char *device[2], *pinned[2], *pageable;

static void time_copy(const char *what, void *to, const void *from, size_t bytes, int repeats) {
  COMPARE(sized(what, bytes), repeats, CALL(cuMemcpyAsync, AT(to), AT(from), bytes, baseline_stream),
          CUPR_MUST(cupr_copy(stream, to, from, bytes)));
}

static void time_copies(size_t bytes, int repeats) {
  time_copy("copy within the GPU", device[1], device[0], bytes, repeats);
  time_copy("copy from pinned", device[1], pinned[0], bytes, repeats);
  time_copy("copy to pinned", pinned[1], device[0], bytes, repeats);
  time_copy("copy between pinned", pinned[1], pinned[0], bytes, repeats);
  time_copy("copy from pinned to malloc", pageable, pinned[0], bytes, repeats);
  const char *path;
  const int file = scratch_file(&path);
  unlink(path);
  COMPARE(sized("copy_to_file", bytes), repeats, CALL(cuMemcpyDtoH, pinned[1], AT(device[0]), bytes);
          MUST(pwrite(file, pinned[1], bytes, 0) != (ssize_t)bytes),
          CUPR_MUST(cupr_copy_to_file(stream, file, 0, device[0], bytes)));
  COMPARE(sized("copy_from_file", bytes), repeats, MUST(pread(file, pinned[1], bytes, 0) != (ssize_t)bytes);
          CALL(cuMemcpyHtoD, AT(device[1]), pinned[1], bytes),
          CUPR_MUST(cupr_copy_from_file(stream, device[1], file, 0, bytes)));
  close(file);
}

/* The driver has no pattern of over 4 bytes, so those are held against its memset of as many bytes. */
static void time_fills(size_t bytes, int repeats) {
  static const size_t widths[] = {1, 4, 8, 3, 16};
  for (const size_t *width = widths; width < widths + COUNT_OF(widths); width++) {
    char what[32];
    snprintf(what, sizeof what, "fill with %zu B", *width);
    COMPARE(sized(what, bytes), repeats, CALL(cuMemsetD32Async, AT(device[1]), 1, bytes / 4, baseline_stream),
            CUPR_MUST(cupr_fill(stream, device[1], PATTERN, *width, bytes / *width)));
  }
  COMPARE(sized("fill of malloc memory", bytes), repeats, memset(pageable, repeat, bytes),
          CUPR_MUST(cupr_fill(stream, pageable, PATTERN, 4, bytes / 4)));
}

static void time_images(size_t side, int repeats) {
  const size_t row = side * sizeof(float), pitch = 2 * row, bytes = row * side;
  CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                        .srcDevice = AT(device[0]),
                        .srcPitch = pitch,
                        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                        .dstDevice = AT(device[1]),
                        .dstPitch = pitch,
                        .WidthInBytes = row,
                        .Height = side};
  COMPARE(sized("copy_2d within the GPU", bytes), repeats, CALL(cuMemcpy2DAsync, &copy, baseline_stream),
          CUPR_MUST(cupr_copy_2d(stream, device[1], pitch, device[0], pitch, row, side)));
  COMPARE(sized("fill_2d", bytes), repeats,
          CALL(cuMemsetD2D32Async, AT(device[1]), pitch, 1, side, side, baseline_stream),
          CUPR_MUST(cupr_fill_2d(stream, device[1], pitch, PATTERN, 4, side, side)));
  const CUDA_ARRAY3D_DESCRIPTOR their_shape = {side, side, 0, CU_AD_FORMAT_FLOAT, 1, 0};
  const cupr_array_shape shape = {CUPR_FORMAT_F32, .width = side, .height = side};
  CUarray theirs;
  cupr_array *array;
  COMPARE(sized("array_create and destroy", bytes), 20, CALL(cuArray3DCreate, &theirs, &their_shape);
          CALL(cuArrayDestroy, theirs), CUPR_MUST(cupr_array_create(gpu, &shape, &array)); cupr_array_destroy(array));
  CALL(cuArray3DCreate, &theirs, &their_shape);
  CUPR_MUST(cupr_array_create(gpu, &shape, &array));
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY, copy.dstArray = theirs;
  COMPARE(sized("copy_to_array from the GPU", bytes), repeats, CALL(cuMemcpy2DAsync, &copy, baseline_stream),
          CUPR_MUST(cupr_copy_to_array(stream, array, nullptr, device[0], (cupr_pitch){.row = pitch})));
  copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = pageable;
  COMPARE(sized("copy_to_array from malloc", bytes), repeats, CALL(cuMemcpy2DAsync, &copy, baseline_stream),
          CUPR_MUST(cupr_copy_to_array(stream, array, nullptr, pageable, (cupr_pitch){.row = pitch})));
  const CUDA_RESOURCE_DESC source = {CU_RESOURCE_TYPE_ARRAY, .res.array.hArray = theirs};
  CUtexObject handle;
  cupr_texture *texture;
  COMPARE(sized("texture_create and destroy", bytes), 20,
          CALL(cuTexObjectCreate, &handle, &source, &(CUDA_TEXTURE_DESC){.flags = 0}, nullptr);
          CALL(cuTexObjectDestroy, handle), CUPR_MUST(cupr_texture_create(array, nullptr, &texture));
          cupr_texture_destroy(texture));
  CALL(cuArrayDestroy, theirs);
  cupr_array_destroy(array);
}

static void time_volumes(size_t side, int repeats) {
  const size_t row = side * sizeof(float), bytes = row * side * side;
  const cupr_pitch pitch = {2 * row, 2 * row * side};
  CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                        .srcDevice = AT(device[0]),
                        .srcPitch = pitch.row,
                        .srcHeight = side,
                        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                        .dstDevice = AT(device[1]),
                        .dstPitch = pitch.row,
                        .dstHeight = side,
                        .WidthInBytes = row,
                        .Height = side,
                        .Depth = side};
  COMPARE(sized("copy_3d within the GPU", bytes), repeats, CALL(cuMemcpy3DAsync, &copy, baseline_stream),
          CUPR_MUST(cupr_copy_3d(stream, device[1], pitch, device[0], pitch, row, side, side)));
  COMPARE(sized("fill_3d", bytes), repeats,
          CALL(cuMemsetD2D32Async, AT(device[1]), pitch.row, 1, side, side * side, baseline_stream),
          CUPR_MUST(cupr_fill_3d(stream, device[1], pitch, PATTERN, 4, side, side, side)));
  const cupr_array_shape shape = {CUPR_FORMAT_F32, 1, side, side, .depth = side};
  cupr_array *arrays[2];
  for (size_t i = 0; i < 2; i++) CUPR_MUST(cupr_array_create(gpu, &shape, &arrays[i]));
  copy.srcMemoryType = CU_MEMORYTYPE_ARRAY, copy.srcArray = cupr_array_handle(arrays[0]);
  copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = pageable;
  COMPARE(sized("copy_from_array to malloc", bytes), repeats, CALL(cuMemcpy3DAsync, &copy, baseline_stream);
          CALL(cuStreamSynchronize, baseline_stream),
          CUPR_MUST(cupr_copy_from_array(stream, pageable, pitch, arrays[0], nullptr)));
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY, copy.dstArray = cupr_array_handle(arrays[1]);
  COMPARE(sized("copy_between_arrays", bytes), repeats, CALL(cuMemcpy3DAsync, &copy, baseline_stream),
          CUPR_MUST(cupr_copy_between_arrays(stream, arrays[1], nullptr, arrays[0], nullptr)));
  const CUDA_RESOURCE_DESC source = {CU_RESOURCE_TYPE_ARRAY, .res.array.hArray = copy.srcArray};
  CUsurfObject handle;
  cupr_texture *surface;
  COMPARE(sized("surface_create and destroy", bytes), 20, CALL(cuSurfObjectCreate, &handle, &source);
          CALL(cuSurfObjectDestroy, handle), CUPR_MUST(cupr_surface_create(arrays[0], &surface));
          cupr_texture_destroy(surface));
  const cupr_array_shape flat = {CUPR_FORMAT_F32, .width = bytes / sizeof(float)};
  ALONE(sized("texture_over_memory, destroy", bytes), 20,
        CUPR_MUST(cupr_texture_over_memory(gpu, device[0], 0, &flat, nullptr, &surface));
        cupr_texture_destroy(surface));
  for (size_t i = 0; i < 2; i++) cupr_array_destroy(arrays[i]);
}

static void time_managed(size_t bytes, int repeats) {
  void *managed;
  const CUmemLocation here = {CU_MEM_LOCATION_TYPE_DEVICE, 0}, host = {CU_MEM_LOCATION_TYPE_HOST, 0};
  CUPR_MUST(cupr_alloc_dedicated(gpu, bytes, &(cupr_memory_options){.kind = CUPR_MEMORY_MANAGED}, &managed));
  COMPARE(sized("memory_advise", bytes), repeats,
          CALL(cuMemAdvise, AT(managed), bytes, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, here),
          CUPR_MUST(cupr_memory_advise(managed, bytes, CUPR_ADVICE_PREFER, 0, nullptr)));
  COMPARE(sized("memory_prefetch, and back", bytes), repeats,
          CALL(cuMemPrefetchAsync, AT(managed), bytes, here, 0, baseline_stream);
          CALL(cuMemPrefetchAsync, AT(managed), bytes, host, 0, baseline_stream),
          CUPR_MUST(cupr_memory_prefetch(stream, managed, bytes, 0, nullptr));
          CUPR_MUST(cupr_memory_prefetch(stream, managed, bytes, CUPR_HOST, nullptr)));
  cupr_advice_info advice;
  ALONE(sized("memory_advice", bytes), repeats, CUPR_MUST(cupr_memory_advice(managed, bytes, &advice)));
  CUPR_MUST(cupr_release(managed));
}

void bench_transfers(void) {
  pageable = (char *)random_memory(LARGEST);
  for (size_t i = 0; i < 2; i++) {
    CUPR_MUST(CUPR_ALLOC(stream, LARGEST, &device[i]));
    CUPR_MUST(cupr_alloc(stream, LARGEST, &(cupr_memory_options){.kind = CUPR_MEMORY_PINNED}, (void **)&pinned[i]));
    CUPR_MUST(cupr_copy(stream, device[i], pageable, LARGEST));
    CUPR_MUST(cupr_copy(stream, pinned[i], pageable, LARGEST));
  }
  print_heading("Other copies and fills", "the driver");
  time_copies(4 * KIB, 100);
  time_copies(LARGEST, 1);
  time_fills(4 * KIB, 100);
  time_fills(LARGEST, 2);
  time_images(32, 100);
  time_images(4096, 1);
  time_managed(4 * KIB, 20);
  time_managed(64 * MIB, 1);
  time_volumes(16, 100);
  time_volumes(256, 1);
}
