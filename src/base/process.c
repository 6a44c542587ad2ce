#include "base/process.h"

#include "base/device.h"
#include "base/settings.h"
#include "os/process.h"
#include "os/thread.h"

_Atomic CUresult process_barrier;

static os_mutex start_lock =
    OS_MUTEX_INIT; /* guards the settings, the driver's table and the device list until started */
static atomic_bool started;
atomic_int process_users;

static void in_child(void) {
  if (started || process_users) process_barrier = RESULT_FORKED;
}

static void at_exit(void) {
  if (!process_barred()) process_barrier = CUDA_ERROR_DEINITIALIZED;
}

static cupr_status lock_start(void) {
  static atomic_flag watching = ATOMIC_FLAG_INIT;
  CUPR_TRY(CHECK(process_barred(), "cannot use CUDA"));
  if (!atomic_flag_test_and_set(&watching)) os_on_fork(in_child);
  process_users++;
  os_mutex_lock(&start_lock);
  return CUPR_OK;
}

static cupr_status unlock_start(cupr_status status) {
  os_mutex_unlock(&start_lock);
  process_users--;
  return status;
}

static cupr_status start(void) {
  CUPR_TRY(settings_resolve());
  char why[DRIVER_MESSAGE_BYTES];
  CUresult code;
  os_pin_own_code();
  const cupr_status status = driver_open(&settings.driver, why, &code);
  if (status) {
    error_set(code, "%s", why);
    return status;
  }
  CUPR_TRY(devices_list());
  atexit(at_exit); /* after cuInit, so that it runs before the driver's own */
  started = true;
  return CUPR_OK;
}

cupr_status process_start(void) {
  if (started && !process_barred()) return CUPR_OK;
  CUPR_TRY(lock_start());
  return unlock_start(started ? CUPR_OK : start());
}

cupr_status process_compile_settings(compile_settings *resolved) {
  CUPR_TRY(lock_start());
  return unlock_start(settings_for_compiling(resolved));
}

cupr_status process_barred_release(void) {
  return process_barred() == RESULT_FORKED ? CHECK(RESULT_FORKED, "cannot free memory") : CUPR_OK;
}

cupr_status cupr_configure(const cupr_settings *given) {
  TAKE_OPTIONS(given);
  CUPR_TRY(lock_start());
  return unlock_start(started ? REFUSE("the driver has started, so the settings are fixed. Call cupr_configure first")
                              : settings_choose(given));
}

cupr_status cupr_driver_describe(cupr_driver_info *info) {
  NEED_OUTPUT(info);
  CUPR_TRY(process_start());
  *info = (cupr_driver_info){.version = driver.version,
                             .own_version = driver.own_version,
                             .simulated = driver.sim_exports != nullptr,
                             .path = os_library_path(driver.library)};
  return CUPR_OK;
}

cupr_status cupr_driver_symbol(const char *name, cupr_function *function) {
  NEED_OUTPUT(function);
  NEED(name);
  CUPR_TRY(process_start());
  if ((*function = driver_symbol(name))) return CUPR_OK;
  return FAIL(CUPR_ERR_NOT_FOUND, "the driver (CUDA %d.%d) exports no function named \"%s\"",
              VERSION_PARTS(driver.own_version), name);
}
