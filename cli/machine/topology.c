/* NUMA nodes and the PCI tree, from hwloc. */
#include "machine/machine.h"

#include <hwloc.h>
#include <sched.h>
#include <string.h>

/* NULL if it can't be had. */
static hwloc_topology_t topology(void) {
  /* These would start GPUs' drivers, or read a list of vendors' names. The PCI tree itself comes from sysfs. */
  static const char *const slow[] = {"cuda", "gl", "nvml", "opencl", "pci"};
  static hwloc_topology_t loaded;
  static bool tried;
  if (tried) return loaded;
  tried = true;
  if (hwloc_topology_init(&loaded)) return loaded = nullptr;
  for (size_t i = 0; i < COUNT_OF(slow); i++)
    hwloc_topology_set_components(loaded, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, slow[i]);
  hwloc_topology_set_flags(loaded, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_io_types_filter(loaded, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_load(loaded)) hwloc_topology_destroy(loaded), loaded = nullptr;
  return loaded;
}

static hwloc_obj_t device_at(const char *pci_address) {
  return topology() ? hwloc_get_pcidev_by_busidstring(topology(), pci_address) : nullptr;
}

/* The part of the machine that it is attached to. */
static hwloc_obj_t home_of(hwloc_obj_t device) {
  return device ? hwloc_get_non_io_ancestor_obj(topology(), device) : nullptr;
}

static int node_of(hwloc_obj_t device) {
  const struct hwloc_obj *const home = home_of(device);
  return home && hwloc_bitmap_weight(home->nodeset) == 1 ? hwloc_bitmap_first(home->nodeset) : -1;
}

int numa_node_of(const char *pci_address) { return node_of(device_at(pci_address)); }

bool cpus_are_far_from(const char *pci_address) {
  const struct hwloc_obj *const home = home_of(device_at(pci_address));
  cpu_set_t allowed;
  if (!home || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return false;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, &allowed) && hwloc_bitmap_isset(home->cpuset, cpu)) return false;
  return true;
}

void place_near(const char *pci_address, void *memory, size_t bytes) {
  const struct hwloc_obj *const home = home_of(device_at(pci_address));
  if (home)
    hwloc_set_area_membind(topology(), memory, bytes, home->nodeset, HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_BYNODESET);
}

/* Asking takes a system call for each page, so the last stands for all: it is the first to miss a full node. */
bool memory_is_far_from(const char *pci_address, const void *memory, size_t bytes) {
  const struct hwloc_obj *const home = home_of(device_at(pci_address));
  hwloc_nodeset_t nodes = checked(hwloc_bitmap_alloc());
  const bool far =
      home &&
      !hwloc_get_area_memlocation(topology(), (const char *)memory + bytes - 1, 1, nodes, HWLOC_MEMBIND_BYNODESET) &&
      !hwloc_bitmap_iszero(nodes) && !hwloc_bitmap_intersects(nodes, home->nodeset);
  hwloc_bitmap_free(nodes);
  return far;
}

static hwloc_obj_t next_card(hwloc_obj_t card) {
  do card = topology() ? hwloc_get_next_osdev(topology(), card) : nullptr;
  while (card && (card->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS || card->parent->type != HWLOC_OBJ_PCI_DEVICE));
  return card;
}

/* How many steps up the ancestor is, or -1. */
static int steps_up(hwloc_obj_t from, hwloc_obj_t ancestor) {
  int steps = 0;
  for (; from && from != ancestor; from = from->parent) steps++;
  return from ? steps : -1;
}

/* A switch is two levels of bridges: its upstream port, and a downstream port for each device. */
distance distance_between(const char *pci_address, const char *card) {
  hwloc_obj_t found = next_card(nullptr), gpu = device_at(pci_address), shared = gpu;
  while (found && strcmp(found->name, card) != 0) found = next_card(found);
  if (!gpu || !found) return (distance){nullptr, "at a distance that is not known"};
  while (steps_up(found, shared) < 0) shared = shared->parent;
  if (!hwloc_obj_type_is_io(shared->type))
    return hwloc_bitmap_intersects(home_of(gpu)->nodeset, home_of(found)->nodeset)
               ? (distance){"NODE", "between host bridges of one NUMA node"}
               : (distance){"SYS", "across the link between NUMA nodes"};
  if (shared->type == HWLOC_OBJ_BRIDGE && shared->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_HOST)
    return (distance){"PHB", "through a host bridge"};
  return steps_up(gpu, shared) <= 2 && steps_up(found->parent, shared) <= 2
             ? (distance){"PIX", "on one PCIe switch"}
             : (distance){"PXB", "through several PCIe switches"};
}

json_t *rdma_cards(void) {
  json_t *const cards = checked(json_array());
  for (hwloc_obj_t card = next_card(nullptr); card; card = next_card(card)) {
    const struct hwloc_pcidev_attr_s *const at = &card->parent->attr->pcidev;
    json_array_append_new(cards, json_pack("{so so so}", "name", json_text(card->name), "pci_address",
                                           json_sprintf("%04x:%02x:%02x.%x", at->domain, at->bus, at->dev, at->func),
                                           "numa_node", node_of(card) < 0 ? json_null() : json_integer(node_of(card))));
  }
  return cards;
}
