/* Stands in for what the command's tests lack. As libnvidia-ml.so.1, it gives each GPU the link in FAKE_LINK, such as
 * "3 8". Preloaded, it makes each long copy one byte short, or only as many as FAKE_SHORT says, after
 * as many good ones as it says next. */
#include <cuprum/cuprum.h>

#include <dlfcn.h>

#define EXPORT(name, ...)                                                                                              \
  __attribute__((visibility("default"))) int name(__VA_ARGS__);                                                        \
  int name(__VA_ARGS__)

static int give(unsigned *value, int nth) {
  char *at = getenv("FAKE_LINK");
  for (int i = 0; at && i <= nth; i++) *value = (unsigned)strtoul(at, &at, 10);
  return !at;
}

// clang-format off
EXPORT(nvmlInit_v2, void) { return 0; }
EXPORT(nvmlDeviceGetHandleByPciBusId_v2, const char *address, void **gpu) { return !(*gpu = (void *)(uintptr_t)address); }
EXPORT(nvmlDeviceGetCurrPcieLinkGeneration, void *gpu, unsigned *value) { return !gpu || give(value, 0); }
EXPORT(nvmlDeviceGetCurrPcieLinkWidth, void *gpu, unsigned *value) { return !gpu || give(value, 1); }
EXPORT(nvmlDeviceGetGpuMaxPcieLinkGeneration, void *gpu, unsigned *value) { return !gpu || !(*value = 5); }
EXPORT(nvmlDeviceGetMaxPcieLinkWidth, void *gpu, unsigned *value) { return !gpu || !(*value = 16); }
// clang-format on

cupr_status cupr_copy(cupr_stream *stream, void *to, const void *from, size_t bytes) {
  typeof(&cupr_copy) real;
  *(void **)&real = dlsym(RTLD_NEXT, "cupr_copy");
  static _Atomic unsigned long seen;
  char *rest = getenv("FAKE_SHORT");
  const unsigned long count = rest ? strtoul(rest, &rest, 10) : ~0UL, good = rest ? strtoul(rest, nullptr, 10) : 0;
  return real(stream, to, from, bytes - (bytes > 1000 && seen++ - good < count));
}
