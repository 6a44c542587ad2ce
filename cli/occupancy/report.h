/* One kernel's occupancy, as text with a chart, or as JSON. */
#ifndef CLI_OCCUPANCY_REPORT_H
#define CLI_OCCUPANCY_REPORT_H

#include "occupancy/kernels.h"

enum { WARP = 32, BLOCK_SIZES = 32 };

typedef struct analysis {
  kernel_needs kernel; /* with no name if it is bare numbers */
  cupr_occupancy best; /* its block is 0 if none can be launched */
  cupr_occupancy chosen;
  bool has_choice; /* the user gave a block size; otherwise `chosen` is the best */
  cupr_occupancy by_block[BLOCK_SIZES];
} analysis;

/* `block` may be 0. */
analysis analyse(const kernel_needs *kernel, unsigned block, size_t shared_bytes);
void print_analysis(const analysis *found);
json_t *analysis_json(const analysis *found);

#endif
