/* What processes share is a file in memory, which the other process opens through /proc. */
#ifndef SIM_SHARING_H
#define SIM_SHARING_H

#include "sim.h"

/* Descriptors are never 0. */
CUresult shared_file_create(size_t bytes, int *file);
CUipcMemHandle shared_file_handle(int file);
CUresult shared_file_open(CUipcMemHandle handle, int *file);

#endif
