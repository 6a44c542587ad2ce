/* libFuzzer's entry for all that the library parses itself. An input's first byte picks the parser. */
#include "base/hash.h"
#include "base/settings.h"
#include "module/headers.h"
#include "module/image.h"
#include "module/mangled.h"
#include "module/store.h"

#include <cuprum/cuprum.h>
#include <string.h>

static void use_image(cupr_image *image) {
  cupr_kernel_info kernels[4];
  cupr_occupancy best;
  const char *symbol;
  size_t count = 0;
  if (!cupr_image_kernels(image, kernels, 4, &count) && count && !cupr_model_best_block(kernels, nullptr, &best) &&
      !best.block)
    abort();
  if (!cupr_image_symbol(image, "k<int>", &symbol) && !symbol) abort();
  cupr_image_destroy(image);
}

static void read_image(const char *text, size_t bytes) {
  cupr_image *image;
  if (!cupr_image_read(text, bytes, &image)) use_image(image);
}

static void read_symbol(const char *text, size_t bytes) {
  parameter parameters[MOST_MANGLED_PARAMETERS];
  uint32_t count;
  size_t length;
  if (plain_name(text, &length) + length > text + bytes) abort();
  mangled_parameters(text, parameters, &count);
  mangled_is_named(text, text + strlen(text) / 2);
}

/* It gets the right checksum and key, which a fuzzer would never find. */
static void read_cache_entry(const char *text, size_t bytes) {
  buffer key = {}, entry = {};
  reader value;
  cupr_image *image;
  uint64_t checksum = 0;
  buffer_add(&key, "key", 3);
  store_open_entry(text, bytes, &key, &value);
  buffer_add(&entry, &checksum, sizeof checksum);
  buffer_add_field(&entry, key.bytes, key.size);
  buffer_add(&entry, text, bytes);
  checksum = hash_bytes(entry.bytes + sizeof checksum, entry.size - sizeof checksum);
  memcpy(entry.bytes, &checksum, sizeof checksum);
  if (!store_open_entry(entry.bytes, entry.size, &key, &value)) abort();
  manifest_holds(value, true);
  if (!image_from_output(entry.bytes, value, "entry", &image)) use_image(image);
  free(key.bytes);
}

/* With no folders to look in, no file is read. */
static void scan_source(const char *text, size_t bytes) {
  survey found = {};
  if (bytes) survey_text(&found, text);
  survey_finish(&found);
  free(found.manifest.bytes);
}

static void read_setting(const char *text, size_t bytes) {
  static const char *const names[] = {"CUPRUM_MAX_CUDA",       "CUPRUM_COPY_THREADS", "CUPRUM_MEMORY_CACHE",
                                      "CUPRUM_SIM_CUDA",       "CUPRUM_SIM_DEVICES",  "CUPRUM_SIM_SEED",
                                      "CUPRUM_SIM_MEMORY_MIB", "CUPRUM_CACHE_MIB",    "CUPRUM_CACHE_DIR",
                                      "CUPRUM_NVRTC",          "XDG_CACHE_HOME"};
  static char variable[8192]; /* setenv would keep each value for good */
  static compile_settings resolved;
  const char *const name = names[(unsigned char)*text % COUNT_OF(names)];
  const struct settings before = settings;
  snprintf(variable, sizeof variable, "%s=%s", name, text + !!bytes);
  putenv(variable);
  if ((settings_resolve() || settings_for_compiling(&resolved)) && !strstr(cupr_error_message(), name)) abort();
  unsetenv(name);
  settings = before;
}

static void find_gpu(const char *text, size_t bytes) {
  cupr_device *gpu;
  cupr_ticket ticket = {{0}};
  cupr_event *event;
  if (cupr_device_find(text, &gpu) && cupr_device_get(0, &gpu)) abort();
  memcpy(&ticket, text, min_size(bytes, sizeof ticket));
  if (!cupr_event_import(gpu, &ticket, &event)) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
  static void (*const parsers[])(const char *, size_t) = {read_image,  read_symbol,  read_cache_entry,
                                                          scan_source, read_setting, find_gpu};
  if (!bytes) return 0;
  char *const text = calloc(1, bytes); /* each parser may count on a NUL after the bytes */
  parsers[data[0] % COUNT_OF(parsers)](memcpy(text, data + 1, bytes - 1), bytes - 1);
  free(text);
  return 0;
}
