#include "base/settings.h"

#include "base/error.h"
#include "os/process.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

struct settings settings;

constexpr uint64_t MAX_SIM_MEMORY_MIB = 1 << 18;
constexpr uint64_t DEFAULT_CACHE_MIB = 512;

static struct chosen {
  char driver[OS_PATH_MAX], nvrtc[OS_PATH_MAX], cache_dir[OS_PATH_MAX];
  int max_version, copy_threads, cache_mib;
  bool no_memory_cache;
  sim_setup sim;
} chosen;

/* Spaces around a value are what shells and config files leave behind. */
static const char *skip_spaces(const char *text) {
  while (isspace((unsigned char)*text)) text++;
  return text;
}

static bool take_number(const char **text, uint64_t most, uint64_t *number) {
  if (!isdigit((unsigned char)**text)) return false;
  char *end;
  errno = 0;
  *number = strtoull(*text, &end, 10);
  *text = end;
  return errno == 0 && *number <= most;
}

/* Leaves *number alone if the variable is unset. */
static cupr_status read_number(const char *name, uint64_t least, uint64_t most, uint64_t *number) {
  const char *const text = os_environment(name);
  if (!text) return CUPR_OK;
  const char *at = skip_spaces(text);
  if (take_number(&at, most, number) && *number >= least && !*skip_spaces(at)) return CUPR_OK;
  return REFUSE("%s is \"%.40s\", but must be a whole number from %" PRIu64 " to %" PRIu64, name, text, least, most);
}

/* Takes "12", "12.4" and "12.4.1". Leaves *version alone if there is no text. */
static cupr_status parse_version(const char *name, const char *text, int *version) {
  if (!text) return CUPR_OK;
  const char *at = skip_spaces(text);
  uint64_t parts[3] = {};
  bool valid = take_number(&at, 99, &parts[0]);
  for (size_t i = 1; valid && i < COUNT_OF(parts) && *at == '.'; i++) {
    at++;
    valid = take_number(&at, i == 1 ? 99 : 9999, &parts[i]);
  }
  if (!valid || *skip_spaces(at) || parts[0] < 9)
    return REFUSE("%s is \"%.40s\", but must be a CUDA version from 9.0 on, such as 11.8", name, text);
  *version = (int)(1000 * parts[0] + 10 * parts[1]);
  return CUPR_OK;
}

static cupr_status keep_path(const char *name, const char *path, char kept[OS_PATH_MAX]) {
  if (path && snprintf(kept, OS_PATH_MAX, "%s", path) >= OS_PATH_MAX)
    return REFUSE("the setting %s is longer than %d bytes", name, OS_PATH_MAX - 1);
  return CUPR_OK;
}

cupr_status settings_choose(const cupr_settings *given) {
  struct chosen next = {
      .copy_threads = given->copy_threads,
      .cache_mib = given->cache_mib,
      .no_memory_cache = given->no_memory_cache,
      .sim = {.devices = given->sim_devices, .memory_mib = given->sim_memory_mib, .seed = given->sim_seed}};
  if (given->copy_threads > MAX_COPY_THREADS)
    return REFUSE("the setting copy_threads is past the limit of %d", MAX_COPY_THREADS);
  if (given->sim_devices < 0 || given->sim_devices > SIM_MAX_DEVICES)
    return REFUSE("the setting sim_devices must be from 1 to %d", SIM_MAX_DEVICES);
  if (given->sim_memory_mib > MAX_SIM_MEMORY_MIB)
    return REFUSE("the setting sim_memory_mib is past the limit of %" PRIu64, MAX_SIM_MEMORY_MIB);
  CUPR_TRY(keep_path("driver", given->driver, next.driver));
  CUPR_TRY(keep_path("nvrtc", given->nvrtc, next.nvrtc));
  CUPR_TRY(keep_path("cache_dir", given->cache_dir, next.cache_dir));
  CUPR_TRY(parse_version("the setting max_cuda", given->max_cuda, &next.max_version));
  CUPR_TRY(parse_version("the setting sim_cuda", given->sim_cuda, &next.sim.version));
  chosen = next;
  return CUPR_OK;
}

static cupr_status resolve_simulator(sim_setup *sim) {
  *sim = chosen.sim;
  sim->without = os_environment("CUPRUM_SIM_WITHOUT");
  if (!sim->version) CUPR_TRY(parse_version("CUPRUM_SIM_CUDA", os_environment("CUPRUM_SIM_CUDA"), &sim->version));
  if (!sim->memory_mib) CUPR_TRY(read_number("CUPRUM_SIM_MEMORY_MIB", 1, MAX_SIM_MEMORY_MIB, &sim->memory_mib));
  if (!sim->seed) CUPR_TRY(read_number("CUPRUM_SIM_SEED", 0, UINT64_MAX, &sim->seed));
  if (sim->devices) return CUPR_OK;
  uint64_t devices = 1;
  CUPR_TRY(read_number("CUPRUM_SIM_DEVICES", 0, SIM_MAX_DEVICES, &devices));
  sim->devices = (int)devices;
  return CUPR_OK;
}

cupr_status settings_for_compiling(compile_settings *resolved) {
  const char *const named = *chosen.cache_dir ? chosen.cache_dir : os_environment("CUPRUM_CACHE_DIR");
  const char *const all_caches = os_environment("XDG_CACHE_HOME"), *const home = os_environment("HOME");
  uint64_t mib = chosen.cache_mib < 0 ? 0 : chosen.cache_mib ? (uint64_t)chosen.cache_mib : DEFAULT_CACHE_MIB;
  resolved->nvrtc_text[0] = resolved->cache_folder[0] = '\0';
  if (!chosen.cache_mib) CUPR_TRY(read_number("CUPRUM_CACHE_MIB", 0, INT32_MAX, &mib));
  CUPR_TRY(
      keep_path("CUPRUM_NVRTC", *chosen.nvrtc ? chosen.nvrtc : os_environment("CUPRUM_NVRTC"), resolved->nvrtc_text));
  CUPR_TRY(keep_path("CUPRUM_CACHE_DIR", named, resolved->cache_folder));
  if (!named && all_caches && *all_caches == '/')
    snprintf(resolved->cache_folder, OS_PATH_MAX, "%s/cuprum", all_caches);
  else if (!named && home && *home == '/')
    snprintf(resolved->cache_folder, OS_PATH_MAX, "%s/.cache/cuprum", home);
  resolved->nvrtc = *resolved->nvrtc_text ? resolved->nvrtc_text : nullptr;
  resolved->cache_bytes = mib * MIB;
  return CUPR_OK;
}

cupr_status settings_resolve(void) {
  settings = (struct settings){.driver = {.library = *chosen.driver ? chosen.driver : os_environment("CUPRUM_DRIVER"),
                                          .max_version = chosen.max_version},
                               .copy_threads = chosen.copy_threads};
  if (!chosen.max_version)
    CUPR_TRY(parse_version("CUPRUM_MAX_CUDA", os_environment("CUPRUM_MAX_CUDA"), &settings.driver.max_version));
  if (!chosen.copy_threads) {
    uint64_t threads = UINT64_MAX;
    CUPR_TRY(read_number("CUPRUM_COPY_THREADS", 0, MAX_COPY_THREADS, &threads));
    if (threads != UINT64_MAX) settings.copy_threads = threads ? (int)threads : -1;
  }
  uint64_t cache = 1;
  CUPR_TRY(read_number("CUPRUM_MEMORY_CACHE", 0, 1, &cache));
  settings.no_memory_cache = chosen.no_memory_cache || !cache;
  return resolve_simulator(&settings.driver.sim);
}
