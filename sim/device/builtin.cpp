// The library's own kernels. They are built with the simulator, so that no process spends half a second compiling them.
#include "runtime.hpp"

#define __global__
#include "../../src/transfer/kernels.cu"

#define REGISTER(name) static cupr_sim::kernel<decltype(&name), name> name##_entry(0, 0, 0)
REGISTER(cupr_fill_kernel);
REGISTER(cupr_pieces_kernel);
REGISTER(cupr_post_kernel);
REGISTER(cupr_value_kernel);
