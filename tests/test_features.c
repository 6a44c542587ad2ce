/* What a program is told that it can use is what works. */
#include "scenarios/scenario.h"

static void on_this_driver(void) {
  scenarios_start();
  play_or_be_refused(" needs ");
  cupr_feature feature = 0;
  for (cupr_feature_info info; cupr_feature_name(feature); feature++) {
    OK(cupr_feature_describe(gpu, feature, &info));
    assert_int_equal(info.support == CUPR_SUPPORT_NATIVE, info.since <= cuda_version() && !info.gpu_lacks);
    assert_true(*info.what && (info.gpu || !info.gpu_lacks) &&
                (info.fallback || info.support != CUPR_SUPPORT_FALLBACK));
  }
  REFUSED("not a cupr_feature", cupr_feature_describe(gpu, feature, &(cupr_feature_info){}));
  assert_false(cupr_device_has(gpu, feature) || cupr_device_has(nullptr, CUPR_FEATURE_GRAPHS));
}

TEST(each_feature_works_or_says_what_it_needs) { in_new_process(on_this_driver, nullptr); }

TEST(a_driver_newer_than_the_library_works) {
  NEEDS_SIMULATED_CHILDREN();
  in_new_process(on_this_driver, ENVIRONMENT("CUPRUM_SIM_CUDA=13.2"));
}

static void on_a_lesser_gpu(void) {
  static const int lacking[] = {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                                CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
                                CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED,
                                CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                                CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR,
                                CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH};
  scenarios_start();
  for (size_t i = 0; i < COUNT_OF(lacking); i++) sim->set_attribute(lacking[i], 0);
  assert_false(cupr_device_has(gpu, CUPR_FEATURE_POOLS));
  assert_true(cupr_device_has(gpu, CUPR_FEATURE_VALUES));
  play_or_be_refused("which GPU 0 (sm_90) lacks");
}

TEST(a_symbol_is_not_a_capability) {
  NEEDS_SIMULATED_CHILDREN();
  in_new_process(on_a_lesser_gpu, ENVIRONMENT("CUPRUM_SIM_CUDA"));
}

static void hear_the_driver(void) {
  test_begin(nullptr);
  if (sim) sim->fail_calls("cuFuncSetAttribute", 1, 1, CUDA_ERROR_INVALID_VALUE);
  REFUSED("cannot set",
          cupr_kernel_set_attribute(kernel("add"), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 30));
  print_message("%s\n", cupr_error_message());
  assert_int_equal(strstr(cupr_error_message(), "The driver says: ") != nullptr, cuda_version() >= 12090);
  REFUSED("is NULL", cupr_kernel_prefer(nullptr, CUPR_PREFER_L1));
  assert_null(strstr(cupr_error_message(), "driver says"));
}

TEST(a_message_has_the_drivers_own_words_where_it_gives_them) { in_new_process(hear_the_driver, nullptr); }

#undef CASE
#define CASE(name) cmocka_unit_test(name)
RUN_TESTS(CASE(each_feature_works_or_says_what_it_needs), CASE(a_driver_newer_than_the_library_works),
          CASE(a_symbol_is_not_a_capability), CASE(a_message_has_the_drivers_own_words_where_it_gives_them))
