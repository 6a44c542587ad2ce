/* What the subcommands share. The code is in common/. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <cuprum/cuprum.h>
#include <getopt.h>
#include <jansson.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum { EXIT_USAGE = 2, MOST_GPUS = 64 };

/* Each gets its own name as argv[0], and returns the exit code. */
int info_main(int argc, char **argv);
int bench_main(int argc, char **argv);
int occupancy_main(int argc, char **argv);
int rdma_main(int argc, char **argv);

/* fail.c */
/* The subcommand that is running, for messages. */
extern const char *command_name;
/* A line on standard error. */
PRINTF_LIKE(1) void warn(const char *format, ...);
/* What fail() prints, for an on_failure that wants it too. */
void print_failure(const char *message);
/* These exit: with 1, and with 2. */
[[noreturn]] PRINTF_LIKE(1) void fail(const char *format, ...);
[[noreturn]] PRINTF_LIKE(1) void fail_usage(const char *format, ...);
/* If it is set, fail() calls it once, in place of printing the message. It may leave by longjmp. */
extern void (*on_failure)(const char *message);
/* Exits with the library's message, unless the status is CUPR_OK. */
void must(cupr_status status);
/* Returns the exit code, unless what went to standard output was lost. Then it fails. */
int flushed(int code);
/* Exits if there is no memory. */
void *checked(void *allocated);

/* options.c */
enum { LONG_ONLY = 256 };

/* A row with only its help is a heading, and an empty one ends the table. */
typedef struct option_row {
  int code;          /* its letter, or a number from LONG_ONLY on */
  const char *name;  /* NULL if it has only the letter */
  const char *value; /* as "N", "RC|UC|UD", or "[GPU]" if it may be left out. FILE and FOLDER are completed */
  const char *help;
} option_row;

typedef struct usage {
  const char *summary, *notes; /* the help before and after the options */
  const option_row *options;
  bool options_first; /* they end at the first other word */
} usage;

/* The next option's code, or -1, with optarg and optind as getopt sets them. Exits on --help and on a mistake. */
int next_option(int argc, char **argv, const usage *of);

/* arguments.c */
/* These exit unless the text is in range. A size may be 65536, 64K, 64KiB or 1.5G: units are powers of 1024. */
uint64_t number_from(const char *flag, const char *text, uint64_t least, uint64_t most);
uint64_t size_from(const char *flag, const char *text, uint64_t least, uint64_t most);
/* The index of a name, which may also be given by its index. */
size_t choice_from(const char *flag, const char *text, const char *const *names, size_t count);
/* By ordinal, PCI address or UUID. */
cupr_device *device_from(const char *text);

/* system.c */
double seconds_now(void);
/* Exits unless the file could be written. It is not touched. */
void check_writable(const char *path);
/* The path of a file in this program's folder, from say(). */
const char *beside_us(const char *name);

/* text.c */
/* A text of up to 1 KiB that lasts for this thread's next 63 calls. */
PRINTF_LIKE(1) const char *say(const char *format, ...);
/* Outside text, with what is not printable UTF-8 replaced. The result is from malloc. */
char *printable(const char *text);
void write_printable(FILE *out, const char *before, const char *text, const char *after);

/* progress.c */
/* After the call, SIGTERM, SIGHUP and the first SIGINT only set the flag, and break off a wait. */
void catch_interrupts(void);
extern _Atomic bool interrupted;
/* One line on standard error, if that is a terminal. */
PRINTF_LIKE(1) void progress(const char *format, ...);
void progress_of(size_t done, size_t all);
void progress_end(void);

/* json.c */
/* These take any JSON, and give "" or 0 for what is missing. */
const char *text_in(const json_t *object, const char *key);
double number_in(const json_t *object, const char *key);
bool has(const json_t *object, const char *key); /* and it is not null */
json_t *json_text(const char *text);             /* made printable */
typedef void json_writer(FILE *out, const json_t *value);
void write_json(FILE *out, const json_t *value);
/* Returns why it could not, in a text from say(), or NULL. */
const char *save_file(const char *path, json_writer *write, const json_t *value);
/* Writes it to standard output, and frees it. */
void print_json(json_t *value);

#endif
