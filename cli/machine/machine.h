/* What is in this machine, and where. */
#ifndef CLI_MACHINE_H
#define CLI_MACHINE_H

#include "command.h"

/* Zeros where it is not known, or the GPU does not reach the host by PCIe. */
typedef struct pcie_link {
  unsigned generation, width, most_generation, most_width;
} pcie_link;

/* An idle GPU slows its link down, so ask right after work. */
pcie_link link_of(const cupr_device *gpu);
/* In each direction, after the line's coding but before packets' headers. 0 if it is not known. */
double link_gb_per_s(unsigned generation, unsigned width);
/* For a copy within the GPU, which reads and writes each byte. */
double local_gb_per_s(const cupr_device *gpu);

/* -1 if it is not known. */
int numa_node_of(const char *pci_address);
/* Whether this thread may run only on CPUs of other NUMA nodes than the device's. */
bool cpus_are_far_from(const char *pci_address);
/* Asks that untouched pages come from the device's node. */
void place_near(const char *pci_address, void *memory, size_t bytes);
bool memory_is_far_from(const char *pci_address, const void *memory, size_t bytes);

typedef struct distance {
  const char *code, *meaning; /* the code is nvidia-smi topo's */
} distance;

/* The code is NULL if either end is not known. */
distance distance_between(const char *pci_address, const char *card);
/* Objects with a name, a pci_address and a numa_node. */
json_t *rdma_cards(void);

/* The attributes that the command asks for, by CUDA's numbers. */
typedef enum gpu_attribute {
  GPU_INTEGRATED = 18,
  GPU_MEMORY_CLOCK_KHZ = 36,
  GPU_MEMORY_BUS_BITS = 37,
  GPU_REACHES_PAGEABLE = 88,
  GPU_CONCURRENT_MANAGED = 89,
  GPU_USES_HOST_PAGE_TABLES = 100,
  GPU_DIRECT_MANAGED_FROM_HOST = 101,
  GPU_DIRECT_RDMA = 116
} gpu_attribute;

bool simulated(void); /* starts the driver */
/* 0 if the driver does not know it. */
int attribute_of(const cupr_device *gpu, gpu_attribute which);
cupr_device_info info_of(const cupr_device *gpu);
json_t *gpu_json(const cupr_device *gpu);
/* MemAvailable, or the container's limit if that is less. */
uint64_t free_host_bytes(void);

#endif
