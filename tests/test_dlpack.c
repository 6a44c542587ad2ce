/* DLPack, from the other library's side, by its own header. */
#include "support.h"

#ifdef HAVE_DLPACK
#include <dlpack/dlpack.h>

static DLManagedTensor *lend(cupr_stream *consumer, void *data, int64_t count) {
  DLManagedTensor *managed;
  OK(cupr_dlpack_export(consumer, &(cupr_tensor){data, CUPR_TYPE_UINT, 8, .rank = 1, .shape = &count}, &managed));
  return managed;
}

TEST(an_export_describes_the_tensor_and_each_kind_of_memory) {
  static const DLDeviceType types[] = {kDLCUDA, kDLCUDAManaged, kDLCUDAHost, kDLCUDAHost, kDLCPU};
  for (cupr_memory_kind kind = 0; kind <= CUPR_MEMORY_PAGEABLE; kind++) {
    float *block;
    DLManagedTensor *managed;
    OK(cupr_alloc(stream, 25 * sizeof *block, &(cupr_memory_options){.kind = kind}, (void **)&block));
    OK(cupr_dlpack_export(
        nullptr, &(cupr_tensor){block + 1, CUPR_TYPE_FLOAT, 32, .rank = 3, .shape = (int64_t[]){2, 3, 4}}, &managed));
    const DLTensor *const got = &managed->dl_tensor;
    assert_true(got->data == block + 1 && !got->byte_offset && got->device.device_type == types[kind] &&
                !got->device.device_id);
    assert_true(got->ndim == 3 && got->dtype.code == kDLFloat && got->dtype.bits == 32 && got->dtype.lanes == 1);
    assert_memory_equal(got->shape, ((int64_t[]){2, 3, 4}), 3 * sizeof(int64_t));
    assert_memory_equal(got->strides, ((int64_t[]){12, 4, 1}), 3 * sizeof(int64_t));
    managed->deleter(managed);
    cupr_free(stream, block);
  }
}

TEST(the_consumer_sees_the_producers_work) {
  cupr_stream *const consumer = new_stream();
  unsigned char *const block = device_block(stream, MIB);
  for (unsigned char pass = 1; pass <= 2; pass++) {
    stall(stream);
    fill_bytes(stream, block, pass, MIB);
    DLManagedTensor *const managed = lend(pass == 1 ? consumer : nullptr, block, MIB);
    expect_bytes(consumer, managed->dl_tensor.data, pass, MIB);
    managed->deleter(managed);
    OK(cupr_device_sync(gpu));
  }
  cupr_free(stream, block);
}

TEST(a_lent_block_outlives_its_free_its_deleter_and_the_consumers_queued_work) {
  cupr_stream *const consumer = new_stream();
  unsigned char *const block = device_block(stream, MIB), *const out = pinned_block(stream, MIB);
  fill_bytes(stream, block, 1, MIB);
  DLManagedTensor *const managed = lend(consumer, block, MIB);
  cupr_free(stream, block);
  stall(consumer);
  OK(cupr_device_push(gpu));
  assert_false(RAW(cuMemcpyAsync)((uintptr_t)out, (uintptr_t)block, MIB, cupr_stream_handle(consumer)));
  OK(cupr_device_pop(gpu));
  managed->deleter(managed);
  OK(cupr_memory_trim(gpu));
  unsigned char *const next = device_block(stream, MIB);
  fill_bytes(stream, next, 2, MIB);
  OK(cupr_stream_sync(stream));
  expect_bytes(consumer, out, 1, MIB);
  cupr_free(stream, next);
  cupr_free(stream, out);
}

TEST(a_second_view_waits_for_no_other_stream) {
  char *const block = device_block(stream, 2);
  DLManagedTensor *const first = lend(nullptr, block, 1);
  gate *const closed = gate_close(new_stream());
  DLManagedTensor *const second = lend(nullptr, block + 1, 1);
  gate_open(closed);
  first->deleter(first);
  second->deleter(second);
  cupr_free(stream, block);
}

static void count_deletion(DLManagedTensor *managed) { ++*(int *)managed->manager_ctx; }

TEST(an_import_is_described_and_given_back_after_its_work) {
  int deletions = 0;
  char *const block = device_block(stream, 64);
  DLManagedTensor managed = {
      {block, {kDLCUDA, 0}, 1, {kDLInt, 16, 2}, (int64_t[]){4}, (int64_t[]){-1}, 12}, &deletions, count_deletion};
  cupr_tensor tensor;
  OK(cupr_dlpack_import(&managed, &tensor));
  assert_true(tensor.data == block + 12 && tensor.type == CUPR_TYPE_INT && tensor.bits == 16 && tensor.lanes == 2);
  assert_true(tensor.rank == 1 && tensor.shape[0] == 4 && tensor.strides[0] == -1);
  gate *const closed = gate_close(stream);
  OK(cupr_dlpack_release(stream, &managed));
  cupr_event_destroy(new_event(false)); /* a call that collects */
  assert_int_equal(deletions, 0);
  gate_open(closed);
  OK(cupr_stream_sync(stream));
  assert_int_equal(deletions, 1);
  cupr_free(stream, block);
}

TEST(mistaken_tensors_are_refused_and_empty_ones_pass) {
  char *const block = device_block(stream, 64), host[8];
  DLManagedTensor *managed,
      given = {{host, {kDLCUDA, 0}, 1, {kDLInt, 8, 1}, (int64_t[]){8}, nullptr, 0}, nullptr, nullptr};
  cupr_tensor tensor = {block, CUPR_TYPE_FLOAT, 32, .rank = 2, .shape = (int64_t[]){4, 5}};
  REFUSED("past the end", cupr_dlpack_export(stream, &tensor, &managed));
  tensor.strides = (int64_t[]){INT64_MAX / 2, 1};
  REFUSED("overflows", cupr_dlpack_export(stream, &tensor, &managed));
  tensor.strides = (int64_t[]){-1, 1};
  REFUSED("tensor", cupr_dlpack_export(stream, &tensor, &managed));
  tensor.shape = (int64_t[]){-4, 5};
  REFUSED("negative", cupr_dlpack_export(stream, &tensor, &managed));
  REFUSED("live block", cupr_dlpack_export(stream, &(cupr_tensor){host, .bits = 8}, &managed));
  REFUSED("does not know", cupr_dlpack_import(&given, &tensor));
  given.dl_tensor.data = block + 60;
  REFUSED("past the end", cupr_dlpack_import(&given, &tensor));
  given.dl_tensor.data = block;
  given.dl_tensor.device.device_type = kDLCPU;
  REFUSED("device memory", cupr_dlpack_import(&given, &tensor));
  given.dl_tensor.device.device_type = kDLVulkan;
  FAILS(CUPR_ERR_UNSUPPORTED, "type 7", cupr_dlpack_import(&given, &tensor));
  managed = lend(stream, nullptr, 0);
  OK(cupr_dlpack_import(managed, &tensor));
  OK(cupr_dlpack_release(stream, managed));
  cupr_free(stream, block);
}

RUN_TESTS(CASE(an_export_describes_the_tensor_and_each_kind_of_memory), CASE(the_consumer_sees_the_producers_work),
          CASE(a_second_view_waits_for_no_other_stream),
          CASE(a_lent_block_outlives_its_free_its_deleter_and_the_consumers_queued_work),
          CASE(an_import_is_described_and_given_back_after_its_work),
          CASE(mistaken_tensors_are_refused_and_empty_ones_pass))

#else

TEST(tensors_are_exchanged) {
  FAILS(CUPR_ERR_UNSUPPORTED, "libdlpack-dev", cupr_dlpack_import(nullptr, &(cupr_tensor){}));
  SKIP_UNLESS(false, "needs a build with dlpack/dlpack.h");
}

RUN_TESTS(CASE(tensors_are_exchanged))

#endif
