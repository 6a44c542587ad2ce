#include "command.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* The sweep is a program of its own, so that this one needs no MPI. */
static int sweep_main(int, char **argv) {
  execv(beside_us("cuprum-sweep"), argv);
  fail("cannot run %s: %s. It is built where MPI is installed", beside_us("cuprum-sweep"), strerror(errno));
}

static const struct command {
  const char *name, *summary;
  int (*run)(int argc, char **argv);
} commands[] = {{"info", "what is in this machine", info_main},
                {"bench", "how fast data reaches each GPU", bench_main},
                {"occupancy", "how well kernels fill a GPU, with or without one", occupancy_main},
                {"write_bw", "RDMA writes between two machines, as perftest's ib_write_bw", rdma_main},
                {"read_bw", "RDMA reads", rdma_main},
                {"send_bw", "sends, by RDMA or TCP", rdma_main},
                {"atomic_bw", "atomics", rdma_main},
                {"write_lat", "the latency of RDMA writes", rdma_main},
                {"read_lat", "of RDMA reads", rdma_main},
                {"send_lat", "of sends", rdma_main},
                {"atomic_lat", "of atomics", rdma_main},
                {"sweep", "one of those between every pair of ranks, under mpirun or srun", sweep_main}};

static void print_help(FILE *out) {
  fputs("usage: cuprum COMMAND [OPTION...]\n"
        "Tells how fast data reaches a GPU, over PCIe and RDMA.\n\n",
        out);
  for (const struct command *each = commands; each < commands + COUNT_OF(commands); each++)
    fprintf(out, "  %-12s %s\n", each->name, each->summary);
  fputs("\nEach command has --help and --json. cuprum --version gives the version.\n\n"
        "Exit codes:\n"
        "  0            success\n"
        "  1            a run or a check failed\n"
        "  2            wrong usage\n",
        out);
}

static int run_named(int argc, char **argv) {
  for (const struct command *each = commands; each < commands + COUNT_OF(commands); each++)
    if (strcmp(argv[0], each->name) == 0) return command_name = each->name, each->run(argc, argv);
  fail_usage("there is no command \"%.40s\"", argv[0]);
}

static int run(int argc, char **argv) {
  if (!strncmp(program_invocation_short_name, "ib_", 3))
    return *argv = program_invocation_short_name + 3, run_named(argc, argv);
  if (argc < 2) return print_help(stderr), EXIT_USAGE;
  if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
    return print_help(stdout), EXIT_SUCCESS;
  if (!strcmp(argv[1], "--version")) return printf("cuprum %s\n", cupr_version()), EXIT_SUCCESS;
  return run_named(argc - 1, argv + 1);
}

int main(int argc, char **argv) { return flushed(run(argc, argv)); }
