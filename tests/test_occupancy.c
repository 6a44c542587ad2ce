/* Occupancy: the calls on a kernel, and the model against the driver and against the toolkit's calculator. */
#include "support.h"

#ifdef HAVE_CUDA_OCCUPANCY_H
#include <cuda_occupancy.h>
#endif

static const char source[] = {
#embed "hungry.cu" suffix(, 0)
};

enum { MOST_KERNELS = 64 };

static cupr_image *hungry_image(void) {
  static cupr_image *image;
  if (!image) OK(cupr_compile(gpu, source, nullptr, &image));
  return image;
}

static cupr_kernel *hungry(const char *name) {
  static cupr_module *module;
  cupr_kernel *found;
  if (!module) OK(cupr_module_load_image(gpu, hungry_image(), &module));
  OK(cupr_module_kernel(module, name, &found));
  return found;
}

static cupr_occupancy occupancy_of(cupr_kernel *measured, unsigned block, size_t shared) {
  cupr_occupancy found;
  OK(cupr_kernel_occupancy(measured, block, &(cupr_occupancy_options){.shared_bytes = shared}, &found));
  return found;
}

static size_t compare_with_driver(const cupr_kernel_info *from_cubin, uint64_t *seed) {
  cupr_kernel *const measured = hungry(from_cubin->symbol);
  cupr_kernel_info loaded;
  size_t count = 0;
  OK(cupr_kernel_describe(measured, &loaded));
  assert_true(loaded.registers == from_cubin->registers && loaded.shared_bytes == from_cubin->shared_bytes &&
              loaded.local_bytes == from_cubin->local_bytes && loaded.architecture == from_cubin->architecture);
  occupancy_of(measured, 1, loaded.max_dynamic_shared_bytes); /* raises its limit */
  for (; count < 1000; count++) {
    const unsigned block = 1 + (unsigned)(next_random(seed) % (from_cubin->max_threads >> next_random(seed) % 4));
    const cupr_occupancy_options options = {.shared_bytes = next_random(seed) % (240 * KIB >> next_random(seed) % 12)};
    cupr_occupancy modelled, best, modelled_best;
    int blocks;
    OK(cupr_model_occupancy(from_cubin, block, &options, &modelled));
    assert_false(RAW(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(&blocks, cupr_kernel_handle(measured),
                                                                           (int)block, options.shared_bytes, 0));
    if (modelled.blocks_per_multiprocessor != (unsigned)blocks)
      fail_msg("%s, %u threads, %zu bytes: the driver says %d, and the model %u", loaded.name, block,
               options.shared_bytes, blocks, modelled.blocks_per_multiprocessor);
    assert_int_equal(cupr_kernel_best_block(measured, &options, &best),
                     cupr_model_best_block(from_cubin, &options, &modelled_best));
    assert_true(best.block == modelled_best.block && best.fraction == modelled_best.fraction &&
                best.limited_by == modelled_best.limited_by);
  }
  return count;
}

TEST(the_model_of_a_cubins_kernels_equals_the_driver) {
  NEEDS_GPU();
  cupr_kernel_info kernels[MOST_KERNELS];
  size_t count, compared = 0;
  uint64_t seed = 1;
  OK(cupr_image_kernels(hungry_image(), kernels, MOST_KERNELS, &count));
  OK(cupr_device_push(gpu));
  for (size_t i = 0; i < count; i++) compared += compare_with_driver(&kernels[i], &seed);
  OK(cupr_device_pop(gpu));
  print_message("%zu combinations of %zu kernels\n", compared, count);
  assert_true(compared >= 10000);
}

#ifdef HAVE_CUDA_OCCUPANCY_H
/* From the table of compute capabilities in NVIDIA's programming guide. */
static cudaOccDeviceProp properties_of(int sm) {
  const int threads = sm == 75 ? 1024 : (sm >= 86 && sm <= 89) || sm == 101 || sm >= 110 ? 1536 : 2048;
  const size_t kib = sm == 50 || sm == 53 || sm == 60 || sm == 62 || sm == 75 ? 64
                     : sm < 80                                                ? 96
                     : sm == 80 || sm == 87                                   ? 164
                     : sm < 90 || sm >= 120                                   ? 100
                                                                              : 228;
  const size_t reserved = sm >= 80 ? KIB : 0;
  return (cudaOccDeviceProp){
      sm / 10, sm % 10,  1024,      threads, sm == 53 || sm == 62 ? 32768 : 65536,      65536,
      32,      48 * KIB, kib * KIB, 1,       sm < 70 ? 48 * KIB : kib * KIB - reserved, reserved};
}

static void compare_with_calculator(int sm, uint64_t *seed) {
  const cudaOccDeviceProp device = properties_of(sm);
  const cudaOccDeviceState state = {CACHE_PREFER_NONE, SHAREDMEM_CARVEOUT_DEFAULT};
  const cupr_kernel_info needs = {.architecture = sm,
                                  .registers = (unsigned)(next_random(seed) % (256 >> next_random(seed) % 3)),
                                  .barriers = (unsigned)(next_random(seed) % 17 >> next_random(seed) % 4),
                                  .shared_bytes = next_random(seed) % (48 * KIB) >> next_random(seed) % 17};
  const cudaOccFuncAttributes function = {1024,
                                          (int)needs.registers,
                                          needs.shared_bytes,
                                          PARTITIONED_GC_OFF,
                                          FUNC_SHMEM_LIMIT_OPTIN,
                                          device.sharedMemPerBlockOptin - needs.shared_bytes,
                                          (int)needs.barriers,
                                          0};
  const unsigned block = 1 + (unsigned)(next_random(seed) % 1100 >> next_random(seed) % 4);
  const cupr_occupancy_options options = {.shared_bytes = next_random(seed) % (240 * KIB) >> next_random(seed) % 19};
  static const unsigned factors[] = {OCC_LIMIT_WARPS, OCC_LIMIT_BLOCKS, OCC_LIMIT_REGISTERS, OCC_LIMIT_SHARED_MEMORY,
                                     OCC_LIMIT_BARRIERS};
  cudaOccResult wanted;
  cupr_occupancy got;
  int grid = 0, best = 0;
  assert_false(
      cudaOccMaxActiveBlocksPerMultiprocessor(&wanted, &device, &function, &state, (int)block, options.shared_bytes));
  OK(cupr_model_occupancy(&needs, block, &options, &got));
  if (got.blocks_per_multiprocessor != (unsigned)wanted.activeBlocksPerMultiprocessor ||
      !(factors[got.limited_by] & wanted.limitingFactors))
    fail_msg("sm_%d, %u registers, %u threads, %zu + %zu bytes: %u blocks, not %d", sm, needs.registers, block,
             needs.shared_bytes, options.shared_bytes, got.blocks_per_multiprocessor,
             wanted.activeBlocksPerMultiprocessor);
  assert_false(
      cudaOccMaxPotentialOccupancyBlockSize(&grid, &best, &device, &function, &state, nullptr, options.shared_bytes));
  assert_int_equal(cupr_model_best_block(&needs, &options, &got), best ? CUPR_OK : CUPR_ERR_ARGUMENT);
  assert_true(got.block == (unsigned)best && got.blocks_per_multiprocessor == (unsigned)grid);
}
#endif

TEST(the_model_equals_the_toolkits_calculator_on_every_architecture) {
#ifdef HAVE_CUDA_OCCUPANCY_H
  static const int all[] = {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121};
  uint64_t seed = 1;
  for (size_t i = 0; i < 5000 * COUNT_OF(all); i++) compare_with_calculator(all[i % COUNT_OF(all)], &seed);
#else
  SKIP_UNLESS(false, "needs the toolkit's cuda_occupancy.h");
#endif
}

static void expect_model(unsigned registers, unsigned block, size_t shared, unsigned blocks, double fraction,
                         const char *limit) {
  cupr_occupancy found;
  OK(cupr_model_occupancy(&(cupr_kernel_info){.architecture = 90, .registers = registers}, block,
                          &(cupr_occupancy_options){.shared_bytes = shared}, &found));
  assert_true(found.blocks_per_multiprocessor == blocks && found.fraction == fraction);
  assert_string_equal(cupr_limit_name(found.limited_by), limit);
}

TEST(each_limit_is_named) {
  expect_model(64, 256, 0, 4, 0.5, "registers");
  expect_model(32, 256, 0, 8, 1, "warps");
  expect_model(32, 32, 0, 32, 0.5, "blocks");
  expect_model(32, 256, 57 * KIB, 3, 0.375, "shared_memory");
  expect_model(32, 256, SIZE_MAX, 0, 0, "shared_memory");
  FAILS(CUPR_ERR_UNSUPPORTED, "sm_121",
        cupr_model_occupancy(&(cupr_kernel_info){.architecture = 35}, 1, nullptr, &(cupr_occupancy){}));
}

static size_t scaled(unsigned block, void *for_a_thread) { return block * *(const size_t *)for_a_thread; }
static size_t scaled_by_64(int block) { return 64 * (size_t)block; }

TEST(the_best_block_is_the_drivers_with_a_constant_or_a_callback) {
  cupr_kernel *const measured = hungry("k_1_0_0");
  const cupr_occupancy_options ways[] = {{.shared_bytes = 40 * KIB, .block_limit = 300},
                                         {.shared_for = scaled, .data = &(size_t){64}},
                                         {.shared_bytes = 100, .no_caching_override = true}};
  for (const cupr_occupancy_options *way = ways; way < ways + COUNT_OF(ways); way++) {
    cupr_occupancy best;
    int grid, block;
    OK(cupr_kernel_best_block(measured, way, &best));
    OK(cupr_device_push(gpu));
    assert_false(RAW(cuOccupancyMaxPotentialBlockSizeWithFlags)(
        &grid, &block, cupr_kernel_handle(measured), way->shared_for ? scaled_by_64 : nullptr, way->shared_bytes,
        (int)way->block_limit, way->no_caching_override));
    OK(cupr_device_pop(gpu));
    assert_true(best.block == (unsigned)block && best.grid == (unsigned)grid && best.limited_by != CUPR_LIMIT_OTHER);
    assert_int_equal(best.shared_bytes, way->shared_for ? 64 * (size_t)block : way->shared_bytes);
  }
  assert_int_equal(occupancy_of(measured, 64, 40 * KIB).limited_by, CUPR_LIMIT_SHARED_MEMORY);
  REFUSED("its limit is",
          cupr_kernel_best_block(measured, &(cupr_occupancy_options){.shared_bytes = MIB}, &(cupr_occupancy){}));
  REFUSED("not both",
          cupr_kernel_best_block(measured, &(cupr_occupancy_options){1, scaled, .data = nullptr}, &(cupr_occupancy){}));
  REFUSED("one thread", cupr_kernel_occupancy(measured, 0, nullptr, &(cupr_occupancy){}));
}

TEST(the_available_shared_memory_is_the_most_that_keeps_the_blocks) {
  cupr_kernel *const measured = hungry("k_27_100_1");
  size_t bytes;
  for (unsigned blocks = 1; blocks <= 6; blocks++) {
    OK(cupr_kernel_available_shared(measured, 128, blocks, nullptr, &bytes));
    assert_true(occupancy_of(measured, 128, bytes).blocks_per_multiprocessor >= blocks);
    assert_true(occupancy_of(measured, 128, bytes + 1).blocks_per_multiprocessor < blocks);
  }
  REFUSED("do not fit", cupr_kernel_available_shared(measured, 1024, 3, nullptr, &bytes));
}

static void expect_best_block_launches(cupr_kernel *measured, unsigned most) {
  cupr_occupancy best;
  void *const data = device_block(stream, KIB);
  OK(cupr_kernel_best_block(measured, nullptr, &best));
  assert_in_range(best.block, 1, most);
  assert_false(occupancy_of(measured, 1024, 0).blocks_per_multiprocessor && most < 1024);
  OK(CUPR_LAUNCH(stream, measured, CUPR_GRID(1, best.block), data));
  OK(CUPR_LAUNCH(stream, measured, CUPR_THREADS(2000), data));
  OK(cupr_stream_sync(stream));
  cupr_free(stream, data);
}

TEST(a_heavy_or_bounded_kernels_best_block_launches_however_it_was_loaded) {
  cupr_image_info info;
  cupr_module *modules[3];
  OK(cupr_image_describe(hungry_image(), &info));
  OK(cupr_module_load(gpu, info.code, info.bytes, &modules[0]));
  OK(cupr_module_load(gpu, info.ptx, strlen(info.ptx), &modules[1]));
  OK(cupr_module_borrow(gpu, cupr_module_handle(modules[0]), &modules[2]));
  static const char *const symbols[] = {"_Z9k_150_0_0Pf", "_Z7boundedPf"};
  const unsigned most[] = {sim ? 1024 : 448, 128};
  for (size_t i = 0; i < 2 * (COUNT_OF(modules) + 1); i++) {
    cupr_kernel *found = hungry(symbols[i % 2]);
    OK(i < 2 ? cupr_kernel_borrow(gpu, cupr_kernel_handle(found), &found)
             : cupr_module_kernel(modules[i / 2 - 1], symbols[i % 2], &found));
    expect_best_block_launches(found, most[i % 2]);
  }
  for (size_t i = COUNT_OF(modules); i-- > 0;) cupr_module_destroy(modules[i]);
}

TEST(a_preference_for_the_cache_leaves_less_shared_memory) {
  cupr_kernel *const measured = hungry("k_36_0_0");
  const unsigned plain = occupancy_of(measured, 32, 9000).blocks_per_multiprocessor;
  int carveout;
  OK(cupr_kernel_prefer(measured, CUPR_PREFER_L1));
  OK(cupr_kernel_attribute(measured, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, &carveout));
  const cupr_occupancy squeezed = occupancy_of(measured, 32, 9000);
  assert_true(!carveout && squeezed.blocks_per_multiprocessor < plain &&
              squeezed.limited_by == CUPR_LIMIT_SHARED_MEMORY);
  OK(cupr_kernel_prefer(measured, CUPR_PREFER_NONE));
  assert_int_equal(occupancy_of(measured, 32, 9000).blocks_per_multiprocessor, plain);
  FAILS(CUPR_ERR_UNSUPPORTED, "attribute 999", cupr_kernel_attribute(measured, 999, &carveout));
  REFUSED("attribute 9 of k_36_0_0 to 101", cupr_kernel_set_attribute(measured, 9, 101));
}

RUN_TESTS(CASE(the_model_of_a_cubins_kernels_equals_the_driver),
          CASE(the_model_equals_the_toolkits_calculator_on_every_architecture), CASE(each_limit_is_named),
          CASE(the_best_block_is_the_drivers_with_a_constant_or_a_callback),
          CASE(the_available_shared_memory_is_the_most_that_keeps_the_blocks),
          CASE(a_heavy_or_bounded_kernels_best_block_launches_however_it_was_loaded),
          CASE(a_preference_for_the_cache_leaves_less_shared_memory))
