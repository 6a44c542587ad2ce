#include "base/error.h"

#include "base/suspects.h"
#include "os/thread.h"

#include <stdarg.h>
#include <string.h>

static thread_local struct {
  char text[512];
  char *long_text; /* a compiler's log does not fit above */
  CUresult code;
  unsigned muted;
} last;

void error_mute(void) { last.muted++; }

cupr_status error_unmute(cupr_status passed_through) { return last.muted--, passed_through; }

__attribute__((format(printf, 2, 0))) static void set_message(CUresult code, const char *format, va_list arguments) {
  if (last.muted) return;
  va_list again;
  va_copy(again, arguments);
  const size_t bytes = (size_t)vsnprintf(last.text, sizeof last.text, format, arguments) + 1;
  last.long_text = bytes > sizeof last.text ? os_thread_buffer(bytes) : nullptr;
  if (last.long_text) vsnprintf(last.long_text, bytes, format, again);
  va_end(again);
  last.code = code > 0 ? code : 0;
}

void error_set(CUresult code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  set_message(code, format, arguments);
  va_end(arguments);
}

cupr_status error_set_result(CUresult result, const char *format, ...) {
  char what[sizeof last.text];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  const result_meaning *const meaning = result_meaning_of(result);
  const char *const words = driver_log_take(result);
  char launched[1024] = "";
  const bool lost = meaning->status == CUPR_ERR_DEVICE_LOST;
  if (lost) suspects_describe(launched, sizeof launched);
  if (meaning->name)
    error_set(result, "%s: %s (%s, %d)%s%s%s%s", what, meaning->text, meaning->name, result,
              *words ? ". The driver says: " : "", words, launched,
              lost ? ". This GPU can't be used again until the process restarts" : "");
  else
    error_set(result, "%s: %s", what, meaning->text);
  return meaning->status;
}

void error_prefix(const char *format, ...) {
  char words[sizeof last.text], before[sizeof last.text];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(words, sizeof words, format, arguments);
  va_end(arguments);
  memcpy(before, last.text, sizeof before);
  error_set(last.code, "%s%s", words, before);
}

void error_append(const char *log) {
  char before[sizeof last.text];
  memcpy(before, last.text, sizeof before);
  size_t length = strlen(log);
  while (length && log[length - 1] == '\n') length--;
  error_set(last.code, "%s\n%.*s", before, (int)min_size(length, INT32_MAX / 2), log);
}

const char *cupr_error_message(void) { return last.long_text ? last.long_text : last.text; }

int cupr_error_driver_code(void) { return last.code; }

const char *cupr_status_name(cupr_status status) {
#define NAME(status) [status] = #status
  static const char *const names[] = {NAME(CUPR_OK),
                                      NAME(CUPR_ERR_ARGUMENT),
                                      NAME(CUPR_ERR_NO_DRIVER),
                                      NAME(CUPR_ERR_NO_DEVICE),
                                      NAME(CUPR_ERR_UNSUPPORTED),
                                      NAME(CUPR_ERR_OUT_OF_MEMORY),
                                      NAME(CUPR_ERR_NOT_FOUND),
                                      NAME(CUPR_ERR_COMPILE),
                                      NAME(CUPR_ERR_CAPTURE),
                                      NAME(CUPR_ERR_IO),
                                      NAME(CUPR_ERR_DEVICE_LOST),
                                      NAME(CUPR_ERR_FORKED),
                                      NAME(CUPR_ERR_DRIVER)};
  return (size_t)status < COUNT_OF(names) ? names[status] : "an unknown cupr_status";
}

const char *cupr_version(void) { return CUPRUM_VERSION; }
