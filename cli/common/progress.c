/* A line of progress on a terminal, and stopping on Ctrl-C. */
#include "command.h"

#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>

_Atomic bool interrupted;
static char counter[48];
static bool shown;

static void note_interrupt(int) { interrupted = true; }

void catch_interrupts(void) {
  sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND}, nullptr);
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = note_interrupt}, nullptr); /* timeout(1) sends two */
  if (signal(SIGHUP, note_interrupt) == SIG_IGN) signal(SIGHUP, SIG_IGN);         /* under nohup */
}

void progress_of(size_t done, size_t all) { snprintf(counter, sizeof counter, "[%zu/%zu] ", done + 1, all); }

void progress(const char *format, ...) {
  struct winsize terminal;
  char line[256];
  va_list arguments;
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) != 0) return;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  fprintf(stderr, "\r%.*s\033[K", terminal.ws_col ? terminal.ws_col - 1 : 79, say("%s%s", counter, line));
  shown = true;
}

void progress_end(void) {
  if (shown) fputs("\r\033[K", stderr);
  shown = false;
}
