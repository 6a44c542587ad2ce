/* Turning a user's config and arguments into a launch that the GPU will take. */
#ifndef LAUNCH_LAUNCH_H
#define LAUNCH_LAUNCH_H

#include "stream/work.h"

#include <cuprum/launch.h>

/* Checks a launch and gives it to the taker, unless it has no threads. */
cupr_status launch_build(const cupr_device *device, cupr_kernel *kernel, const cupr_launch_config *config,
                         const cupr_arg *args, size_t count, work_taker *take, void *taker);

/* Sets the grid, block and shared memory of a launch whose kernel is set. grid[0] is 0 if there is nothing to run. */
cupr_status launch_shape(const cupr_launch_config *config, launch_work *launch, launch_extras *extras);

static inline void spell_out(cupr_dim dim, unsigned sizes[3]) {
  sizes[0] = dim.x;
  sizes[1] = dim.y ? dim.y : 1;
  sizes[2] = dim.z ? dim.z : 1;
}

/* The size that the config or the kernel gives a cluster; else ones. */
cupr_status launch_cluster(const cupr_launch_config *config, const cupr_kernel *kernel, unsigned cluster[3]);
/* For a launch that has its shape. Points it at `extras` if it has any. */
cupr_status launch_add_extras(const cupr_launch_config *config, const unsigned cluster[3], launch_work *launch,
                              launch_extras *extras);
/* For a launch with extras that is to be captured, or made a node. */
cupr_status launch_check_graph(const launch_work *launch, bool captured);

enum { MAX_ARGUMENTS = 4096 };

cupr_status launch_check_count(const cupr_kernel *kernel, size_t count);

/* What a launch refers to while it is submitted: arrays with one more element than there are arguments. */
typedef struct launch_room {
  void **values;
  uint64_t *converted;
  parameter *parameters;
  const cupr_arg **candidates;
  resource **touched;
} launch_room;

#define LAUNCH_ROOM(room, count)                                                                                       \
  void *room##_values[(count) + 1];                                                                                    \
  uint64_t room##_converted[(count) + 1];                                                                              \
  parameter room##_parameters[(count) + 1];                                                                            \
  const cupr_arg *room##_candidates[(count) + 1];                                                                      \
  resource *room##_touched[(count) + 1];                                                                               \
  const launch_room room = {room##_values, room##_converted, room##_parameters, room##_candidates, room##_touched}

/* Checks the arguments of a launch whose kernel and count are set, and sets the rest, and what the work touches. */
cupr_status launch_bind(const cupr_arg *args, const launch_room *room, work *item);

#endif
