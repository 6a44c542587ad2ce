/* Reading the values of arguments. */
#include "command.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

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
  const char *const power = *unit ? strchr(units, toupper((unsigned char)*unit)) : nullptr;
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
                                 ? cupr_device_get((int)strtol(digits, nullptr, 10), &device)
                                 : cupr_device_find(text, &device);
  if (status == CUPR_ERR_ARGUMENT && !cupr_device_count(&(int){}))
    fail_usage("%s, nor a GPU's number", cupr_error_message());
  must(status);
  return device;
}
