/* NVTX includes "cuda.h" for the types of handles. Ours are the same, and need no toolkit. */
#include "driver/abi.h"
