/* Preloaded, it says that the host has direct access to managed memory, which then needs no on-demand paging. */
#include <cuprum/cuprum.h>

#include <dlfcn.h>

enum { DIRECT_MANAGED_ACCESS_FROM_HOST = 101 };

cupr_status cupr_device_attribute(const cupr_device *device, int attribute, int *value) {
  typeof(&cupr_device_attribute) real;
  *(void **)&real = dlsym(RTLD_NEXT, "cupr_device_attribute");
  if (attribute == DIRECT_MANAGED_ACCESS_FROM_HOST) return *value = 1, CUPR_OK;
  return real(device, attribute, value);
}
