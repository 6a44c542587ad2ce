/* Kernels that nvcc built into the program, beside NVIDIA's runtime. */
#include "support.h"

struct CUfunc_st *linked_scale(void);
int linked_blocks(int block);

TEST(a_linked_kernel_is_checked_sized_and_launched) {
#ifdef HAVE_NVCC
  NEEDS_GPU();
  float values[] = {1, 2, 3}, *const on_gpu = device_block(stream, sizeof values);
  cupr_kernel *scale;
  cupr_occupancy best;
  OK(cupr_kernel_borrow(gpu, linked_scale(), &scale));
  OK(cupr_kernel_best_block(scale, nullptr, &best));
  assert_true(best.block == 256 && (int)best.blocks_per_multiprocessor == linked_blocks(256));
  OK(cupr_copy(stream, on_gpu, values, sizeof values));
  cupr_kernel_info info;
  OK(cupr_kernel_describe(scale, &info));
  assert_int_equal(info.checked, cuda_version() >= 12030);
  if (info.checked) REFUSED("takes a float", CUPR_LAUNCH(stream, scale, CUPR_THREADS(3), on_gpu, 3, 2));
  if (info.checked) REFUSED("3 arguments", CUPR_LAUNCH(stream, scale, CUPR_THREADS(3), on_gpu, 3));
  REFUSED("256", CUPR_LAUNCH(stream, scale, CUPR_GRID(1, 512), on_gpu, 3, 2.0F));
  OK(CUPR_LAUNCH(stream, scale, CUPR_THREADS(3), on_gpu, 3, 2.0F));
  if (info.checked) OK(CUPR_LAUNCH(stream, scale, CUPR_THREADS(3), on_gpu, (size_t)3, 1.0F));
  expect_contents(stream, on_gpu, (float[]){2, 4, 6}, sizeof values);
  OK(cupr_free(stream, on_gpu));
#else
  SKIP_UNLESS(false, "needs nvcc at build time");
#endif
}

RUN_TESTS(CASE(a_linked_kernel_is_checked_sized_and_launched))
