/* A GPU's description. CUDA does not know the link, but NVML, which comes with every driver, does. */
#include "machine/machine.h"

#include <dlfcn.h>
#include <string.h>

bool simulated(void) {
  cupr_driver_info driver;
  must(cupr_driver_describe(&driver));
  return driver.simulated;
}

int attribute_of(const cupr_device *gpu, gpu_attribute which) {
  int value;
  return cupr_device_attribute(gpu, (int)which, &value) ? 0 : value;
}

cupr_device_info info_of(const cupr_device *gpu) {
  cupr_device_info info;
  must(cupr_device_describe(gpu, &info));
  return info;
}

static void *nvml_handle(void **library, const char *pci_address) {
  static void *nvml;
  static bool tried;
  int (*start)(void), (*find)(const char *, void **);
  void *handle = nullptr;
  if (!tried && (nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW)) &&
      (!(*(void **)&start = dlsym(nvml, "nvmlInit_v2")) || start()))
    nvml = nullptr;
  tried = true;
  *library = nvml;
  return nvml && (*(void **)&find = dlsym(nvml, "nvmlDeviceGetHandleByPciBusId_v2")) && !find(pci_address, &handle)
             ? handle
             : nullptr;
}

static unsigned ask(void *nvml, void *handle, const char *name) {
  int (*get)(void *, unsigned *);
  unsigned value = 0;
  return (*(void **)&get = dlsym(nvml, name)) && !get(handle, &value) ? value : 0;
}

/* 0 if the file holds none. */
static uint64_t number_in_file(const char *path) {
  char text[32] = "";
  FILE *const file = fopen(path, "re");
  if (file && !fgets(text, sizeof text, file)) *text = '\0';
  if (file) fclose(file);
  return strtoull(text, nullptr, 10);
}

/* The plain maximum is what the slot allows too, and a slow slot is just what an operator is looking for. */
pcie_link link_of(const cupr_device *gpu) {
  void *nvml;
  void *const handle = nvml_handle(&nvml, info_of(gpu).pci_address);
  if (!handle || attribute_of(gpu, GPU_INTEGRATED) || attribute_of(gpu, GPU_USES_HOST_PAGE_TABLES))
    return (pcie_link){};
  const unsigned own = ask(nvml, handle, "nvmlDeviceGetGpuMaxPcieLinkGeneration");
  const unsigned allowed = ask(nvml, handle, "nvmlDeviceGetMaxPcieLinkWidth");
  const uint64_t lanes = number_in_file(say("/sys/bus/pci/devices/%s/max_link_width", info_of(gpu).pci_address));
  return (pcie_link){ask(nvml, handle, "nvmlDeviceGetCurrPcieLinkGeneration"),
                     ask(nvml, handle, "nvmlDeviceGetCurrPcieLinkWidth"),
                     own ? own : ask(nvml, handle, "nvmlDeviceGetMaxPcieLinkGeneration"),
                     lanes > allowed && lanes <= 16 ? (unsigned)lanes : allowed};
}

double link_gb_per_s(unsigned generation, unsigned width) {
  static const double gigabits[] = {
      0, 2.5 * 8 / 10, 5.0 * 8 / 10, 8.0 * 128 / 130, 16.0 * 128 / 130, 32.0 * 128 / 130, 64.0 * 242 / 256};
  return generation < COUNT_OF(gigabits) ? gigabits[generation] / 8 * width : 0;
}

/* The memory moves data on both edges of its clock. */
double local_gb_per_s(const cupr_device *gpu) {
  return attribute_of(gpu, GPU_MEMORY_CLOCK_KHZ) * 1e3 * attribute_of(gpu, GPU_MEMORY_BUS_BITS) / 8 / 1e9;
}

static json_t *known(long long value, bool is_known) { return is_known ? json_integer(value) : json_null(); }

json_t *gpu_json(const cupr_device *gpu) {
  const cupr_device_info info = info_of(gpu);
  const pcie_link link = link_of(gpu);
  const int node = numa_node_of(info.pci_address);
  json_t *const pcie = link.generation && link.width
                           ? json_pack("{si si si si}", "generation", link.generation, "width", link.width,
                                       "most_generation", link.most_generation, "most_width", link.most_width)
                           : json_null();
  return checked(json_pack(
      "{si so ss? ss so sI so so sb sb sb sb}", "ordinal", cupr_device_ordinal(gpu), "name", json_text(info.name),
      "uuid", *info.uuid ? info.uuid : nullptr, "pci_address", info.pci_address, "capability",
      json_sprintf("%d.%d", info.major, info.minor), "memory_bytes", (json_int_t)info.total_bytes, "numa_node",
      known(node, node >= 0), "pcie", pcie, "concurrent_managed_access", attribute_of(gpu, GPU_CONCURRENT_MANAGED),
      "direct_managed_access_from_host", attribute_of(gpu, GPU_DIRECT_MANAGED_FROM_HOST), "gpudirect_rdma",
      attribute_of(gpu, GPU_DIRECT_RDMA), "dma_buf", cupr_device_has(gpu, CUPR_FEATURE_DMA_BUF)));
}

uint64_t free_host_bytes(void) {
  char line[128];
  uint64_t bytes = UINT64_MAX;
  FILE *const file = fopen("/proc/meminfo", "re");
  while (file && fgets(line, sizeof line, file))
    if (!strncmp(line, "MemAvailable:", strlen("MemAvailable:")))
      bytes = strtoull(strchr(line, ':') + 1, nullptr, 10) << 10;
  if (file) fclose(file);
  const uint64_t allowed = number_in_file("/sys/fs/cgroup/memory.max");
  return allowed && allowed < bytes ? allowed : bytes;
}
