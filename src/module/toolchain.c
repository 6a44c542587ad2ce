#include "module/toolchain.h"

#include "base/hash.h"
#include "module/format.h"
#include "os/thread.h"

#include <string.h>

static os_mutex lock = OS_MUTEX_INIT; /* guards the list */
static toolchain *toolchains;

static void add_to_hash(void *hash, const void *bytes, size_t size) {
  *(uint64_t *)hash = hash_bytes((uint64_t[]){*(uint64_t *)hash, hash_bytes(bytes, size)}, 2 * sizeof(uint64_t));
}

static void add_folder(const char *folder, void *list) {
  for (reader known = reader_of(list); !known.failed && known.at < known.end;)
    if (strcmp(reader_field(&known, nullptr), folder) == 0) return;
  buffer_add_text(list, folder);
}

static uint64_t hash_of_folders(const buffer *folders) {
  return hash_bytes(folders->size ? folders->bytes : "", folders->size);
}

bool toolchain_has_headers(const char *path, trail left) {
  buffer folders = {};
  if (!left.headers) return true;
  compiler_headers(&(compiler){.path = path}, add_folder, &folders);
  const bool same = !folders.failed && hash_of_folders(&folders) == left.headers;
  free(folders.bytes);
  return same;
}

static const toolchain *loaded(const char *chosen, compiler_wish wish) {
  const toolchain *each = toolchains;
  while (each && (memcmp(&each->wish, &wish, sizeof wish) != 0 ||
                  strcmp(each->chosen ? each->chosen : "", chosen ? chosen : "") != 0))
    each = each->next;
  return each;
}

static cupr_status load(const char *chosen, compiler_wish wish, const toolchain **found) {
  char why[DRIVER_MESSAGE_BYTES];
  toolchain model = {.next = toolchains, .wish = wish};
  if (!compiler_find(chosen, wish, add_to_hash, &model.trail.hash, &model.nvrtc, why))
    return FAIL(CUPR_ERR_UNSUPPORTED, "cannot compile CUDA C: %s", why);
  model.trail.places = model.nvrtc.places;
  model.stamp = os_stamp_of(model.nvrtc.path);
  compiler_headers(&model.nvrtc, add_folder, &model.header_folders);
  model.trail.headers = model.nvrtc.own_headers ? 0 : hash_of_folders(&model.header_folders);
  toolchain *const made = malloc(sizeof *made);
  if (!made || model.header_folders.failed || (chosen && !(model.chosen = strdup(chosen))))
    return free(made), free(model.header_folders.bytes), CHECK(RESULT_NO_HOST_MEMORY, "cannot compile CUDA C");
  *made = model;
  *found = toolchains = made;
  return CUPR_OK;
}

cupr_status toolchain_find(const char *chosen, compiler_wish wish, const toolchain **found) {
  os_mutex_lock(&lock);
  const cupr_status status = (*found = loaded(chosen, wish)) ? CUPR_OK : load(chosen, wish, found);
  os_mutex_unlock(&lock);
  return status;
}

bool toolchain_would_be(const char *chosen, compiler_wish wish, trail left, const char *path, const os_stamp *stamp) {
  os_mutex_lock(&lock);
  const toolchain *const known = loaded(chosen, wish);
  os_mutex_unlock(&lock);
  if (known) return memcmp(&known->stamp, stamp, sizeof *stamp) == 0 && known->trail.hash == left.hash;
  uint64_t hash = 0;
  const os_stamp now = os_stamp_of(path);
  compiler_retrace(chosen, wish, left.places, add_to_hash, &hash);
  return hash == left.hash && memcmp(&now, stamp, sizeof now) == 0;
}

/* Some versions give an absent output a size of 1. */
static nvrtcResult add_output(buffer *output, nvrtcProgram program, nvrtcResult (*size)(nvrtcProgram, size_t *),
                              nvrtcResult (*get)(nvrtcProgram, char *), bool is_text) {
  size_t bytes = 0;
  nvrtcResult result = size && get ? size(program, &bytes) : NVRTC_SUCCESS;
  char *const contents = !result && bytes > 1 ? calloc(1, bytes + 1) : nullptr;
  if (!result && bytes > 1) result = contents ? get(program, contents) : NVRTC_ERROR_OUT_OF_MEMORY;
  buffer_add_field(output, contents, is_text && contents ? strlen(contents) : bytes);
  free(contents);
  return result;
}

/* NVRTC opens headers itself, and takes a byte-order mark in one for a bad token. */
static bool blames_marked_header(const char *log, char path[OS_PATH_MAX]) {
  const char *const end = strstr(log, "(1): error: unrecognized token"), *start = end;
  if (!end) return false;
  while (start > log && start[-1] != '\n') start--;
  snprintf(path, OS_PATH_MAX, "%.*s", (int)min_size((size_t)(end - start), OS_PATH_MAX), start);
  char *text;
  size_t bytes;
  const bool marked = !os_read_file(path, LARGEST_SOURCE, &text, &bytes) && skip_byte_order_mark(text) != text;
  free(text);
  return marked;
}

static cupr_status fail_with_log(const compiler *nvrtc, nvrtcProgram program, nvrtcResult result, const char *name) {
  if (result == NVRTC_ERROR_OUT_OF_MEMORY) return CHECK(RESULT_NO_HOST_MEMORY, "cannot compile %s", name);
  if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
    return FAIL(CUPR_ERR_UNSUPPORTED,
                "cannot compile %s: %s can't open libnvrtc-builtins.so.%d.%d. Install NVRTC again, or add that file's "
                "folder to LD_LIBRARY_PATH",
                name, nvrtc->path, VERSION_PARTS(nvrtc->version));
  buffer field = {};
  if (program) add_output(&field, program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog, true);
  reader fields = reader_of(&field);
  const char *const log = reader_field(&fields, nullptr);
  error_set(CUDA_SUCCESS, "%s did not compile (NVRTC %d.%d, result %d):", name, VERSION_PARTS(nvrtc->version), result);
  char header[OS_PATH_MAX];
  if (log && blames_marked_header(log, header))
    error_set(CUDA_SUCCESS,
              "%s did not compile: %s starts with a byte-order mark, which NVRTC does not take in a header. Save it as "
              "UTF-8 without one",
              name, header);
  else if (log)
    error_append(log);
  free(field.bytes);
  return CUPR_ERR_COMPILE;
}

/* Flags are kept one after another, each with its NUL. */
static void add_flag(buffer *flags, const char *start, const char *rest) {
  buffer_add(flags, start, strlen(start));
  buffer_add(flags, rest, strlen(rest) + 1);
}

static void gather_flags(const toolchain *tools, const cupr_compile_options *options, buffer *flags) {
  bool names_target = false;
  for (const char *const *flag = options->flags; flag && *flag; flag++) {
    names_target |= !strncmp(*flag, "-arch", strlen("-arch")) ||
                    !strncmp(*flag, "--gpu-architecture", strlen("--gpu-architecture"));
    add_flag(flags, *flag, "");
  }
  char target[32];
  snprintf(target, sizeof target, "%s_%d", tools->nvrtc.cubin ? "sm" : "compute", tools->nvrtc.architecture);
  if (!names_target) add_flag(flags, "-arch=", options->architecture ? options->architecture : target);
  if (options->relocatable) add_flag(flags, "-rdc=true", "");
  if (compiler_no_cache_flag(&tools->nvrtc)) add_flag(flags, compiler_no_cache_flag(&tools->nvrtc), "");
  for (const char *const *folder = options->include_folders; folder && *folder; folder++)
    add_flag(flags, "-I", *folder);
  for (reader folders = reader_of(&tools->header_folders); folders.at < folders.end;)
    add_flag(flags, "-I", reader_field(&folders, nullptr));
}

static nvrtcResult compile(const toolchain *tools, nvrtcProgram program, const cupr_compile_options *options) {
  buffer flags = {};
  gather_flags(tools, options, &flags);
  const char **const list = flags.failed ? nullptr : calloc(flags.size + 1, sizeof(char *));
  int count = 0;
  for (size_t at = 0; list && at < flags.size; at += strlen(flags.bytes + at) + 1) list[count++] = flags.bytes + at;
  nvrtcResult result = list ? NVRTC_SUCCESS : NVRTC_ERROR_OUT_OF_MEMORY;
  for (const char *const *name = options->name_expressions; name && *name && !result; name++)
    result = tools->nvrtc.nvrtcAddNameExpression(program, *name);
  if (!result) result = tools->nvrtc.nvrtcCompileProgram(program, count, list);
  free(list);
  free(flags.bytes);
  return result;
}

static nvrtcResult create(const compiler *nvrtc, const char *source, const cupr_compile_options *options,
                          nvrtcProgram *program) {
  size_t count = 0;
  while (options->headers && options->headers[count].name) count++;
  const char **const texts = calloc(2 * count + 1, sizeof(char *));
  if (!texts) return NVRTC_ERROR_OUT_OF_MEMORY;
  for (size_t i = 0; i < count; i++) {
    texts[i] = skip_byte_order_mark(options->headers[i].text);
    texts[count + i] = options->headers[i].name;
  }
  const nvrtcResult result = nvrtc->nvrtcCreateProgram(program, skip_byte_order_mark(source), options->name, (int)count,
                                                       count ? texts : nullptr, count ? texts + count : nullptr);
  free(texts);
  return result;
}

static nvrtcResult collect(const compiler *nvrtc, nvrtcProgram program, const char *const *names, buffer *output) {
  nvrtcResult result = add_output(output, program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN, false);
  if (!result) result = add_output(output, program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, true);
  if (!result) result = add_output(output, program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog, true);
  for (; names && *names && !result; names++) {
    const char *symbol = nullptr;
    result = nvrtc->nvrtcGetLoweredName(program, *names, &symbol);
    buffer_add_text(output, *names);
    buffer_add_text(output, symbol);
  }
  return !result && output->failed ? NVRTC_ERROR_OUT_OF_MEMORY : result;
}

cupr_status toolchain_compile(const toolchain *tools, const char *source, const cupr_compile_options *options,
                              buffer *output) {
  const compiler *const nvrtc = &tools->nvrtc;
  nvrtcProgram program = nullptr;
  nvrtcResult result = create(nvrtc, source, options, &program);
  if (!result) result = compile(tools, program, options);
  if (!result) result = collect(nvrtc, program, options->name_expressions, output);
  const cupr_status status = result ? fail_with_log(nvrtc, program, result, options->name) : CUPR_OK;
  if (program) nvrtc->nvrtcDestroyProgram(&program);
  return status;
}
