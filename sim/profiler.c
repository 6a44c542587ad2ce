/* No profiler is ever attached, so these only need a context, as the driver's do. */
#include "sim.h"

CUresult cuProfilerStart(void) {
  ENTER(cuProfilerStart, NEEDS_CONTEXT);
  return CUDA_SUCCESS;
}

CUresult cuProfilerStop(void) {
  ENTER(cuProfilerStop, NEEDS_CONTEXT);
  return CUDA_SUCCESS;
}
