/* Clusters, cooperation, priority and early starts: what a launch may ask for beyond its shape. */
#include "launch/launch.h"

#include <cuprum/occupancy.h>

/* Every GPU that has clusters takes this many blocks in one. */
enum { PORTABLE_CLUSTER = 8 };

static unsigned threads_in(const launch_work *launch) { return launch->block[0] * launch->block[1] * launch->block[2]; }

cupr_status launch_cluster(const cupr_launch_config *config, const cupr_kernel *kernel, unsigned cluster[3]) {
  const cupr_dim given = config->cluster, own = kernel->info.cluster;
  const bool named = given.x || given.y || given.z;
  spell_out(named ? given : own, cluster);
  if (!cluster[0]) cluster[0] = 1;
  if (named) CUPR_TRY(device_check_feature(kernel->module->device, CUPR_FEATURE_CLUSTERS));
  if (named && kernel->cluster_blocks && (cluster[0] != own.x || cluster[1] != own.y || cluster[2] != own.z))
    return REFUSE("cannot launch %s in clusters of %u x %u x %u: it was compiled for %u x %u x %u", kernel->name,
                  cluster[0], cluster[1], cluster[2], own.x, own.y, own.z);
  if (!named && kernel->needs_cluster && !kernel->cluster_blocks)
    return REFUSE("cannot launch %s: it needs a cluster's size in the config", kernel->name);
  return CUPR_OK;
}

static cupr_status check_cluster(const launch_work *launch, const unsigned cluster[3]) {
  cupr_kernel *const kernel = launch->kernel;
  for (size_t axis = 0; axis < 3; axis++)
    if (launch->grid[axis] % cluster[axis])
      return REFUSE("cannot launch %s with grid.%c = %u: that is not a whole number of clusters of %u", kernel->name,
                    "xyz"[axis], launch->grid[axis], cluster[axis]);
  const double blocks = (double)cluster[0] * cluster[1] * cluster[2];
  unsigned largest = PORTABLE_CLUSTER;
  if (blocks > largest)
    CUPR_TRY(CHECK(IN_CONTEXT(kernel->module->device,
                              kernel_largest_cluster(kernel, threads_in(launch), launch->shared_bytes, &largest)),
                   "cannot launch %s", kernel->name));
  return blocks <= largest
             ? CUPR_OK
             : REFUSE("cannot launch %s with %.0f blocks in a cluster: its limit is %u", kernel->name, blocks, largest);
}

static cupr_status check_cooperative(const launch_work *launch) {
  cupr_kernel *const kernel = launch->kernel;
  CUPR_TRY(device_check_feature(kernel->module->device, CUPR_FEATURE_COOPERATIVE));
  cupr_occupancy room;
  CUPR_TRY(cupr_kernel_occupancy(kernel, threads_in(launch),
                                 &(cupr_occupancy_options){.shared_bytes = launch->shared_bytes}, &room));
  const double blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
  return blocks <= room.grid ? CUPR_OK
                             : REFUSE("cannot launch %s cooperatively with %.0f blocks: only %u can run at once. Let "
                                      "the kernel stride, and set max_blocks to that",
                                      kernel->name, blocks, room.grid);
}

cupr_status launch_add_extras(const cupr_launch_config *config, const unsigned cluster[3], launch_work *launch,
                              launch_extras *extras) {
  const cupr_kernel *const kernel = launch->kernel;
  cupr_device *const device = kernel->module->device;
  *extras =
      (launch_extras){.cooperative = config->cooperative, .early = config->early, .has_priority = config->priority};
  if (config->cluster.x || config->cluster.y || config->cluster.z)
    for (size_t axis = 0; axis < 3; axis++) extras->cluster[axis] = cluster[axis];
  if (config->priority || config->early) NEED_FEATURE(CUPR_FEATURE_LAUNCH_ATTRIBUTES);
  if (config->early && device_architecture(device) < 90)
    return FAIL(CUPR_ERR_UNSUPPORTED, "cannot launch %s early: that needs sm_90, and GPU %d is sm_%d", kernel->name,
                device->ordinal, device_architecture(device));
  if (config->priority)
    CUPR_TRY(CHECK(IN_CONTEXT(device, driver_priority(&(int){config->priority}, &extras->priority)), "cannot launch %s",
                   kernel->name));
  if (launch->grid[0]) CUPR_TRY(check_cluster(launch, cluster));
  if (launch->grid[0] && config->cooperative) CUPR_TRY(check_cooperative(launch));
  if (extras->cluster[0] || extras->cooperative || extras->early || extras->has_priority) launch->extras = extras;
  return CUPR_OK;
}

cupr_status launch_check_graph(const launch_work *launch, bool captured) {
  const launch_extras *const extras = launch->extras;
  const cupr_status refusal = captured ? CUPR_ERR_CAPTURE : CUPR_ERR_ARGUMENT;
  if (extras->has_priority)
    return FAIL(refusal, "a graph runs at its stream's priority, so its launch of %s can't have one",
                launch->kernel->name);
  if (extras->early && !captured)
    return FAIL(refusal, "a node of %s can't start early. Capture it after the kernel that it overlaps",
                launch->kernel->name);
  if (extras->early) NEED_FEATURE(CUPR_FEATURE_EARLY_NODES);
  NEED_FEATURE(CUPR_FEATURE_COOPERATIVE_NODES);
  return CUPR_OK;
}
