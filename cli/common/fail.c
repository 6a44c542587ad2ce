/* Warnings, and the ways out. */
#include "command.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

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

void print_failure(const char *message) {
  fprintf(stderr, "cuprum%s%s: %s\n", *command_name ? " " : "", command_name, message);
}

void fail(const char *format, ...) {
  void (*const handler)(const char *) = on_failure;
  va_list arguments;
  va_start(arguments, format);
  const char *const message = message_from(format, arguments);
  va_end(arguments);
  on_failure = nullptr;
  (handler ? handler : print_failure)(message);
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
  print_failure(message_from(format, arguments));
  va_end(arguments);
  fprintf(stderr, "Try 'cuprum%s%s --help'.\n", *command_name ? " " : "", command_name);
  exit(EXIT_USAGE);
}

void must(cupr_status status) {
  if (status) fail("%s", cupr_error_message());
}

int flushed(int code) {
  if (fflush(stdout) != 0 || ferror(stdout)) fail("cannot write the results: %s", strerror(errno));
  return code;
}

void *checked(void *allocated) {
  if (!allocated) fail("out of memory");
  return allocated;
}
