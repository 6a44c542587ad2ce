/* Turning a user's config and arguments into a launch that the GPU will take. */
#ifndef LAUNCH_LAUNCH_H
#define LAUNCH_LAUNCH_H

#include "stream/work.h"

#include <cuprum/launch.h>

/* Sets the grid, block and shared memory of a launch whose kernel is set. grid[0] is 0 if there is nothing to run. */
cupr_status launch_shape(const cupr_launch_config *config, launch_work *launch);

/* Checks the number of arguments, and sets the launch's count and packed_bytes. */
cupr_status launch_measure(const cupr_arg *args, size_t count, launch_work *launch);

/* Checks and converts the arguments into `packed`, which has room for packed_bytes, and lists what the launch uses in
 * `touched`, which has room for count + 1. */
cupr_status launch_pack(const cupr_arg *args, uint32_t *packed, resource **touched, work *item);

#endif
