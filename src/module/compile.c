/* From CUDA C to an image: out of the disk cache, or through NVRTC and into it.
 *
 * The key is all that the caller gave. The value is the compiler's trail, path and stamp, the manifest of headers, and
 * the compiler's output. */
#include "base/device.h"
#include "base/settings.h"
#include "module/format.h"
#include "module/headers.h"
#include "module/image.h"
#include "module/store.h"
#include "module/toolchain.h"
#include "os/process.h"

#include <ctype.h>
#include <string.h>

typedef struct request {
  const char *source;
  cupr_compile_options options; /* with a name */
  compiler_wish wish;
  compile_settings settings;
  store cache;
} request;

/* Whether the name of any flag has one of the words in it. */
static bool flags_mention(const cupr_compile_options *options, const char *const *words) {
  for (const char *const *flag = options->flags; flag && *flag; flag++)
    for (const char *const *word = words; *word; word++)
      if (**flag == '-' && !strchr("IDU", (*flag)[1]) && memmem(*flag, strcspn(*flag, "= "), *word, strlen(*word)))
        return true;
  return false;
}

/* NVRTC drops the blanks around a flag, so the search for headers must too. The copy is one allocation. */
static const char **trimmed(const char *const *texts) {
  size_t count = 0, bytes = 0;
  for (; texts && texts[count]; count++) bytes += strlen(texts[count]) + 1;
  const char **const copy = calloc(1, (count + 1) * sizeof(char *) + bytes);
  for (size_t i = 0, at = 0; copy && i < count; i++) {
    const char *const start = texts[i] + strspn(texts[i], " \t\r\n");
    size_t length = strlen(start);
    while (length && isspace((unsigned char)start[length - 1])) length--;
    char *const text = (char *)(copy + count + 1) + at;
    copy[i] = memcpy(text, start, length); // NOLINT(bugprone-not-null-terminated-result): calloc ends it
    at += length + 1;
  }
  return copy;
}

static buffer key_of(const request *job) {
  const cupr_compile_options *const options = &job->options;
  char working_folder[OS_PATH_MAX];
  const bool debugs =
      flags_mention(options, (const char *const[]){"-G", "lineinfo", "line-info", "device-debug", nullptr});
  buffer key = {};
  buffer_add_text(&key, "cuprum " CUPRUM_VERSION ", entry form 2");
  buffer_add_field(&key,
                   (int[]){job->wish.architecture, job->wish.driver_version, options->relocatable, (int)os_user_id(),
                           job->wish.driver_version && driver.sim_exports},
                   5 * sizeof(int));
  buffer_add_text(&key, job->settings.nvrtc);
  buffer_add_text(&key, debugs && os_real_path(".", working_folder) ? working_folder : nullptr);
  buffer_add_text(&key, options->name);
  buffer_add_text(&key, options->architecture);
  buffer_add_texts(&key, options->flags);
  buffer_add_texts(&key, options->include_folders);
  buffer_add_texts(&key, options->name_expressions);
  for (const cupr_header *header = options->headers; header && header->name; header++)
    buffer_add_texts(&key, (const char *const[]){header->name, header->text, nullptr});
  buffer_add_text(&key, job->source);
  return key;
}

/* The value of "-Ifolder", "-I=folder" or "--include-path=folder"; or the next flag, if this one is bare. */
static const char *value_of(const char *const *flag, const char *brief, const char *full) {
  const size_t length = !strncmp(*flag, full, strlen(full))     ? strlen(full)
                        : !strncmp(*flag, brief, strlen(brief)) ? strlen(brief)
                                                                : 0;
  const char *const value = *flag + length + strspn(*flag + length, "= ");
  return !length ? nullptr : *value ? value : flag[1];
}

static void list_folders(const request *job, const toolchain *tools, buffer *folders) {
  const cupr_compile_options *const options = &job->options;
  const char *const slash = strrchr(options->name, '/');
  buffer_add_text(folders, ".");
  if (slash) buffer_add_field(folders, options->name, (size_t)(slash - options->name));
  /* What a header from memory includes is sought beside its name too. */
  for (const cupr_header *header = options->headers; header && header->name; header++)
    if (strchr(header->name, '/'))
      buffer_add_field(folders, header->name, (size_t)(strrchr(header->name, '/') - header->name));
  for (const char *const *flag = options->flags; flag && *flag; flag++)
    if (value_of(flag, "-I", "--include-path")) buffer_add_text(folders, value_of(flag, "-I", "--include-path"));
  for (const char *const *folder = options->include_folders; folder && *folder; folder++)
    buffer_add_text(folders, *folder);
  buffer_add(folders, tools->header_folders.bytes, tools->header_folders.size);
}

/* False if the result must not be cached. */
static bool list_headers(const request *job, const toolchain *tools, buffer *manifest) {
  const cupr_compile_options *const options = &job->options;
  survey found = {.uncertain = flags_mention(
                      options, (const char *const[]){"-pch", "options-file", "-optf", "time-trace", "-time", nullptr})};
  list_folders(job, tools, &found.folders);
  survey_text(&found, job->source);
  for (const cupr_header *header = options->headers; header && header->name; header++)
    survey_text(&found, header->text);
  for (const char *const *flag = options->flags; flag && *flag && !found.folders.failed; flag++) {
    if (value_of(flag, "-include", "--pre-include"))
      survey_include(&found, value_of(flag, "-include", "--pre-include"));
    if (value_of(flag, "-D", "--define-macro")) survey_text(&found, value_of(flag, "-D", "--define-macro"));
  }
  const bool certain = survey_finish(&found);
  *manifest = found.manifest;
  return certain;
}

static bool is_current(const request *job, reader *value) {
  trail left;
  os_stamp stamp;
  size_t bytes;
  reader_copy(value, &left, sizeof left);
  reader_copy(value, &stamp, sizeof stamp);
  const char *const path = reader_field(value, nullptr), *const manifest = reader_field(value, &bytes);
  return path && manifest && toolchain_would_be(job->settings.nvrtc, job->wish, left, path, &stamp) &&
         (!bytes || toolchain_has_headers(path, left)) &&
         manifest_holds((reader){manifest, manifest + bytes, false}, false);
}

static bool take_from_cache(const request *job, const buffer *key, cupr_image **image) {
  reader value;
  char *const entry = store_get(&job->cache, key, &value);
  if (!entry || !is_current(job, &value)) return free(entry), false;
  return !QUIETLY(image_from_output(entry, value, job->options.name, image)) && ((*image)->info.cached = true);
}

/* Headers are listed before and checked after, so that one which is edited meanwhile does not leave a stale entry. */
static cupr_status compile_anew(const request *job, const buffer *key, cupr_image **image) {
  const toolchain *tools;
  CUPR_TRY(toolchain_find(job->settings.nvrtc, job->wish, &tools));
  buffer manifest = {}, value = {};
  const bool cacheable = job->cache.folder && list_headers(job, tools, &manifest);
  buffer_add_field(&value, &tools->trail, sizeof tools->trail);
  buffer_add_field(&value, &tools->stamp, sizeof tools->stamp);
  buffer_add_text(&value, tools->nvrtc.path);
  buffer_add_field(&value, manifest.bytes ? manifest.bytes : "", manifest.size);
  const size_t output_at = value.size;
  cupr_status status = toolchain_compile(tools, job->source, &job->options, &value);
  if (status)
    free(value.bytes);
  else if (!(status = image_from_output(value.bytes, (reader){value.bytes + output_at, value.bytes + value.size, false},
                                        job->options.name, image)) &&
           cacheable && manifest_holds(reader_of(&manifest), true))
    store_put(&job->cache, key, &value);
  free(manifest.bytes);
  return status;
}

/* Takes "sm_90", "sm_90a" and "compute_90". 0 if it is none of those. */
static int architecture_in(const char *name) {
  const char *const digits = !strncmp(name, "sm_", 3) ? name + 3 : !strncmp(name, "compute_", 8) ? name + 8 : "";
  const size_t length = strspn(digits, "0123456789");
  const bool ends = !digits[length] || (islower((unsigned char)digits[length]) && !digits[length + 1]);
  return (length == 2 || length == 3) && ends ? (int)strtol(digits, nullptr, 10) : 0;
}

static compiler_wish wish_for(const cupr_device *device) {
  return (compiler_wish){device_architecture(device), driver.own_version};
}

static cupr_status plan(cupr_device *device, request *job) {
  cupr_compile_options *const options = &job->options;
  const int named = options->architecture ? architecture_in(options->architecture) : 0;
  CUPR_TRY(CHECK(device ? device_barred(device) : process_barred(), "cannot compile %s", options->name));
  if (options->architecture && !named)
    return REFUSE("\"%.40s\" is not an architecture, such as sm_90 or compute_75", options->architecture);
  if (!device && !named)
    return REFUSE("cannot compile %s for no GPU: give an architecture, such as sm_90", options->name);
  if (named && flags_mention(options, (const char *const[]){"-arch", nullptr}))
    return REFUSE("cannot compile %s: both the options and a flag name an architecture", options->name);
  for (const cupr_header *header = options->headers; header && header->name; header++)
    if (!header->text) return REFUSE("the header %s has no text", header->name);
  job->wish = device ? wish_for(device) : (compiler_wish){named, 0};
  CUPR_TRY(process_compile_settings(&job->settings));
  const compile_settings *const chosen = &job->settings;
  job->cache =
      (store){options->no_cache || !chosen->cache_bytes || !*chosen->cache_folder ? nullptr : chosen->cache_folder,
              chosen->cache_bytes};
  return CUPR_OK;
}

static cupr_status compile(cupr_device *device, request *job, cupr_image **image) {
  CUPR_TRY(plan(device, job));
  const buffer key = job->cache.folder ? key_of(job) : (buffer){};
  process_users++;
  const cupr_status status = take_from_cache(job, &key, image) ? CUPR_OK : compile_anew(job, &key, image);
  process_users--;
  free(key.bytes);
  return status;
}

cupr_status cupr_compile(cupr_device *device, const char *source, const cupr_compile_options *options,
                         cupr_image **image) {
  NEED_OUTPUT(image);
  NEED(source);
  TAKE_OPTIONS(options);
  if (strnlen(source, LARGEST_SOURCE + 1) > LARGEST_SOURCE)
    return REFUSE("cannot compile a source past the limit of 256 MiB");
  const char **const flags = trimmed(options->flags), **const folders = trimmed(options->include_folders);
  request job = {.source = source, .options = *options};
  job.options.flags = flags;
  job.options.include_folders = folders;
  if (!options->name) job.options.name = "source.cu";
  const cupr_status status = flags && folders ? compile(device, &job, image)
                                              : CHECK(RESULT_NO_HOST_MEMORY, "cannot compile %s", job.options.name);
  free(flags);
  free(folders);
  return status;
}

cupr_status cupr_compile_file(cupr_device *device, const char *path, const cupr_compile_options *options,
                              cupr_image **image) {
  NEED_OUTPUT(image);
  NEED(path);
  TAKE_OPTIONS(options);
  cupr_compile_options named = *options;
  if (!named.name) named.name = path;
  char *source;
  size_t bytes;
  CUPR_TRY(read_users_file(path, LARGEST_SOURCE, &source, &bytes));
  const char *const fault = format_check_text(source, bytes);
  const cupr_status status =
      fault ? REFUSE("cannot compile %s: %s", path, fault) : cupr_compile(device, source, &named, image);
  free(source);
  return status;
}

cupr_status cupr_compiler_describe(const cupr_device *device, cupr_compiler_info *info) {
  NEED_OUTPUT(info);
  NEED(device);
  compile_settings chosen;
  const toolchain *tools;
  CUPR_TRY(process_compile_settings(&chosen));
  CUPR_TRY(toolchain_find(chosen.nvrtc, wish_for(device), &tools));
  *info = (cupr_compiler_info){tools->nvrtc.version, tools->nvrtc.path, tools->nvrtc.cubin, {0}};
  return CUPR_OK;
}
