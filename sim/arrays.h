/* CUDA arrays, whose elements are packed in host memory. */
#ifndef SIM_ARRAYS_H
#define SIM_ARRAYS_H

#include "sim.h"

/* Never freed, so that queued work can see that it is gone. */
struct CUarray_st {
  CUcontext context;
  CUDA_ARRAY3D_DESCRIPTOR shape;
  size_t element_bytes, row_bytes, rows, slices;
  char *data; /* NULL once it is destroyed */
};

#endif
