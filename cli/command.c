#include "command.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

const char *command_name = "";

void (*on_failure)(const char *message);

__attribute__((format(printf, 1, 0))) static char *message_from(const char *format, va_list arguments) {
  static char *message; /* reachable until exit */
  char *const earlier = message;
  if (vasprintf(&message, format, arguments) < 0) fputs("cuprum: out of memory\n", stderr), exit(EXIT_FAILURE);
  free(earlier);
  progress_end();
  fflush(stdout);
  return message;
}

void fail(const char *format, ...) {
  void (*const handler)(const char *) = on_failure;
  va_list arguments;
  va_start(arguments, format);
  const char *const message = message_from(format, arguments);
  va_end(arguments);
  on_failure = NULL;
  if (handler)
    handler(message);
  else
    fprintf(stderr, "cuprum%s%s: %s\n", *command_name ? " " : "", command_name, message);
  exit(EXIT_FAILURE);
}

void warn(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "warning: %s\n", message_from(format, arguments));
  va_end(arguments);
}

void fail_usage(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *const message = message_from(format, arguments), *const gap = *command_name ? " " : "";
  va_end(arguments);
  fprintf(stderr, "cuprum%s%s: %s\nTry 'cuprum%s%s --help'.\n", gap, command_name, message, gap, command_name);
  exit(EXIT_USAGE);
}

const char *say(const char *format, ...) {
  static _Thread_local char texts[64][1024];
  static _Thread_local size_t next;
  char *const text = texts[next++ % COUNT_OF(texts)];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof *texts, format, arguments);
  va_end(arguments);
  return text;
}

bool simulated(void) {
  cupr_driver_info driver;
  must(cupr_driver_describe(&driver));
  return driver.simulated;
}

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void must(cupr_status status) {
  if (status) fail("%s", cupr_error_message());
}

void *checked(void *allocated) {
  if (!allocated) fail("out of memory");
  return allocated;
}

int next_option(int argc, char **argv, const char *letters, const struct option *options, const char *help) {
  char all[128];
  snprintf(all, sizeof all, "%s:h%s", *letters == '+' ? "+" : "", letters + (*letters == '+'));
  const int found = getopt_long(argc, argv, all, options, NULL);
  if (found == 'h') fputs(help, stdout), exit(EXIT_SUCCESS);
  if (found == ':') fail_usage("%s needs a value", argv[optind - 1]);
  if (found == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0) fail_usage("there is no option -%c", optopt);
  if (found == '?')
    fail_usage(optopt ? "%s takes no value" : "%s is not an option, or not the start of only one", argv[optind - 1]);
  return found;
}

static const char *skip_blanks(const char *text) { return text + strspn(text, " \t\r\n"); }

uint64_t number_from(const char *flag, const char *text, uint64_t least, uint64_t most) {
  char *end;
  errno = 0;
  const uint64_t number = strtoull(text, &end, 10);
  if (!isdigit((unsigned char)*skip_blanks(text)) || errno || *skip_blanks(end) || number < least || number > most)
    fail_usage("%s is \"%.40s\", but must be a whole number from %" PRIu64 " to %" PRIu64, flag, text, least, most);
  return number;
}

uint64_t size_from(const char *flag, const char *text, uint64_t least, uint64_t most) {
  static const char units[] = "KMGT";
  const char *const digits = skip_blanks(text), *unit = skip_blanks(digits + strspn(digits, "0123456789."));
  const char *const power = *unit ? strchr(units, toupper((unsigned char)*unit)) : NULL;
  if (power) unit += 1 + (tolower((unsigned char)unit[1]) == 'i');
  unit += toupper((unsigned char)*unit) == 'B';
  char *end;
  const long double bytes = strtold(digits, &end) * (power ? (long double)(1ULL << 10 * (power - units + 1)) : 1);
  if (end == digits || end != digits + strspn(digits, "0123456789.") || *skip_blanks(unit) ||
      (!power && strchr(digits, '.')))
    fail_usage("%s is \"%.40s\", but must be a size such as 65536, 64K, 64KiB or 1.5G", flag, text);
  if (bytes < (long double)least || bytes > (long double)most)
    fail_usage("%s is %.40s, but must be from %" PRIu64 " to %" PRIu64 " bytes", flag, text, least, most);
  return (uint64_t)roundl(bytes);
}

size_t choice_from(const char *flag, const char *text, const char *const *names, size_t count) {
  const char *list = "";
  for (size_t i = 0; i < count; i++) {
    if (!strcasecmp(text, names[i]) || !strcmp(text, say("%zu", i))) return i;
    list = say("%s%s%s", list, !i ? "" : i + 1 < count ? ", " : " or ", names[i]);
  }
  fail_usage("%s is \"%.40s\", but must be %s", flag, text, list);
}

cupr_device *device_from(const char *text) {
  cupr_device *device;
  const char *const digits = skip_blanks(text);
  const size_t length = strspn(digits, "0123456789");
  const cupr_status status = length && length < 10 && !*skip_blanks(digits + length)
                                 ? cupr_device_get((int)strtol(digits, NULL, 10), &device)
                                 : cupr_device_find(text, &device);
  if (status == CUPR_ERR_ARGUMENT && !cupr_device_count(&(int){0}))
    fail_usage("%s, nor a GPU's number", cupr_error_message());
  must(status);
  return device;
}

void check_writable(const char *path) {
  char folder[PATH_MAX];
  struct stat status;
  snprintf(folder, sizeof folder, "%s", path);
  const bool exists = stat(path, &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) fail("cannot write %s: it is a folder", path);
  if (access(exists ? path : dirname(folder), W_OK) != 0) fail("cannot write %s: %s", path, strerror(errno));
}

const char *beside_us(const char *name) {
  char path[PATH_MAX];
  if (!realpath("/proc/self/exe", path)) fail("cannot find this program's folder: %s", strerror(errno));
  return say("%s/%s", dirname(path), name);
}

char *printable(const char *text) {
  static locale_t utf8;
  if (!utf8) utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
  const locale_t before = uselocale(utf8);
  char *const copy = checked(strdup(text));
  for (char *at = copy; *at;) {
    wchar_t character;
    const size_t length = mbrtowc(&character, at, strnlen(at, MB_LEN_MAX), &(mbstate_t){0});
    if (length <= MB_LEN_MAX && iswprint((wint_t)character))
      at += length;
    else
      *at++ = '?';
  }
  uselocale(before);
  return copy;
}

json_t *json_text(const char *text) {
  char *const clean = printable(text);
  json_t *const value = json_string(clean);
  free(clean);
  return checked(value);
}

void write_json(FILE *out, const json_t *value) {
  json_dumpf(value, out, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
  fputc('\n', out);
}

void print_json(json_t *value) {
  write_json(stdout, checked(value));
  json_decref(value);
}
