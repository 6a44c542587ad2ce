#include "flags.h"

#include <string.h>

/* The value of "-Ifolder", "-I=folder" or "--include-path=folder"; or the next flag, if this one is bare. */
static const char *value_of(const char *const *flags, int count, int *at, const char *brief, const char *full) {
  const char *const flag = flags[*at];
  const char *const name = strncmp(flag, full, strlen(full)) == 0     ? full
                           : strncmp(flag, brief, strlen(brief)) == 0 ? brief
                                                                      : nullptr;
  if (!name) return nullptr;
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

static bool asks_to_relocate(const char *flag) {
  const char *const name = flag + strspn(flag, "-");
  return !strcmp(name, "dc") || !strcmp(name, "device-c") || !strcmp(name, "rdc=true") ||
         !strcmp(name, "relocatable-device-code=true");
}

/* The user's macros come after our header, whose own short names they would otherwise replace. */
static void add_directive(translation *job, char kind, const char *value) {
  const int name = (int)strcspn(value, "=");
  if (kind == 'D') fprintf(job->directives, "#define %.*s %s\n", name, value, value[name] ? value + name + 1 : "1");
  if (kind == 'U') fprintf(job->directives, "#undef %s\n", value);
  if (kind == 'i') fprintf(job->directives, "#include \"%s\"\n", value);
}

nvrtcResult translate_flags(translation *job, int count, const char *const *flags) {
  static const char *const passed[][2] = {
      {"-D", "--define-macro"}, {"-U", "--undefine-macro"}, {"-I", "--include-path"}, {"-include", "--pre-include"}};
  REQUIRE(count <= MAX_FLAGS, NVRTC_ERROR_INVALID_INPUT);
  const char **next = job->preprocessor_flags, *value = nullptr;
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
      architecture = strtol(strchr(value, '_') + 1, nullptr, 10);
    } else if (asks_to_relocate(flags[at])) {
      job->relocatable = true;
    } else if (!is_harmless(flags[at])) {
      fprintf(job->log, "nvrtc: error: unrecognized option %s found\n", flags[at]);
      return NVRTC_ERROR_INVALID_OPTION;
    }
  }
  snprintf(job->architecture, sizeof job->architecture, "-D__CUDA_ARCH__=%d", (int)architecture * 10);
  return NVRTC_SUCCESS;
}
