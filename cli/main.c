#include "command.h"

#include <errno.h>
#include <string.h>

static const struct command {
  const char *name, *summary;
  int (*run)(int argc, char **argv);
} commands[] = {{"info", "what is in this machine", info_main},
                {"bench", "how fast data reaches each GPU", bench_main},
                {"occupancy", "how well kernels fill a GPU, with or without one", occupancy_main}};

static void print_help(FILE *out) {
  fputs("usage: cuprum COMMAND [OPTION...]\n\n", out);
  for (const struct command *each = commands; each < commands + COUNT_OF(commands); each++)
    fprintf(out, "  %-12s %s\n", each->name, each->summary);
  fputs("\nEach command has --help and --json. The exit code is 0 for success, 1 for a failed run or check, and 2 for "
        "wrong\n"
        "usage. cuprum --version gives the version.\n",
        out);
}

static int run(int argc, char **argv) {
  if (argc < 2) return print_help(stderr), EXIT_USAGE;
  if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
    return print_help(stdout), EXIT_SUCCESS;
  if (!strcmp(argv[1], "--version")) return printf("cuprum %s\n", cupr_version()), EXIT_SUCCESS;
  for (const struct command *each = commands; each < commands + COUNT_OF(commands); each++)
    if (strcmp(argv[1], each->name) == 0) return command_name = each->name, each->run(argc - 1, argv + 1);
  fail_usage("there is no command \"%.40s\"", argv[1]);
}

int main(int argc, char **argv) {
  const int code = run(argc, argv);
  if (fflush(stdout) != 0 || ferror(stdout)) fail("cannot write the results: %s", strerror(errno));
  return code;
}
