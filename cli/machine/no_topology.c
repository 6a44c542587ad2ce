/* Takes the place of topology.c in a build without hwloc. */
#include "machine/machine.h"

int numa_node_of(const char *pci_address) { return (void)pci_address, -1; }
bool cpus_are_far_from(const char *pci_address) { return (void)pci_address, false; }
void place_near(const char *, void *, size_t) {}
bool memory_is_far_from(const char *pci_address, const void *memory, size_t bytes) {
  return (void)pci_address, (void)memory, (void)bytes, false;
}
distance distance_between(const char *pci_address, const char *card) {
  return (void)pci_address, (void)card, (distance){nullptr, "at a distance that a build without hwloc can't tell"};
}
json_t *rdma_cards(void) { return json_null(); }
