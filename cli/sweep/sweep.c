/* The sweep's arguments, and its rounds. */
#include "sweep/sweep.h"

#include <ifaddrs.h>
#include <mpi.h>
#include <netdb.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { INTERFACE = LONG_ONLY, SLOW };

// clang-format off
static const usage USAGE = {
  .summary = "usage: mpirun -n N cuprum sweep [OPTION...] TEST [FLAG...]\n"
    "Runs a test such as write_bw, with its flags, from each rank to each other, in rounds that use no rank twice.\n"
    "In a flag or in --interface, {local} stands for the rank's number on its machine.\n",
  .options = (const option_row[]){
    {INTERFACE, "interface", "NAME", "meet at this interface's address, as -R needs (default: at the machine's name)"},
    {SLOW, "slow", "N", "name the ranks and links under N percent of the good ones (default 80)"},
    REPORTING_OPTIONS,
    {0}},
  .options_first = true,
  .notes = "Ctrl-C keeps what has been measured, if the launcher passes a signal on before it kills the ranks.\n\n"
    "Example:\n"
    "  srun --ntasks-per-node 8 cuprum sweep --save fabric.html write_bw -D 4 --use_cuda={local} -d mlx5_{local}\n"};
// clang-format on

static reporting reported = DEFAULT_REPORTING;
static const char *interface;
static uint64_t slow_percent = 80;
static int rank, ranks;

/* Returns the test's words. */
static char **take_arguments(int argc, char **argv) {
  for (int option; (option = next_option(argc, argv, &USAGE)) != -1;) switch (option) {
    case INTERFACE: interface = optarg; break;
    case SLOW: slow_percent = number_from("--slow", optarg, 0, 100); break;
    default: reporting_take(&reported, option, optarg);
    }
  if (!reported.shown && (optind == argc || (!strstr(argv[optind], "_bw") && !strstr(argv[optind], "_lat"))))
    fail_usage("name a test, such as write_bw");
  static const char *const ours[] = {"--run_inf",      "--stay",     "--json", "--output",
                                     "--report_gbits", "--out_json", "-p",     "--port"};
  for (int i = optind; i < argc; i++)
    for (size_t j = 0; j < COUNT_OF(ours); j++)
      if (!strncmp(argv[i], ours[j], strlen(ours[j])))
        fail_usage("a sweep's test can't take %s. The sweep's own options go before the test", argv[i]);
  return argv + optind;
}

static void put_in_local_rank(char **words) {
  MPI_Comm machine;
  int local;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &local);
  MPI_Comm_free(&machine);
  for (char *at; *words; words++)
    while ((at = strstr(*words, "{local}"))) { /* the number is never the longer */
      const char *const rest = say("%d%s", local, at + strlen("{local}"));
      memcpy(at, rest, strlen(rest) + 1);
    }
}

typedef struct identity {
  char name[NAME_BYTES], address[NAME_BYTES];
} identity;

static identity own_identity(void) {
  identity made = {};
  struct ifaddrs *all = nullptr;
  gethostname(made.address, NAME_BYTES - 1);
  snprintf(made.name, NAME_BYTES, "%.200s:%d", made.address, rank);
  if (!interface) return made;
  *made.address = '\0';
  for (const struct ifaddrs *each = getifaddrs(&all) ? nullptr : all; each && !*made.address; each = each->ifa_next)
    if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET && !strcmp(each->ifa_name, interface))
      getnameinfo(each->ifa_addr, sizeof(struct sockaddr_in), made.address, NAME_BYTES, nullptr, 0, NI_NUMERICHOST);
  freeifaddrs(all);
  if (!*made.address) fail("%s has no interface \"%.40s\" with an IPv4 address", made.name, interface);
  return made;
}

/* Ranks meet when their sum is the round. The one that would meet itself meets the last, or rests. */
static int partner_of(int which, int round) {
  const int ring = ranks - 1 + ranks % 2;
  if (which == ring) return (round % 2 ? round + ring : round) / 2;
  const int other = (round - which + ring) % ring;
  return other != which ? other : ring < ranks ? ring : -1;
}

/* Either side may have an error to tell. Only the client has figures. */
static void play(char *const *words, const identity *all, int partner, bool as_client, char outcome[OUTCOME_BYTES]) {
  unsigned port;
  int failed;
  child server;
  if (as_client) {
    MPI_Recv(&port, 1, MPI_UNSIGNED, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (port && !interrupted) child_run_client(words, all[partner].address, port, outcome);
    MPI_Send(&(int){port && (interrupted || strstr(outcome, "\"error\""))}, 1, MPI_INT, partner, 0, MPI_COMM_WORLD);
    return;
  }
  port = child_serve(&server, words, interface ? all[rank].address : nullptr);
  MPI_Send(&port, 1, MPI_UNSIGNED, partner, 0, MPI_COMM_WORLD);
  MPI_Request done; /* waiting by MPI's own polling would take a CPU from the test */
  MPI_Irecv(&failed, 1, MPI_INT, partner, 0, MPI_COMM_WORLD, &done);
  for (int over = 0; MPI_Test(&done, &over, MPI_STATUS_IGNORE), !over;) usleep(1000);
  if (failed) kill(server.id, SIGKILL); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): MPI_Test ended the request
  child_end(&server, outcome);
  if (failed) *outcome = '\0';
}

static json_t *row_from(const json_t *figures) {
  static const char *const times[][2] = {{"min_ns", "t_min"},
                                         {"p50_ns", "t_typical"},
                                         {"p99_ns", "percentile_99"},
                                         {"p999_ns", "percentile_99.9"},
                                         {"max_ns", "t_max"}};
  json_t *const row = checked(json_pack("{ss sI sb}", "memory", text_in(figures, "memory"), "bytes",
                                        (json_int_t)number_in(figures, "MsgSize"), "pair", true));
  if (has(figures, "MsgRate"))
    row_set_bandwidth(row, &(double){number_in(figures, "MsgRate") * number_in(figures, "MsgSize") / 1e3}, 1, 0);
  for (size_t i = 0; i < COUNT_OF(times) && has(figures, "t_typical"); i++)
    json_object_set_new(row, times[i][0], json_real(1e3 * number_in(figures, times[i][1])));
  return row;
}

static void record(json_t *results, const char *test, const char *from, const char *to, const char *outcome) {
  json_t *const figures = json_loads(outcome, 0, nullptr);
  if (has(figures, "error") || has(figures, "tps_average")) {
    results_note(results, "failures",
                 say("%s > %s: %s", from, to,
                     has(figures, "error") ? text_in(figures, "error") : "with -D there is no median latency. Use -n"));
  } else if (figures) {
    json_t *const row = checked(json_pack("{ss so so}", "test", test, "from", json_text(from), "to", json_text(to)));
    json_object_update_new(row, row_from(figures));
    json_array_append_new(json_object_get(results, "results"), row);
    if (json_is_true(json_object_get(figures, "simulated"))) json_object_set_new(results, "simulated", json_true());
  }
  json_decref(figures);
}

static void run_rounds(char *const *words, json_t *results) {
  identity *const all = checked(calloc((size_t)ranks, sizeof *all)), mine = own_identity();
  char (*const outcomes)[OUTCOME_BYTES] = checked(calloc((size_t)ranks, OUTCOME_BYTES));
  const int rounds = ranks - 1 + ranks % 2;
  MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all, sizeof mine, MPI_BYTE, MPI_COMM_WORLD);
  json_object_set_new(results, "ranks", json_array());
  for (int i = 0; i < ranks; i++) json_array_append_new(json_object_get(results, "ranks"), json_text(all[i].name));
  int stopping = 0;
  for (int turn = 0; turn < 2 * rounds; turn++) {
    char outcome[OUTCOME_BYTES] = "";
    const int partner = partner_of(rank, turn / 2);
    if (!rank) progress_of((size_t)turn, 2 * (size_t)rounds), progress("%s", *words);
    if (partner >= 0) play(words, all, partner, (rank < partner) != turn % 2, outcome);
    MPI_Allreduce(&(int){interrupted}, &stopping, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    if (stopping) break; /* this turn's failures would be the signal's, and not the links' */
    MPI_Allgather(outcome, OUTCOME_BYTES, MPI_CHAR, outcomes, OUTCOME_BYTES, MPI_CHAR, MPI_COMM_WORLD);
    for (int i = 0; !rank && i < ranks; i++) {
      const int other = partner_of(i, turn / 2), client = (i < other) != turn % 2 ? i : other;
      const int from =
          strncmp(*words, "read", strlen("read")) != 0 ? client : i + other - client; /* as the data goes */
      if (other >= 0) record(results, *words, all[from].name, all[i + other - from].name, outcomes[i]);
    }
  }
  progress_end();
  results_end(results, stopping);
  free(all), free(outcomes);
}

static int report_sweep(json_t *results) {
  if (has(results, "ranks")) reported.write_table = write_matrix;
  reporting_check(&reported, results);
  name_the_slow(results, (double)slow_percent / 100);
  return report(&reported, results);
}

int main(int argc, char **argv) {
  static json_t *results;
  command_name = "sweep";
  char **const words = take_arguments(argc, argv);
  results = reported.shown ? results_read(reported.shown) : results_new(false);
  if (reported.shown) {
    forget_verdicts(results);
    json_object_set_new(results, "warnings", json_array());
    return flushed(report_sweep(results));
  }
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks < 2) MPI_Finalize(), fail_usage("a sweep needs two ranks or more. Start it with mpirun or srun");
  for (size_t i = 0; !rank && i < COUNT_OF(reported.saved) && reported.saved[i]; i++) check_writable(reported.saved[i]);
  put_in_local_rank(argv + 1);
  catch_interrupts();
  run_rounds(words, results);
  /* A launcher that is ending the job may never answer MPI_Finalize, and kills every rank once one has gone. */
  const int code = rank ? EXIT_SUCCESS : report_sweep(results);
  MPI_Finalize();
  return flushed(code);
}
