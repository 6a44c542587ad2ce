/* What the subcommands share: reading arguments, failing, and writing JSON. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <cuprum/cuprum.h>
#include <getopt.h>
#include <jansson.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum { EXIT_USAGE = 2 };

/* Each gets its own name as argv[0], and returns the exit code. */
int occupancy_main(int argc, char **argv);

/* The subcommand that is running, for messages. */
extern const char *command_name;

/* These exit: with 1, and with 2. */
PRINTF_LIKE(1) _Noreturn void fail(const char *format, ...);
PRINTF_LIKE(1) _Noreturn void fail_usage(const char *format, ...);
/* Exits with the library's message, unless the status is CUPR_OK. */
void must(cupr_status status);
/* Exits if there is no memory. */
void *checked(void *allocated);

/* getopt_long, which exits on --help and on a mistake. `letters` is its list of short options. */
int next_option(int argc, char **argv, const char *letters, const struct option *options, const char *help);

/* These exit unless the text is in range. A size may be 65536, 64K, 64KiB or 1.5G: units are powers of 1024. */
uint64_t number_from(const char *flag, const char *text, uint64_t least, uint64_t most);
uint64_t size_from(const char *flag, const char *text, uint64_t least, uint64_t most);
/* By ordinal, PCI address or UUID. */
cupr_device *device_from(const char *text);

/* Outside text, with what is not printable UTF-8 replaced. The result is from malloc. */
char *printable(const char *text);
json_t *json_text(const char *text);
/* Writes it to standard output, and frees it. */
void print_json(json_t *value);

#endif
