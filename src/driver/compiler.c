#include "driver/compiler.h"

#include "os/process.h"

#include <string.h>

enum { OPTIONAL = 0, REQUIRED = 1, MAX_TARGETS = 64, NEWEST_MAJOR = 15 };

typedef struct search {
  compiler_wish wish;
  compiler_witness *witness;
  void *data;
  compiler *found;                         /* NULL to load nothing */
  size_t places, last;                     /* how many have been tried; and if nothing is loaded, where to stop */
  char rejected[DRIVER_MESSAGE_BYTES / 2]; /* why the last one that loaded does not fit */
} search;

static bool resolve(os_library *library, compiler *nvrtc) {
  bool complete = true;
#define RESOLVE(name, since, need, parameters)                                                                         \
  nvrtc->name = (nvrtcResult(*) parameters)(library == driver.library ? driver_symbol(#name)                           \
                                                                      : os_library_symbol(library, #name));            \
  complete = complete && (nvrtc->name || (need) == OPTIONAL);
  COMPILER_ENTRY_POINTS(RESOLVE)
  int major = 0, minor = 0;
  if (!complete || nvrtc->nvrtcVersion(&major, &minor)) return false;
  nvrtc->version = 1000 * major + 10 * minor;
  nvrtc->path = os_library_path(library);
  return true;
}

/* The newest architecture that the compiler knows and the GPU can run; 0 if it has dropped them all. */
static int best_architecture(const compiler *nvrtc, int gpu) {
  static const struct {
    int architecture, since;
  } before_the_query[] = {{30, 9000}, {35, 9000}, {37, 9000}, {50, 9000}, {52, 9000},  {53, 9000},  {60, 9000},
                          {61, 9000}, {62, 9000}, {70, 9000}, {72, 9010}, {75, 10000}, {80, 11000}, {86, 11010}};
  int known[MAX_TARGETS], count = 0, best = 0;
  if (!nvrtc->nvrtcGetNumSupportedArchs || !nvrtc->nvrtcGetSupportedArchs || nvrtc->nvrtcGetNumSupportedArchs(&count) ||
      count > MAX_TARGETS || nvrtc->nvrtcGetSupportedArchs(known)) {
    count = 0;
    for (size_t i = 0; i < sizeof before_the_query / sizeof *before_the_query; i++)
      if (before_the_query[i].since <= nvrtc->version) known[count++] = before_the_query[i].architecture;
  }
  for (int i = 0; i < count; i++)
    if (known[i] <= gpu && known[i] > best) best = known[i];
  return best;
}

/* NVRTC opens its builtins by name when it compiles, and does not look beside itself. */
static void preload_builtins(const compiler *nvrtc) {
  const char *const slash = strrchr(nvrtc->path, '/');
  if (!slash) return;
  char path[OS_PATH_MAX];
  snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - nvrtc->path), nvrtc->path,
           VERSION_PARTS(nvrtc->version));
  os_library_open(path);
}

/* A cubin runs on any driver of the compiler's major version or later; PTX needs a driver at least as new. */
static bool consider(os_library *library, search *state) {
  compiler *const nvrtc = state->found;
  if (!library || !resolve(library, nvrtc)) return false;
  const int gpu = state->wish.architecture, driver_version = state->wish.driver_version;
  nvrtc->architecture = best_architecture(nvrtc, gpu);
  nvrtc->cubin = nvrtc->architecture == gpu && nvrtc->nvrtcGetCUBIN && nvrtc->nvrtcGetCUBINSize;
  const bool too_new = driver_version &&
                       (nvrtc->cubin ? nvrtc->version / 1000 > driver_version / 1000 : nvrtc->version > driver_version);
  if (too_new || !nvrtc->architecture || (!driver_version && nvrtc->architecture != gpu)) {
    snprintf(state->rejected, sizeof state->rejected, " %s is NVRTC %d.%d, which %s.", nvrtc->path,
             VERSION_PARTS(nvrtc->version),
             !nvrtc->architecture ? "has dropped this GPU"
             : too_new            ? "is newer than the driver"
                                  : "does not know that architecture");
    return false;
  }
  nvrtc->places = state->places;
  preload_builtins(nvrtc);
  return true;
}

static void witness_file(const char *path, void *data) {
  const search *const state = data;
  const os_stamp stamp = os_stamp_of(path);
  if (stamp.type != OS_MISSING) state->witness(state->data, &stamp, sizeof stamp);
}

/* A path, or a name for the loader to look for. */
static bool consider_path(const char *path, void *data) {
  search *const state = data;
  if (strchr(path, '/'))
    witness_file(path, state);
  else
    os_library_foresee(path, witness_file, state);
  return ++state->places == state->last || (state->found && consider(os_library_open(path), state));
}

static bool search_site_packages(const char *folder, void *state) {
  return os_find_paths(folder, "/nvidia/cu*/lib/libnvrtc.so.[0-9]*", consider_path, state);
}

/* A toolkit, a conda environment, or a Python environment with NVIDIA's wheels. */
static bool search_prefix(const char *prefix, void *state) {
  return os_find_paths(prefix, "/lib*/libnvrtc.so.[0-9]*", consider_path, state) ||
         os_find_paths(prefix, "/lib*/python3*/*-packages", search_site_packages, state);
}

/* Visits each folder of a variable such as PATH, with the pattern after it. Relative folders are passed over, so
 * that no code is ever loaded from wherever the program happens to run. */
static bool search_variable(const char *name, const char *pattern, bool (*visit)(const char *, void *), search *state) {
  for (const char *list = os_environment(name); list && *list; list += *list == ':') {
    char folder[OS_PATH_MAX];
    const size_t length = strcspn(list, ":");
    snprintf(folder, sizeof folder, "%.*s", (int)length, list);
    if (folder[0] == '/' && os_find_paths(folder, pattern, visit, state)) return true;
    list += length;
  }
  return false;
}

static bool search_everywhere(search *state) {
  static const char *const prefixes[] = {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"};
  static const char *const older_names[] = {"11.2", "11.1", "11.0", "10.2", "10.1", "10.0", "9.2", "9.1", "9.0"};
  for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
    if (search_variable(prefixes[i], "", search_prefix, state)) return true;
  char name[32];
  for (int major = state->wish.driver_version ? state->wish.driver_version / 1000 : NEWEST_MAJOR; major >= 12;
       major--) {
    snprintf(name, sizeof name, "libnvrtc.so.%d", major);
    if (consider_path(name, state)) return true;
  }
  for (size_t i = 0; i < sizeof older_names / sizeof *older_names; i++) {
    snprintf(name, sizeof name, "libnvrtc.so.%s", older_names[i]);
    if (consider_path(name, state)) return true;
  }
  return search_variable("PATH", "/..", search_prefix, state) ||
         search_variable("PYTHONPATH", "", search_site_packages, state) ||
         search_variable("HOME", "/.local", search_prefix, state) ||
         os_find_paths("/usr/local", "/cuda*", search_prefix, state) || search_prefix("/opt/cuda", state) ||
         search_prefix("/usr/local", state) || search_prefix("/usr", state);
}

/* The simulator brings its own, which stands on the host's compiler. */
static bool consider_simulator(search *state) {
  sim_identity_function *const identify =
      (sim_identity_function *)os_library_symbol(driver.library, SIM_IDENTITY_SYMBOL);
  identify(state->witness, state->data);
  witness_file(os_library_path(driver.library), state);
  state->places++;
  return state->found && (state->found->own_headers = consider(driver.library, state));
}

static bool run_search(const char *path, search *state) {
  if (path) return consider_path(path, state);
  return state->wish.driver_version && driver.sim_exports ? consider_simulator(state) : search_everywhere(state);
}

void compiler_retrace(const char *path, compiler_wish wish, size_t places, compiler_witness *witness, void *data) {
  run_search(path, &(search){wish, witness, data, .last = places});
}

bool compiler_find(const char *path, compiler_wish wish, compiler_witness *witness, void *data, compiler *found,
                   char why[DRIVER_MESSAGE_BYTES]) {
  search state = {wish, witness, data, .found = found};
  *found = (compiler){};
  if (run_search(path, &state)) return true;
  if (path) {
    if (!os_library_open(path)) snprintf(state.rejected, sizeof state.rejected, " %s.", os_library_error());
    snprintf(why, DRIVER_MESSAGE_BYTES,
             "CUPRUM_NVRTC does not name an NVRTC that can be used.%s Set it to the path of libnvrtc.so, or unset it.",
             state.rejected);
    return false;
  }
  const int newest = wish.driver_version ? wish.driver_version / 1000 : 13,
            major = (wish.architecture < 75 || wish.architecture == 101) && newest >= 13 ? 12 : newest;
  char wheel[64], for_driver[64] = "";
  snprintf(wheel, sizeof wheel, major >= 13 ? "'nvidia-cuda-nvrtc==%d.*'" : "nvidia-cuda-nvrtc-cu%d", major);
  if (wish.driver_version)
    snprintf(for_driver, sizeof for_driver, " on a CUDA %d.%d driver", VERSION_PARTS(wish.driver_version));
  snprintf(why, DRIVER_MESSAGE_BYTES,
           "no NVRTC was found for sm_%d%s.%s Install the CUDA %d toolkit%s%s, or set CUPRUM_NVRTC "
           "to the path of libnvrtc.so. PTX and cubins load without it.",
           wish.architecture, for_driver, state.rejected, major,
           major >= 11 ? ", or conda's cuda-nvrtc, or run pip install " : "", major >= 11 ? wheel : "");
  return false;
}

typedef struct header_search {
  void (*visit)(const char *folder, void *data);
  void *data;
  const char *marker;
} header_search;

static bool take_headers(const char *path, void *data) {
  const header_search *const state = data;
  char folder[OS_PATH_MAX], real[OS_PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s", (int)(strlen(path) - strlen(state->marker)), path);
  if (!os_real_path(folder, real)) return false;
  state->visit(real, state->data);
  return true;
}

/* The toolkit's headers come in three packages. Each is sought where toolkits, conda, Debian and NVIDIA's wheels put it
 * beside this NVRTC, and last in the default toolkit. */
void compiler_headers(const compiler *nvrtc, void (*visit)(const char *folder, void *data), void *data) {
  static const char *const markers[] = {"/cuda_fp16.h", "/cuda/std/version", "/crt/host_defines.h"};
  static const char *const places[] = {"/../include",           "/../include/cccl",
                                       "/../targets/*/include", "/../targets/*/include/cccl",
                                       "/../../cuda_*/include", "/../../include"};
  char library[OS_PATH_MAX], pattern[OS_PATH_MAX];
  if (nvrtc->own_headers || !os_real_path(nvrtc->path, library)) return;
  *strrchr(library, '/') = '\0';
  const char *const roots[] = {library, "/usr/local/cuda/lib64"};
  for (size_t i = 0; i < sizeof markers / sizeof *markers; i++) {
    const size_t count = sizeof places / sizeof *places;
    header_search state = {visit, data, markers[i]};
    for (size_t j = 0; j < 2 * count; j++) {
      snprintf(pattern, sizeof pattern, "%s%s", places[j % count], markers[i]);
      if (os_find_paths(roots[j / count], pattern, take_headers, &state)) break;
    }
  }
}

const char *compiler_no_cache_flag(const compiler *nvrtc) { return nvrtc->version >= 12090 ? "--no-cache" : nullptr; }
