/* The kinds of memory, hints and advice, limits, and what any address is. */
#include "support.h"

#include <sys/mman.h>

static void *get(cupr_memory_options options, size_t bytes) {
  void *memory;
  OK(cupr_alloc(stream, bytes, &options, &memory));
  return memory;
}

static cupr_pointer_info info_of(const void *pointer) {
  cupr_pointer_info info;
  OK(cupr_pointer_describe(pointer, &info));
  return info;
}

static cupr_advice_info advice_on(const void *memory, size_t bytes) {
  cupr_advice_info info;
  OK(cupr_memory_advice(memory, bytes, &info));
  return info;
}

static void expect_block(char *base, size_t bytes, cupr_memory_kind kind, cupr_device *device, bool ours) {
  const size_t offsets[] = {0, bytes / 2, bytes - 1};
  CUcontext context, wanted;
  cupr_device *found;
  OK(cupr_device_context(device, &wanted));
  for (size_t i = 0; i < COUNT_OF(offsets); i++) {
    char *const at = base + offsets[i];
    const cupr_pointer_info info = info_of(at);
    assert_int_equal(info.kind, kind);
    assert_true(info.ours == ours && info.device == device && info.base == base && info.bytes == bytes);
    assert_ptr_equal(info.on_host, kind == CUPR_MEMORY_DEVICE ? nullptr : at);
    if (kind != CUPR_MEMORY_PAGEABLE) assert_ptr_equal(info.on_device, at);
    OK(cupr_device_of(at, &found));
    OK(cupr_context_of(at, &context));
    assert_true(found == device && context == wanted);
  }
}

TEST(every_kind_is_allocated_described_listed_and_reached_by_those_who_can) {
  int reaches;
  OK(cupr_device_attribute(gpu, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, &reaches));
  for (int i = 0; i < 10; i++) {
    const cupr_memory_kind kind = (cupr_memory_kind)(i / 2);
    const size_t bytes = i % 2 ? 3 * MIB + 1 : 1000;
    cupr_pointer_info listed[4];
    size_t before, after, found = 0;
    OK(cupr_memory_list(gpu, nullptr, 0, &before));
    char *const block = get((cupr_memory_options){.kind = kind}, bytes);
    expect_block(block, bytes, kind, gpu, true);
    OK(cupr_memory_list(gpu, listed, COUNT_OF(listed), &after));
    for (size_t j = 0; j < after; j++)
      found += listed[j].base == block && listed[j].bytes == bytes && listed[j].kind == kind;
    assert_true(after == before + 1 && found == 1 && statistics(kind).used_bytes >= bytes);
    const bool reached = kind != CUPR_MEMORY_PAGEABLE || reaches;
    FAILS(reached ? CUPR_OK : CUPR_ERR_ARGUMENT, reached ? nullptr : "can't reach",
          CUPR_LAUNCH(stream, kernel("store"), CUPR_THREADS(64), block, 1000, 5));
    if (reached) expect_bytes(stream, block, 5, 1000);
    if (reached && kind != CUPR_MEMORY_DEVICE) assert_int_equal(block[999], 5);
    cupr_free(stream, block);
    REFUSED("has been freed", cupr_pointer_describe(block, listed));
  }
}

TEST(plain_host_memory_is_a_kind_and_not_a_failure) {
  char on_stack = 0, *const on_heap = malloc(100);
  const void *const pointers[] = {&on_stack, on_heap + 50, nullptr};
  for (size_t i = 0; i < 3; i++) {
    cupr_device *device = gpu;
    const cupr_pointer_info info = info_of(pointers[i]);
    assert_true(info.kind == CUPR_MEMORY_PAGEABLE && !info.ours && !info.context && !info.on_device &&
                info.on_host == pointers[i]);
    OK(cupr_device_of(pointers[i], &device));
    assert_null(device);
  }
  free(on_heap);
}

/* On the last GPU, so that a device that is always 0 would show. */
TEST(another_librarys_memory_is_described_whichever_context_is_current) {
  int count;
  cupr_device *last;
  CUdeviceptr device, managed;
  void *pinned;
  OK(cupr_device_count(&count));
  OK(cupr_device_get(count - 1, &last));
  OK(cupr_device_push(last));
  assert_false(RAW(cuMemAlloc_v2)(&device, 4 * MIB) ||
               RAW(cuMemAllocManaged)(&managed, 4 * MIB, CU_MEM_ATTACH_GLOBAL) ||
               RAW(cuMemHostAlloc)(&pinned, 4 * MIB, 0));
  OK(cupr_device_pop(last));
  for (int current = 0; current < 2; current++) {
    if (current) OK(cupr_device_push(gpu));
    expect_block((char *)device, 4 * MIB, CUPR_MEMORY_DEVICE, last, false);
    expect_block((char *)managed, 4 * MIB, CUPR_MEMORY_MANAGED, last, false);
    expect_block(pinned, 4 * MIB, CUPR_MEMORY_PINNED, last, false);
  }
  assert_false(RAW(cuMemFree_v2)(device) || RAW(cuMemFree_v2)(managed) || RAW(cuMemFreeHost)(pinned));
  OK(cupr_device_pop(gpu));
}

TEST(mapped_memory_has_its_devices_context_and_is_copied_across_a_seam) {
  NEEDS_CUDA(10020);
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
  CUdeviceptr base;
  OK(cupr_device_push(gpu));
  assert_false(RAW(cuMemAddressReserve)(&base, 4 * MIB, 0, 0, 0));
  for (size_t at = 0; at < 4 * MIB; at += 2 * MIB) {
    CUmemGenericAllocationHandle piece;
    assert_false(RAW(cuMemCreate)(&piece, 2 * MIB, &properties, 0) || RAW(cuMemMap)(base + at, 2 * MIB, 0, piece, 0) ||
                 RAW(cuMemRelease)(piece));
  }
  assert_false(RAW(cuMemSetAccess)(base, 4 * MIB,
                                   &(CUmemAccessDesc){properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
  expect_block((char *)base, 4 * MIB, CUPR_MEMORY_DEVICE, gpu, false);
  unsigned char *const source = random_bytes(2 * MIB, 1);
  OK(cupr_copy(stream, (char *)base + MIB, source, 2 * MIB));
  expect_contents(stream, (char *)base + MIB, source, 2 * MIB);
  free(source);
  assert_false(RAW(cuMemUnmap)(base, 4 * MIB) || RAW(cuMemAddressFree)(base, 4 * MIB));
  OK(cupr_device_pop(gpu));
}

TEST(a_driver_pools_memory_has_its_devices_context) {
  NEEDS_CUDA(11020);
  NEEDS_GPU();
  CUdeviceptr pooled;
  OK(cupr_device_push(gpu));
  assert_false(((CUresult (*)(CUdeviceptr *, size_t, CUstream))raw_function("cuMemAllocAsync"))(
      &pooled, MIB, cupr_stream_handle(stream)));
  OK(cupr_stream_sync(stream));
  expect_block((char *)pooled, MIB, CUPR_MEMORY_DEVICE, gpu, false);
  assert_false(RAW(cuMemFree_v2)(pooled));
  OK(cupr_device_pop(gpu));
}

TEST(the_users_memory_is_registered_and_unregistered_after_its_work) {
  unsigned char *const own = mmap(nullptr, 2 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                       *const block = device_block(stream, 2 * MIB);
  OK(cupr_memory_register(gpu, own, MIB));
  expect_block((char *)own, MIB, CUPR_MEMORY_REGISTERED, gpu, false);
  REFUSED("registered memory already", cupr_memory_register(gpu, own + 5, 1));
  REFUSED("device memory already", cupr_memory_register(gpu, block, 1));
  REFUSED("not an address", cupr_memory_unregister(own + 5));
  OK(cupr_copy(stream, block, memset(own, 3, 2 * MIB), 2 * MIB)); /* it runs on past the registered half */
  expect_bytes(stream, block, 3, 2 * MIB);
  stall(stream);
  OK(CUPR_LAUNCH(stream, kernel("store"), CUPR_THREADS(64), own, 100, 9));
  OK(cupr_memory_unregister(own));
  assert_true(own[99] == 9 && info_of(own).kind == CUPR_MEMORY_PAGEABLE);
  munmap(own, 2 * MIB);
  cupr_free(stream, block);
}

TEST(write_combined_memory_uploads) {
  void *const source = get((cupr_memory_options){.kind = CUPR_MEMORY_PINNED, .write_combined = true}, MIB);
  void *const block = device_block(stream, MIB), *memory;
  memset(source, 6, MIB);
  OK(cupr_copy(stream, block, source, MIB));
  cupr_free(stream, source);
  expect_bytes(stream, block, 6, MIB);
  cupr_free(stream, block);
  REFUSED("only pinned", cupr_alloc(stream, 1, &(cupr_memory_options){.write_combined = true}, &memory));
}

TEST(each_hint_has_its_effects_and_spares_the_blocks_neighbours) {
  void *blocks[4], *memory;
  for (int hint = 0; hint < 4; hint++)
    blocks[hint] = get((cupr_memory_options){.kind = CUPR_MEMORY_MANAGED, .hint = (cupr_memory_hint)hint}, 100);
  for (int hint = 0; hint < 4; hint++) {
    const cupr_advice_info advice = advice_on(blocks[hint], 100);
    const bool placed = hint == CUPR_HINT_HOST || hint == CUPR_HINT_DEVICE;
    assert_int_equal(advice.read_mostly, hint == CUPR_HINT_READ_MOSTLY);
    assert_int_equal(advice.preferred, !placed ? CUPR_NOWHERE : hint == CUPR_HINT_HOST ? CUPR_HOST : 0);
    assert_int_equal(advice.last_prefetch, !hint ? CUPR_NOWHERE : hint == CUPR_HINT_HOST ? CUPR_HOST : 0);
    assert_true(advice.accessed_by_host == placed && advice.accessed_by_gpus == placed);
    assert_true((int)info_of(blocks[hint]).hint == hint && !info_of(blocks[hint]).hint_skipped);
    cupr_free(stream, blocks[hint]);
  }
  REFUSED(
      "registered memory takes no hint",
      cupr_alloc(stream, 1, &(cupr_memory_options){.kind = CUPR_MEMORY_REGISTERED, .hint = CUPR_HINT_HOST}, &memory));
  memory = get((cupr_memory_options){.kind = CUPR_MEMORY_PAGEABLE, .hint = CUPR_HINT_DEVICE}, 100);
  assert_int_equal(info_of(memory).hint_skipped, !info_of(memory).on_device);
  cupr_free(stream, memory);
}

TEST(advice_and_prefetches_are_read_back) {
  int count;
  bool taken;
  void *block, *const fixed = device_block(stream, 1);
  OK(cupr_device_count(&count));
  OK(cupr_alloc_dedicated(gpu, MIB, &(cupr_memory_options){.kind = CUPR_MEMORY_MANAGED}, &block));
  for (int place = CUPR_HOST; place < count; place++) {
    OK(cupr_memory_advise(block, MIB, CUPR_ADVICE_PREFER, place, &taken));
    OK(cupr_memory_prefetch(stream, block, MIB, place, nullptr));
    OK(cupr_stream_sync(stream));
    assert_true(taken && advice_on(block, MIB).preferred == place && advice_on(block, MIB).last_prefetch == place);
  }
  const int last = count > 1;
  OK(cupr_memory_advise(block, MIB, CUPR_ADVICE_NO_PREFERENCE, CUPR_NOWHERE, nullptr));
  OK(cupr_memory_advise(block, MIB, CUPR_ADVICE_ACCESSED_BY, last, nullptr));
  assert_true(advice_on(block, MIB).preferred == CUPR_NOWHERE && advice_on(block, MIB).accessed_by_gpus == 1U << last);
  REFUSED("takes no advice", cupr_memory_advise(fixed, 1, CUPR_ADVICE_READ_MOSTLY, 0, nullptr));
  REFUSED("past the end", cupr_memory_prefetch(stream, block, MIB + 1, 0, nullptr));
  cupr_free(stream, block);
  cupr_free(stream, fixed);
}

TEST(without_concurrent_managed_access_hints_are_skipped_and_say_so) {
  NEEDS_SIMULATOR();
  bool advised = true, moved = true;
  sim->set_attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0);
  char *const block = get((cupr_memory_options){.kind = CUPR_MEMORY_MANAGED, .hint = CUPR_HINT_DEVICE}, MIB);
  OK(cupr_memory_advise(block, MIB, CUPR_ADVICE_PREFER, 0, &advised));
  OK(cupr_memory_prefetch(stream, block, MIB, 0, &moved));
  assert_true(info_of(block).hint_skipped && !advised && !moved);
  FAILS(CUPR_ERR_NO_DEVICE, "no GPU 99", cupr_memory_prefetch(stream, block, MIB, 99, nullptr));
  sim->set_attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, -1);

  /* There, the CPU may not touch the pages while a kernel is pending. */
  unsigned char *const source = random_bytes(MIB, 1);
  sim->hold(cupr_stream_handle(stream), true);
  OK(CUPR_LAUNCH(stream, kernel("nothing"), CUPR_GRID(1, 1)));
  assert_false(mprotect(block, MIB, PROT_NONE));
  OK(cupr_copy(stream, block, source, MIB));
  assert_false(mprotect(block, MIB, PROT_READ | PROT_WRITE));
  sim->hold(cupr_stream_handle(stream), false);
  expect_contents(stream, block, source, MIB);
  free(source);
  cupr_free(stream, block);
}

TEST(a_limit_bounds_what_is_held_and_cached_memory_makes_way) {
  void *memory;
  cupr_stream *const other = new_stream();
  cupr_free(stream, device_block(stream, 100 * MIB));
  OK(cupr_memory_set_limit(gpu, CUPR_MEMORY_DEVICE, 20 * MIB));
  for (size_t round = 0; round < 6; round++) {
    cupr_stream *const on = round % 2 ? other : stream;
    if (round % 3 == 2)
      OK(cupr_alloc_dedicated(gpu, 15 * MIB, nullptr, &memory));
    else
      memory = device_block(on, (11 + round) * MIB);
    fill_bytes(on, memory, 1, MIB);
    FAILS(CUPR_ERR_OUT_OF_MEMORY, "cupr_memory_set_limit", cupr_alloc(on, 10 * MIB, nullptr, &(void *){}));
    assert_true(statistics(CUPR_MEMORY_DEVICE).held_bytes <= 20 * MIB);
    cupr_free(on, memory);
  }
  OK(cupr_memory_set_limit(gpu, CUPR_MEMORY_DEVICE, 0));
  cupr_free(stream, device_block(stream, 100 * MIB));
}

RUN_TESTS(CASE(every_kind_is_allocated_described_listed_and_reached_by_those_who_can),
          CASE(plain_host_memory_is_a_kind_and_not_a_failure),
          CASE(another_librarys_memory_is_described_whichever_context_is_current),
          CASE(mapped_memory_has_its_devices_context_and_is_copied_across_a_seam),
          CASE(a_driver_pools_memory_has_its_devices_context),
          CASE(the_users_memory_is_registered_and_unregistered_after_its_work), CASE(write_combined_memory_uploads),
          CASE(each_hint_has_its_effects_and_spares_the_blocks_neighbours), CASE(advice_and_prefetches_are_read_back),
          CASE(without_concurrent_managed_access_hints_are_skipped_and_say_so),
          CASE(a_limit_bounds_what_is_held_and_cached_memory_makes_way))
