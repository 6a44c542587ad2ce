/* Finds the driver's library, and fills the table from it. */
#include "driver/features.h"

#include <string.h>

struct driver_table cu;
struct driver_state driver;

enum { OPTIONAL = 0, REQUIRED = 1 };

#define SIM_HINT "To run without a GPU, set CUPRUM_DRIVER=sim."

static bool try_library(const char *path, void *library) {
  return (*(os_library **)library = os_library_open(path)) != nullptr;
}

/* Beside the shared library; or, for a program linked to the static one, wherever the build or the install put it. */
static os_library *open_simulator(void) {
  char own[OS_PATH_MAX];
  os_own_folder(own);
  os_library *library = nullptr;
  const bool found = os_find_paths(own, "/" SIM_LIBRARY, try_library, &library) ||
                     os_find_paths(own, "/../lib*/" SIM_LIBRARY, try_library, &library) ||
                     try_library(SIM_LIBRARY, &library) || try_library(SIM_INSTALL_DIR "/" SIM_LIBRARY, &library) ||
                     try_library(SIM_BUILD_DIR "/" SIM_LIBRARY, &library);
  return found ? library : nullptr;
}

/* Never libcuda.so, which is often the toolkit's stub. */
static os_library *open_system_driver(void) {
  os_library *library = nullptr;
  const bool found = try_library("/usr/lib/wsl/lib/libcuda.so.1", &library) || try_library("libcuda.so.1", &library);
  return found ? library : nullptr;
}

static os_library *open_library(const char *choice, char *why) {
  const bool sim = choice && strcmp(choice, "sim") == 0;
  os_library *const library = sim ? open_simulator() : choice ? os_library_open(choice) : open_system_driver();
  if (library) return library;
  if (sim)
    snprintf(why, DRIVER_MESSAGE_BYTES,
             "CUPRUM_DRIVER is sim, but " SIM_LIBRARY " was not found. Put it beside libcuprum, or set CUPRUM_DRIVER "
             "to its path.");
  else if (choice)
    snprintf(why, DRIVER_MESSAGE_BYTES,
             "CUPRUM_DRIVER names a library that can't be loaded (%s). Set it to sim or to the path of libcuda.so.1, "
             "or unset it.",
             os_library_error());
  else
    snprintf(why, DRIVER_MESSAGE_BYTES,
             "no NVIDIA driver was found (%s). Install the driver, or start a container with --gpus all. " SIM_HINT,
             os_library_error());
  return nullptr;
}

os_function driver_symbol(const char *name) {
  return driver.sim_exports && !driver.sim_exports(name) ? nullptr : os_library_symbol(driver.library, name);
}

static os_function resolve(const char *name, int since, int need, const char **missing) {
  const os_function function = since <= driver.version ? driver_symbol(name) : nullptr;
  if (!function && need == REQUIRED && !*missing) *missing = name;
  return function;
}

/* Returns the first required entry point that is missing. */
static const char *fill_table(int version) {
  const char *missing = nullptr;
  driver.version = version;
#define RESOLVE(name, since, need, parameters) cu.name = (CUresult(*) parameters)resolve(#name, since, need, &missing);
  DRIVER_ENTRY_POINTS(RESOLVE)
  return missing;
}

cupr_status driver_open(const driver_choice *choice, char why[DRIVER_MESSAGE_BYTES], CUresult *code) {
  *code = CUDA_SUCCESS;
  driver = (struct driver_state){.library = open_library(choice->library, why)};
  if (!driver.library) return CUPR_ERR_NO_DRIVER;
  const char *const path = os_library_path(driver.library);
  sim_attach_function *const attach = (sim_attach_function *)os_library_symbol(driver.library, SIM_ATTACH_SYMBOL);
  if (attach) driver.sim_exports = attach(&choice->sim);

  const char *const missing = fill_table(OLDEST_VERSION);
  if (cu.cuInit) *code = cu.cuInit(0);
  if (!*code && !missing) *code = cu.cuDriverGetVersion(&driver.own_version);
  if (*code) {
    const result_meaning *const meaning = result_meaning_of(*code);
    snprintf(why, DRIVER_MESSAGE_BYTES, "the driver %s did not start: %s (%s, %d). " SIM_HINT, path, meaning->text,
             meaning->name, *code);
    return meaning->status == CUPR_ERR_NO_DEVICE ? CUPR_ERR_NO_DEVICE : CUPR_ERR_NO_DRIVER;
  }
  if (missing || driver.own_version < OLDEST_VERSION) {
    snprintf(why, DRIVER_MESSAGE_BYTES,
             "%s is not a driver for CUDA 9.0 or later (%s%s). Install a current driver. " SIM_HINT, path,
             missing ? "it lacks " : "it is older", missing ? missing : "");
    return CUPR_ERR_NO_DRIVER;
  }
  const bool capped = choice->max_version && choice->max_version < driver.own_version;
  fill_table(capped ? choice->max_version : driver.own_version);
  features_survey();
  driver_log_start();
  return CUPR_OK;
}
