#include "transfer/builtin.h"

static const char ptx[] = {
#embed "kernels.ptx" suffix(, 0)
};

static _Atomic(cupr_kernel *) kernels[MAX_DEVICES][BUILTIN_COUNT];

static thread_local bool loading;

static void load_too(cupr_device *device) {
  cupr_kernel *kernel;
  if (!loading) QUIETLY(builtin_kernel(device, BUILTIN_POST, &kernel));
}

void builtin_load_with_next_module(cupr_device *device) { device->after_load = load_too; }

cupr_kernel *builtin_if_loaded(const cupr_device *device, builtin which) { return kernels[device->ordinal][which]; }

/* The simulator lists these kernels too, in sim/device/builtin.cpp. */
cupr_status builtin_kernel(cupr_device *device, builtin which, cupr_kernel **kernel) {
  static const char *const names[BUILTIN_COUNT] = {[BUILTIN_FILL] = "cupr_fill_kernel",
                                                   [BUILTIN_PIECES] = "cupr_pieces_kernel",
                                                   [BUILTIN_POST] = "cupr_post_kernel",
                                                   [BUILTIN_VALUE] = "cupr_value_kernel"};
  static cupr_module *modules[MAX_DEVICES];
  static os_mutex lock = OS_MUTEX_INIT; /* guards the modules */
  if ((*kernel = kernels[device->ordinal][which])) return CUPR_OK;
  cupr_module **const module = &modules[device->ordinal];
  os_mutex_lock(&lock);
  loading = true;
  cupr_status status = *module ? CUPR_OK : cupr_module_load(device, ptx, sizeof ptx, module);
  loading = false;
  os_mutex_unlock(&lock);
  /* All at once, since the driver may wait for the GPU at each one's first use. */
  for (size_t i = 0; i < BUILTIN_COUNT && !status; i++)
    if (!(status = cupr_module_kernel(*module, names[i], kernel))) kernels[device->ordinal][i] = *kernel;
  *kernel = status ? nullptr : kernels[device->ordinal][which];
  return status;
}
