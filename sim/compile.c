/* Building CUDA C with the host's C++ compiler: preprocess, rewrite, compile, and load to read the signatures. */
#include "kernel.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void __asan_init(void) __attribute__((weak)); // NOLINT: AddressSanitizer's, if the program has it

static const char link_h[] = {
#include "link.h.inc"
};
static const char runtime_hpp[] = {
#include "runtime.hpp.inc"
};
static const char maths_hpp[] = {
#include "maths.hpp.inc"
};
static const char sync_hpp[] = {
#include "sync.hpp.inc"
};
static const char texture_hpp[] = {
#include "texture.hpp.inc"
};

enum {
  LINK_H,
  RUNTIME_HPP,
  MATHS_HPP,
  SYNC_HPP,
  TEXTURE_HPP,
  HEADERS,
  SOURCE = HEADERS,
  PREPROCESSED,
  REWRITTEN,
  OBJECT,
  LOG,
  FILES
};
static const char *const file_names[FILES] = {"link.h",    "runtime.hpp", "maths.hpp",  "sync.hpp",   "texture.hpp",
                                              "source.cu", "source.ii",   "kernels.ii", "kernels.so", "log"};
static const char *const headers[HEADERS] = {link_h, runtime_hpp, maths_hpp, sync_hpp, texture_hpp};

enum { MAX_FLAGS = 512, OWN_FLAGS = 32 };

typedef struct build {
  char folder[OS_PATH_MAX - 16], paths[FILES][OS_PATH_MAX];
  char standard[32], architecture[32];
  const char *preprocessor_flags[2 * MAX_FLAGS + 1];
  FILE *log, *directives;
  char *directive_text;
  size_t directive_bytes;
} build;

/* The value of "-Ifolder", "-I=folder" or "--include-path=folder"; or the next flag, if this one is bare. */
static const char *value_of(const char *const *flags, int count, int *at, const char *brief, const char *full) {
  const char *const flag = flags[*at];
  const char *const name = strncmp(flag, full, strlen(full)) == 0     ? full
                           : strncmp(flag, brief, strlen(brief)) == 0 ? brief
                                                                      : NULL;
  if (!name) return NULL;
  const char *const value = flag + strlen(name) + strspn(flag + strlen(name), "= ");
  return *value || *at + 1 == count ? value : flags[++*at];
}

/* NVRTC's flags that change only how the GPU's code is made. */
static bool is_harmless(const char *flag) {
  static const char *const names[] = {"G",
                                      "w",
                                      "dc",
                                      "rdc",
                                      "ewp",
                                      "lineinfo",
                                      "dopt",
                                      "Ofc",
                                      "Xptxas",
                                      "ftz",
                                      "fmad",
                                      "prec-sqrt",
                                      "prec-div",
                                      "use_fast_math",
                                      "maxrregcount",
                                      "restrict",
                                      "default-device",
                                      "device-as-default-execution-space",
                                      "device-debug",
                                      "device-c",
                                      "device-w",
                                      "device-int128",
                                      "generate-line-info",
                                      "relocatable-device-code",
                                      "extensible-whole-program",
                                      "ptxas-options",
                                      "extra-device-vectorization",
                                      "disable-warnings",
                                      "no-cache",
                                      "minimal",
                                      "diag-suppress",
                                      "diag-warn",
                                      "diag-error",
                                      "builtin-move-forward",
                                      "builtin-initializer-list",
                                      "no-source-include"};
  const char *const name = flag + strspn(flag, "-");
  for (size_t i = 0; i < COUNT_OF(names) && name > flag; i++)
    if (strlen(names[i]) == strcspn(name, "= ") && strncmp(name, names[i], strlen(names[i])) == 0) return true;
  return false;
}

/* The user's macros come after our header, whose own short names they would otherwise replace. */
static void add_directive(build *job, char kind, const char *value) {
  const int name = (int)strcspn(value, "=");
  if (kind == 'D') fprintf(job->directives, "#define %.*s %s\n", name, value, value[name] ? value + name + 1 : "1");
  if (kind == 'U') fprintf(job->directives, "#undef %s\n", value);
  if (kind == 'i') fprintf(job->directives, "#include \"%s\"\n", value);
}

static nvrtcResult translate_flags(build *job, int count, const char *const *flags) {
  static const char *const passed[][2] = {
      {"-D", "--define-macro"}, {"-U", "--undefine-macro"}, {"-I", "--include-path"}, {"-include", "--pre-include"}};
  REQUIRE(count <= MAX_FLAGS, NVRTC_ERROR_INVALID_INPUT);
  const char **next = job->preprocessor_flags, *value = NULL;
  long architecture = sim_architecture();
  snprintf(job->standard, sizeof job->standard, "-std=c++17");
  for (int at = 0; at < count; at++) {
    size_t i = 0;
    while (i < COUNT_OF(passed) && !(value = value_of(flags, count, &at, passed[i][0], passed[i][1]))) i++;
    if (value && passed[i][0][1] != 'I') {
      add_directive(job, passed[i][0][1], value);
    } else if (value) {
      *next++ = passed[i][0];
      *next++ = value;
    } else if ((value = value_of(flags, count, &at, "-std", "--std")) && strncmp(value, "c++", 3) == 0) {
      snprintf(job->standard, sizeof job->standard, "-std=c++%.2s", strcmp(value, "c++03") ? value + 3 : "11");
    } else if ((value = value_of(flags, count, &at, "-arch", "--gpu-architecture")) && strchr(value, '_')) {
      architecture = strtol(strchr(value, '_') + 1, NULL, 10);
    } else if (!is_harmless(flags[at])) {
      fprintf(job->log, "nvrtc: error: unrecognized option %s found\n", flags[at]);
      return NVRTC_ERROR_INVALID_OPTION;
    }
  }
  snprintf(job->architecture, sizeof job->architecture, "-D__CUDA_ARCH__=%d", (int)architecture * 10);
  return NVRTC_SUCCESS;
}

/* Runs the compiler on two lists of arguments, each ended by NULL. No shell sees them. */
static nvrtcResult run_compiler(const build *job, const char *const *own, const char *const *users) {
  const char *const chosen = secure_getenv("CUPRUM_SIM_CXX");
  const char *arguments[OWN_FLAGS + COUNT_OF(job->preprocessor_flags)] = {chosen && *chosen ? chosen : "c++",
                                                                          job->standard, "-w"},
                                    **next = arguments + 3;
  while (*own) *next++ = *own++;
  while (*users) *next++ = *users++;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, job->paths[LOG], O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child;
  const int error = posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)(uintptr_t)arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) {
    fprintf(job->log,
            "The simulator builds kernels with the host's C++ compiler, but can't run \"%s\": %s. Install g++, or name "
            "a compiler in CUPRUM_SIM_CXX.\n",
            arguments[0], strerror(error));
    return NVRTC_ERROR_COMPILATION;
  }
  int status = 0; /* stays so if the program reaps its children itself; the missing output then tells */
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  char *said;
  size_t bytes;
  if (os_read_file(job->paths[LOG], GIB, &said, &bytes) == 0) fputs(said, job->log);
  free(said);
  return status ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

static nvrtcResult fail_on_file(const build *job, const char *path, int error) {
  fprintf(job->log, "The simulator can't use %s: %s. Check TMPDIR.\n", path, strerror(error));
  return error == ENOMEM ? NVRTC_ERROR_OUT_OF_MEMORY : NVRTC_ERROR_COMPILATION;
}

/* With a name, the text is the user's source, and messages call it that. */
static nvrtcResult write_file(const build *job, size_t which, const char *text, const char *name) {
  FILE *const out = fopen(job->paths[which], "we");
  if (!out) return fail_on_file(job, job->paths[which], errno);
  if (name) {
    fputs(job->directive_text, out);
    fputs("#line 1 \"", out);
    for (; *name; name++) fprintf(out, *name == '"' || *name == '\\' || *name == '\n' ? "\\%03o" : "%c", *name);
    fputs("\"\n", out);
  }
  const bool written = which == REWRITTEN ? rewrite_source(text, out) : fputs(text, out) >= 0;
  return fclose(out) == 0 && written ? NVRTC_SUCCESS : fail_on_file(job, job->paths[which], errno);
}

static nvrtcResult read_file(const build *job, size_t which, char **contents, size_t *bytes) {
  const int error = os_read_file(job->paths[which], GIB, contents, bytes);
  return error ? fail_on_file(job, job->paths[which], error) : NVRTC_SUCCESS;
}

/* As with NVRTC, there are no system headers, and quoted ones are sought beside the source's name. */
static nvrtcResult preprocess(const build *job, const char *source, const char *name) {
  for (size_t i = 0; i < HEADERS; i++) PASS(write_file(job, i, headers[i], NULL));
  PASS(write_file(job, SOURCE, source, name));
  char beside[OS_PATH_MAX] = ".";
  if (strrchr(name, '/')) snprintf(beside, sizeof beside, "%.*s/", (int)(strrchr(name, '/') - name), name);
  const char *const flags[] = {"-E",
                               "-xc++",
                               "-nostdinc",
                               job->architecture,
                               "-iquote",
                               beside,
                               "-include",
                               job->paths[RUNTIME_HPP],
                               job->paths[SOURCE],
                               "-o",
                               job->paths[PREPROCESSED],
                               NULL};
  PASS(run_compiler(job, flags, job->preprocessor_flags));
  char *text;
  size_t bytes;
  PASS(read_file(job, PREPROCESSED, &text, &bytes));
  const nvrtcResult result = write_file(job, REWRITTEN, text, NULL);
  free(text);
  return result;
}

/* The object links no sanitizer runtime of its own: it uses the program's, whichever compiler built that. */
static nvrtcResult build_ptx(const build *job, char **ptx) {
  const char *const flags[] = {"-Og",
                               "-g",
                               "-shared",
                               "-fPIC",
                               "-fvisibility=hidden",
                               "-fno-exceptions",
                               "-fno-rtti",
                               "-fno-threadsafe-statics",
                               "-fno-strict-aliasing",
                               "-fwrapv",
                               "-fsanitize=alignment",
                               "-fsanitize-undefined-trap-on-error",
                               "-nodefaultlibs",
                               job->paths[REWRITTEN],
                               "-o",
                               job->paths[OBJECT],
                               "-lm",
                               "-lc",
                               "-lgcc",
                               NULL};
  PASS(run_compiler(job, flags, (const char *const[]){__asan_init ? "-fsanitize=address" : NULL, NULL}));
  char *bytes;
  size_t size;
  PASS(read_file(job, OBJECT, &bytes, &size));
  object code;
  if (!object_load(bytes, size, &code)) {
    fputs("The simulator can't load the compiled kernels. Is a function declared but not defined?\n", job->log);
    return NVRTC_ERROR_COMPILATION;
  }
  *ptx = image_write_ptx(&code);
  object_unload(&code);
  return *ptx ? NVRTC_SUCCESS : NVRTC_ERROR_OUT_OF_MEMORY;
}

static nvrtcResult build_in_folder(build *job, const char *source, const char *name, char **ptx) {
  const char *const temporary = secure_getenv("TMPDIR");
  snprintf(job->folder, sizeof job->folder, "%s/cuprum-sim-XXXXXX", temporary && *temporary ? temporary : "/tmp");
  if (!mkdtemp(job->folder)) return fail_on_file(job, job->folder, errno);
  for (size_t i = 0; i < FILES; i++)
    snprintf(job->paths[i], sizeof job->paths[i], "%s/%.14s", job->folder, file_names[i]);
  nvrtcResult result = preprocess(job, source, name);
  if (!result) result = build_ptx(job, ptx);
  for (size_t i = 0; i < FILES; i++) unlink(job->paths[i]);
  rmdir(job->folder);
  return result;
}

nvrtcResult compile_source(const char *source, const char *name, int count, const char *const *flags, char **ptx,
                           char **log) {
  *ptx = *log = NULL;
  size_t log_bytes;
  build *const job = calloc(1, sizeof *job);
  const bool ready = job && (job->log = open_memstream(log, &log_bytes)) &&
                     (job->directives = open_memstream(&job->directive_text, &job->directive_bytes));
  nvrtcResult result = ready ? translate_flags(job, count, flags) : NVRTC_ERROR_OUT_OF_MEMORY;
  if (ready && fclose(job->directives) != 0) result = NVRTC_ERROR_OUT_OF_MEMORY;
  if (!result) result = build_in_folder(job, source, name, ptx);
  if (job && job->log) fclose(job->log);
  if (job) free(job->directive_text);
  free(job);
  return result;
}
