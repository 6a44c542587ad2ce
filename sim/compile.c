/* Building CUDA C with the host's C++ compiler: preprocess, rewrite, compile, link, and load to read the signatures. */
#include "flags.h"
#include "kernel.h"
#include "os/folder.h"
#include "sanitizers.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const source_text own_headers[] = {
    {"link.h",
     (const char[]){
#embed "device/link.h" suffix(, 0)
     }},
    {"runtime.hpp",
     (const char[]){
#embed "device/runtime.hpp" suffix(, 0)
     }},
    {"maths.hpp",
     (const char[]){
#embed "device/maths.hpp" suffix(, 0)
     }},
    {"sync.hpp",
     (const char[]){
#embed "device/sync.hpp" suffix(, 0)
     }},
    {"texture.hpp",
     (const char[]){
#embed "device/texture.hpp" suffix(, 0)
     }},
    {"include/cooperative_groups.h",
     (const char[]){
#embed "device/cooperative_groups.h" suffix(, 0)
     }},
    /* No kernel starts early here, which CUDA allows. */
    {"include/cuda_device_runtime_api.h", "#pragma once\ninline void cudaGridDependencySynchronize() {}\n"
                                          "inline void cudaTriggerProgrammaticLaunchCompletion() {}\n"},
};

enum { RUNTIME, INCLUDE, SOURCE, PREPROCESSED, REWRITTEN, PIECE, PIECES, OBJECT, LOG, FILES };
static const char *const file_names[FILES] = {"runtime.hpp", "include", "source.cu",  "source.ii", "kernels.ii",
                                              "0.o",         "pieces",  "kernels.so", "log"};
enum { OWN_FLAGS = 32, NOT_STARTED = 127 };

typedef struct build {
  translation flags;
  char folder[OS_PATH_MAX - 16], paths[FILES][OS_PATH_MAX];
  char *directives;
  size_t directive_bytes, log_bytes;
} build;

static const char *host_compiler(void) {
  const char *const chosen = secure_getenv("CUPRUM_SIM_CXX");
  return chosen && *chosen ? chosen : "c++";
}

SIM_EXPORT sim_identity_function cupr_sim_identify;
void cupr_sim_identify(void (*witness)(void *data, const void *bytes, size_t size), void *data) {
  const char *const name = host_compiler();
  os_stamp stamp = strchr(name, '/') ? os_stamp_of(name) : (os_stamp){};
  for (const char *list = secure_getenv("PATH"); list && *list && !stamp.type;
       list += strcspn(list, ":"), list += *list == ':') {
    char path[OS_PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s", (int)strcspn(list, ":"), list, name);
    stamp = os_stamp_of(path);
  }
  witness(data, &stamp, sizeof stamp);
  witness(data, &(bool){__asan_init}, sizeof(bool));
}

/* Runs the compiler on two lists of arguments, each ended by NULL. No shell sees them. */
static nvrtcResult run_compiler(const build *job, const char *const *own, const char *const *users) {
  const char *arguments[OWN_FLAGS + COUNT_OF(job->flags.preprocessor_flags)] = {host_compiler(), job->flags.standard,
                                                                                "-w"},
                                    **next = arguments + 3;
  while (*own) *next++ = *own++;
  while (*users) *next++ = *users++;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, job->paths[LOG], O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, (char *const *)(uintptr_t)arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0; /* stays so if the program reaps its children itself; the missing output then tells */
  while (!error && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (error || WEXITSTATUS(status) == NOT_STARTED) {
    fprintf(job->flags.log,
            "The simulator builds kernels with the host's C++ compiler, but can't run \"%s\": %s. Install g++, or name "
            "a compiler in CUPRUM_SIM_CXX.\n",
            arguments[0], strerror(error ? error : ENOENT));
    return NVRTC_ERROR_COMPILATION;
  }
  char *said;
  size_t bytes;
  if (os_read_file(job->paths[LOG], GIB, &said, &bytes) == 0) fputs(said, job->flags.log);
  free(said);
  return status ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

static nvrtcResult fail_on_file(const build *job, const char *path, int error) {
  fprintf(job->flags.log, "The simulator can't use %s: %s. Check TMPDIR.\n", path, strerror(error));
  return error == ENOMEM ? NVRTC_ERROR_OUT_OF_MEMORY : NVRTC_ERROR_COMPILATION;
}

static nvrtcResult write_file(const build *job, const char *name, const void *contents, size_t bytes) {
  char path[2 * OS_PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", job->folder, name);
  return os_write_private_file(path, contents, bytes) ? NVRTC_SUCCESS : fail_on_file(job, path, errno);
}

static nvrtcResult read_file(const build *job, size_t which, char **contents, size_t *bytes) {
  const int error = os_read_file(job->paths[which], GIB, contents, bytes);
  return error ? fail_on_file(job, job->paths[which], error) : NVRTC_SUCCESS;
}

static nvrtcResult write_headers(const build *job, const program_text *program) {
  for (const source_text *each = own_headers; each < own_headers + COUNT_OF(own_headers); each++)
    PASS(write_file(job, each->name, each->text, strlen(each->text)));
  for (size_t i = 0; i < program->header_count; i++) {
    const source_text *const header = &program->headers[i];
    char name[OS_PATH_MAX];
    if (*header->name == '/' || strstr(header->name, "../"))
      return fprintf(job->flags.log, "The simulator takes no header from memory with such a name as %s.\n",
                     header->name),
             NVRTC_ERROR_COMPILATION;
    snprintf(name, sizeof name, "include/%s", header->name);
    PASS(write_file(job, name, header->text, strlen(header->text)));
  }
  return NVRTC_SUCCESS;
}

static nvrtcResult close_file(const build *job, size_t which, FILE *out, bool written) {
  return out && fclose(out) == 0 && written ? NVRTC_SUCCESS : fail_on_file(job, job->paths[which], errno);
}

/* Messages call the source by its name. */
static bool write_source(const build *job, const program_text *program, FILE *out) {
  fprintf(out, "%s#line 1 \"", job->directives);
  for (const char *at = program->source.name; *at; at++)
    fprintf(out, *at == '"' || *at == '\\' || *at == '\n' ? "\\%03o" : "%c", *at);
  fprintf(out, "\"\n%s\n\n#line 1 \"name expression\"\n", program->source.text);
  for (size_t i = 0; i < program->expression_count; i++) {
    const char *const named = program->expressions[i] + strspn(program->expressions[i], " &");
    fprintf(out,
            "static ::cupr_sim::expression<decltype(::cupr_sim::pointer_type(&%s)), &%s> cupr_sim_named_%zu(%zu);\n",
            named, named, i, i);
  }
  return !ferror(out);
}

/* The host's compiler takes a byte-order mark in a header, and NVRTC does not. Line markers name the headers. */
static nvrtcResult refuse_marked_headers(const build *job, const char *preprocessed) {
  for (const char *at = preprocessed; (at = strstr(at, "\n# 1 \""));) {
    char path[OS_PATH_MAX], *text;
    size_t bytes;
    at += strlen("\n# 1 \"");
    const size_t length = strcspn(at, "\"");
    if (strncmp(at + length, "\" 1", 3) != 0) continue;
    snprintf(path, sizeof path, "%.*s", (int)length, at);
    const bool marked = !os_read_file(path, GIB, &text, &bytes) && strncmp(text, "\xef\xbb\xbf", 3) == 0;
    free(text);
    if (marked) return fprintf(job->flags.log, "%s(1): error: unrecognized token\n", path), NVRTC_ERROR_COMPILATION;
  }
  return NVRTC_SUCCESS;
}

/* As with NVRTC, there are no system headers, and quoted ones are sought beside the source's name. */
static nvrtcResult preprocess(const build *job, const program_text *program) {
  const char *const name = program->source.name;
  PASS(write_headers(job, program));
  FILE *out = fopen(job->paths[SOURCE], "we");
  PASS(close_file(job, SOURCE, out, out && write_source(job, program, out)));
  char beside[OS_PATH_MAX] = ".";
  if (strrchr(name, '/')) snprintf(beside, sizeof beside, "%.*s/", (int)(strrchr(name, '/') - name), name);
  const char *const flags[] = {"-E",
                               "-xc++",
                               "-nostdinc",
                               job->flags.architecture,
                               "-iquote",
                               job->paths[INCLUDE],
                               "-iquote",
                               beside,
                               "-I",
                               job->paths[INCLUDE],
                               "-include",
                               job->paths[RUNTIME],
                               job->paths[SOURCE],
                               "-o",
                               job->paths[PREPROCESSED],
                               nullptr};
  PASS(run_compiler(job, flags, job->flags.preprocessor_flags));
  char *text;
  size_t bytes;
  PASS(read_file(job, PREPROCESSED, &text, &bytes));
  out = fopen(job->paths[REWRITTEN], "we");
  nvrtcResult result = close_file(job, REWRITTEN, out, out && rewrite_source(text, out));
  if (!result) result = refuse_marked_headers(job, text);
  free(text);
  return result;
}

static nvrtcResult compile_piece(const build *job) {
  const char *const flags[] = {"-c",
                               "-Og",
                               "-g",
                               "-fPIC",
                               "-fvisibility=hidden",
                               "-fno-exceptions",
                               "-fno-rtti",
                               "-fno-threadsafe-statics",
                               "-fno-strict-aliasing",
                               "-fwrapv",
                               "-fsanitize=alignment",
                               "-fsanitize-undefined-trap-on-error",
                               job->paths[REWRITTEN],
                               "-o",
                               job->paths[PIECE],
                               nullptr};
  return run_compiler(job, flags, (const char *const[]){__asan_init ? "-fsanitize=address" : nullptr, nullptr});
}

/* The object links no sanitizer runtime of its own: it uses the program's, whichever compiler built that. A relocatable
 * piece is linked alone only to read its signatures, and its image carries the piece. */
static nvrtcResult link_to_ptx(const build *job, const char *inputs, char **ptx) {
  const char *const flags[] = {"-shared", "-nodefaultlibs", inputs, "-o", job->paths[OBJECT], "-lm",
                               "-lc",     "-lgcc",          nullptr};
  PASS(run_compiler(job, flags, (const char *const[]){nullptr}));
  host_code linked, piece = {};
  object code;
  PASS(read_file(job, OBJECT, &linked.bytes, &linked.size));
  if (job->flags.relocatable) object_excuse_undefined(linked);
  if (!object_load(linked.bytes, linked.size, &code)) {
    fprintf(job->flags.log, "The simulator can't load the kernels. Is something declared but not defined? %s\n",
            object_load_error());
    return NVRTC_ERROR_COMPILATION;
  }
  nvrtcResult result = job->flags.relocatable ? read_file(job, PIECE, &piece.bytes, &piece.size) : NVRTC_SUCCESS;
  if (!result && !(*ptx = image_write_ptx(&code, piece.bytes ? piece : linked))) result = NVRTC_ERROR_OUT_OF_MEMORY;
  object_unload(&code);
  free(piece.bytes);
  return result;
}

/* *job is for end_build, whatever the result. */
static nvrtcResult begin_build(int count, const char *const *flags, char **log, build **made) {
  build *const job = *made = calloc(1, sizeof *job);
  *log = nullptr;
  REQUIRE(job && (job->flags.log = open_memstream(log, &job->log_bytes)) &&
              (job->flags.directives = open_memstream(&job->directives, &job->directive_bytes)),
          NVRTC_ERROR_OUT_OF_MEMORY);
  const nvrtcResult result = translate_flags(&job->flags, count, flags);
  REQUIRE(fclose(job->flags.directives) == 0 && job->directives, NVRTC_ERROR_OUT_OF_MEMORY);
  PASS(result);
  const char *const temporary = secure_getenv("TMPDIR");
  snprintf(job->folder, sizeof job->folder, "%s/cuprum-sim-XXXXXX", temporary && *temporary ? temporary : "/tmp");
  if (!mkdtemp(job->folder)) return fail_on_file(job, job->folder, errno);
  for (size_t i = 0; i < FILES; i++)
    snprintf(job->paths[i], sizeof job->paths[i], "%s/%.14s", job->folder, file_names[i]);
  return NVRTC_SUCCESS;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *) { return remove(path); }

static nvrtcResult end_build(build *job, nvrtcResult result) {
  enum { OPEN_FOLDERS = 8 };
  if (job && job->paths[0][0]) nftw(job->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
  if (job && job->flags.log) fclose(job->flags.log);
  if (job) free(job->directives);
  free(job);
  return result;
}

nvrtcResult compile_source(const program_text *program, int count, const char *const *flags, char **ptx, char **log) {
  build *job;
  *ptx = nullptr;
  nvrtcResult result = begin_build(count, flags, log, &job);
  if (!result) result = preprocess(job, program);
  if (!result) result = compile_piece(job);
  return end_build(job, result ? result : link_to_ptx(job, job->paths[PIECE], ptx));
}

/* The compiler takes their names from a file. */
static nvrtcResult write_pieces(const build *job, const host_code *pieces, size_t count) {
  FILE *const list = fopen(job->paths[PIECES], "we");
  nvrtcResult result = NVRTC_SUCCESS;
  for (size_t i = 0; list && i < count && !result; i++) {
    char name[32];
    snprintf(name, sizeof name, "%zu.o", i);
    fprintf(list, "\"%s/%s\"\n", job->folder, name);
    result = write_file(job, name, pieces[i].bytes, pieces[i].size);
  }
  PASS(close_file(job, PIECES, list, true));
  return result;
}

nvrtcResult link_pieces(const host_code *pieces, size_t count, char **ptx, char **log) {
  build *job;
  char inputs[OS_PATH_MAX + 1];
  *ptx = nullptr;
  nvrtcResult result = begin_build(0, nullptr, log, &job);
  if (!result) result = write_pieces(job, pieces, count);
  if (!result) snprintf(inputs, sizeof inputs, "@%s", job->paths[PIECES]);
  return end_build(job, result ? result : link_to_ptx(job, inputs, ptx));
}
