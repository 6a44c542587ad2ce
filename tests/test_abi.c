/* Every constant and layout that we declare is NVIDIA's. The prototypes are checked as abi/facts.c compiles. */
#include "abi/facts.h"
#include "support.h"

TEST(our_declarations_match_cuda_h) {
#ifdef HAVE_CUDA_H
  for (const fact *ours = our_facts(), *theirs = nvidias_facts(); ours->text; ours++, theirs++)
    if (ours->value != theirs->value)
      fail_msg("%s is %lld here, and %lld in cuda.h", ours->text, ours->value, theirs->value);
#else
  SKIP_UNLESS(false, "needs cuda.h and nvrtc.h when the tests are built");
#endif
}

RUN_TESTS(cmocka_unit_test(our_declarations_match_cuda_h))
