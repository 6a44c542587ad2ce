/* Devices, contexts and errors. */
#include "support.h"

#include <ctype.h>
#include <pthread.h>

static CUcontext current(void) {
  CUcontext context;
  assert_int_equal(RAW(cuCtxGetCurrent)(&context), 0);
  return context;
}

TEST(a_device_is_one_object_that_describes_itself) {
  int count, warp;
  cupr_device *again;
  cupr_device_info info;
  size_t free_bytes;
  OK(cupr_device_count(&count));
  OK(cupr_device_get(0, &again));
  assert_ptr_equal(again, gpu);
  assert_int_equal(cupr_device_ordinal(gpu), 0);
  FAILS(CUPR_ERR_NO_DEVICE, "there is no GPU", cupr_device_get(count, &again));
  assert_null(again);
  FAILS(CUPR_ERR_NO_DEVICE, "-1", cupr_device_get(-1, &again));
  OK(cupr_device_describe(gpu, &info));
  assert_int_equal(strstr(info.name, "simulated") != nullptr, sim != nullptr);
  assert_true(info.major >= 5 && info.multiprocessors > 0);
  OK(cupr_device_free_bytes(gpu, &free_bytes));
  assert_in_range(free_bytes, 1, info.total_bytes);
  OK(cupr_device_attribute(gpu, CU_DEVICE_ATTRIBUTE_WARP_SIZE, &warp));
  assert_int_equal(warp, 32);
  FAILS(CUPR_ERR_UNSUPPORTED, "does not know", cupr_device_attribute(gpu, 9999, &warp));
  assert_int_equal(cupr_error_driver_code(), CUDA_ERROR_INVALID_VALUE);
}

static void expect_found(const char *text, const cupr_device *wanted) {
  cupr_device *found;
  OK(cupr_device_find(text, &found));
  assert_ptr_equal(found, wanted);
}

TEST(a_device_is_found_by_its_pci_address_however_it_is_typed) {
  int count;
  cupr_device *last, *found;
  cupr_device_info info;
  char text[64];
  OK(cupr_device_count(&count));
  OK(cupr_device_get(count - 1, &last));
  OK(cupr_device_describe(last, &info));
  expect_found(info.pci_address, last);
  snprintf(text, sizeof text, " 0000%s\r\n", info.pci_address); /* a line of nvidia-smi's */
  for (char *at = text; *at; at++) *at = (char)toupper(*at);
  expect_found(text, last);
  if (strncmp(info.pci_address, "0000:", 5) == 0) expect_found(info.pci_address + 5, last);
  FAILS(CUPR_ERR_NOT_FOUND, "GPU 0 is", cupr_device_find("00ff:fe:1f.7", &found));
  static const char *const nonsense[] = {"", "0", "gpu", "3b:", "0:3b:00.0.0", "0:3b:00.8", "0:100:00.0", "GPU-12"};
  for (size_t i = 0; i < COUNT_OF(nonsense); i++)
    REFUSED("neither a PCI address", cupr_device_find(nonsense[i], &found));
}

TEST(a_device_is_found_by_its_uuid) {
  cupr_device *found;
  cupr_device_info info;
  OK(cupr_device_describe(gpu, &info));
  FAILS(cuda_version() < 9020 ? CUPR_ERR_UNSUPPORTED : CUPR_ERR_NOT_FOUND, cuda_version() < 9020 ? "9.2" : "GPU-",
        cupr_device_find("GPU-00000000-0000-0000-0000-000000000000", &found));
  NEEDS_CUDA(9020);
  assert_int_equal(strlen(info.uuid), 40);
  expect_found(info.uuid, gpu);
  for (char *at = info.uuid; *at; at++) *at = (char)toupper(*at);
  expect_found(info.uuid + 4, gpu);
}

TEST(push_and_pop_pair_up) {
  CUcontext context;
  OK(cupr_device_context(gpu, &context));
  assert_null(current());
  REFUSED("not current", cupr_device_pop(gpu));
  OK(cupr_device_push(gpu));
  OK(cupr_stream_sync(stream));
  assert_ptr_equal(current(), context);
  OK(cupr_device_pop(gpu));
  assert_null(current());
}

TEST(calls_use_their_own_context_and_keep_the_callers) {
  cupr_device *const other = second_gpu();
  OK(cupr_device_push(other));
  CUcontext before = current();
  void *const block = device_block(stream, 4 * MIB);
  fill_bytes(stream, block, 7, 4 * MIB);
  expect_bytes(stream, block, 7, 4 * MIB);
  OK(cupr_release(block));
  assert_ptr_equal(current(), before);
  OK(cupr_device_pop(other));
}

static void *launch_first(void *block) {
  const cupr_status status = CUPR_LAUNCH(stream, kernel("store"), CUPR_THREADS(64), block, 64, 9);
  return status || current() || *cupr_error_message() ? block : nullptr;
}

TEST(any_call_works_as_a_threads_first_and_errors_stay_with_their_thread) {
  void *const block = device_block(stream, 64), *failed;
  REFUSED("`count` is NULL", cupr_device_count(nullptr));
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, nullptr, launch_first, block), 0);
  pthread_join(thread, &failed);
  assert_null(failed);
  expect_bytes(stream, block, 9, 64);
  cupr_free(stream, block);
}

static cupr_status try_twice(int *calls) {
  CUPR_TRY((++*calls, cupr_device_sync(nullptr)));
  return cupr_device_count(calls);
}

TEST(statuses_have_names_and_try_returns_the_first_failure) {
  int calls = 0;
  REFUSED("cupr_device_sync", try_twice(&calls));
  assert_int_equal(calls, 1);
  assert_int_equal(cupr_error_driver_code(), 0);
  assert_string_equal(cupr_status_name(CUPR_ERR_DEVICE_LOST), "CUPR_ERR_DEVICE_LOST");
  assert_non_null(strstr(cupr_status_name((cupr_status)99), "unknown"));
  assert_true(isdigit(cupr_version()[0]));
}

TEST(reserved_fields_must_be_zero) {
  cupr_stream *made;
  void *memory;
  REFUSED("reserved", cupr_stream_create(gpu, &(cupr_stream_options){.reserved[3] = 1}, &made));
  REFUSED("reserved", cupr_alloc(stream, 1, &(cupr_memory_options){.reserved[0] = 1}, &memory));
  REFUSED("reserved", CUPR_LAUNCH(stream, kernel("nothing"), CUPR_CONFIG(.threads = 1, .reserved[1] = 1)));
}

TEST(any_driver_function_is_found_by_name) {
  cupr_function function;
  cupr_driver_info info;
  int version;
  OK(cupr_driver_describe(&info));
  assert_int_equal(RAW(cuDriverGetVersion)(&version), 0);
  assert_int_equal(version, info.own_version);
  assert_non_null(strstr(info.path, sim ? "libcuprum-sim" : "libcuda"));
  FAILS(CUPR_ERR_NOT_FOUND, "cuNoSuchThing", cupr_driver_symbol("cuNoSuchThing", &function));
  REFUSED("has started", cupr_configure(nullptr));
}

RUN_TESTS(CASE(a_device_is_one_object_that_describes_itself),
          CASE(a_device_is_found_by_its_pci_address_however_it_is_typed), CASE(a_device_is_found_by_its_uuid),
          CASE(push_and_pop_pair_up), CASE(calls_use_their_own_context_and_keep_the_callers),
          CASE(any_call_works_as_a_threads_first_and_errors_stay_with_their_thread),
          CASE(statuses_have_names_and_try_returns_the_first_failure), CASE(reserved_fields_must_be_zero),
          CASE(any_driver_function_is_found_by_name))
