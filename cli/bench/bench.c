/* cuprum bench: its arguments, and the order of things. */
#include "bench/bench.h"
#include "machine/machine.h"

#include <ctype.h>
#include <string.h>

enum { GPU = LONG_ONLY, MEMORY, HINT, SIZE, SWEEP, LATENCY };

// clang-format off
static const usage USAGE = {
  .summary = "usage: cuprum bench [TEST...] [OPTION...]\n"
    "Measures how fast data moves between the host and each GPU, within a GPU, and between GPUs. It checks every\n"
    "byte. A test is a name or number from --list, as nvbandwidth has them. By default, all run.\n",
  .options = (const option_row[]){
    {'l', "list", nullptr, "list the tests"},
    {'t', "testcase", "TEST", "the same as TEST; several may have commas between"},
    {'p', "prefix", "TEXT", "the tests whose names start so"},
    {GPU, "gpu", "GPU", "a number, PCI address or UUID; may be repeated or have commas (default: all)"},
    {MEMORY, "memory", "pinned|registered|pageable|managed|device|all", "the kind at the host's end (default pinned)"},
    {HINT, "hint", "none|host|device|read-mostly|all", "for managed and pageable memory (default none)"},
    {SIZE, "size", "SIZE", "as 65536, 64K, 64KiB or 1.5G (default 512M; with --latency, 8)"},
    {'b', nullptr, "N", "the size in MiB"},
    {SWEEP, "sweep", nullptr, "each power of two from 2 bytes up to the size (default 512M; with --latency, 1M)"},
    {LATENCY, "latency", nullptr, "time single copies, from the call until they are seen done"},
    {'i', "samples", "N", "for each figure (default 5; with --latency, 1000)"},
    REPORTING_OPTIONS,
    {'j', nullptr, nullptr, "the same as --json"},
    {0}},
  .notes = "GB/s is 10^9 bytes a second. Ctrl-C keeps what has been measured. The exit code is 1 if data arrived\n"
    "wrong, a figure failed --min or --compare, or the run was cut short.\n\n"
    "Examples:\n"
    "  cuprum bench --min 80% --save today.json\n"
    "  cuprum bench host_to_device_memcpy_ce --memory all --hint all --sweep --save curves.html\n"
    "  cuprum bench -p device_to_device --gpu 0,0000:3b:00.0 --compare today.json\n"};
// clang-format on

static request wanted;
static reporting reported = DEFAULT_REPORTING;
static json_t *results;

static void take_test(const char *text) {
  size_t index = 0;
  while (index < TESTS && strcasecmp(tests[index].name, text) != 0) index++;
  if (isdigit((unsigned char)*text)) index = number_from("a test's number", text, 0, TESTS - 1);
  if (index == TESTS) fail_usage("there is no test \"%.60s\". cuprum bench --list shows them", text);
  wanted.tests[index] = wanted.named = true;
}

static void take_prefix(const char *text) {
  bool any = false;
  for (size_t i = 0; i < TESTS; i++)
    if (strncasecmp(tests[i].name, text, strlen(text)) == 0) wanted.tests[i] = any = true;
  if (!any) fail_usage("no test's name starts with \"%.60s\". cuprum bench --list shows them", text);
}

static void take_gpu(const char *text) {
  cupr_device *const gpu = device_from(text);
  size_t at = 0;
  while (at < wanted.gpu_count && wanted.gpus[at] != gpu) at++;
  wanted.gpus[at] = gpu;
  wanted.gpu_count += at == wanted.gpu_count;
}

static void take_choice(const char *flag, const char *text, const char *const *names, bool *chosen, size_t count) {
  if (strcasecmp(text, "all") == 0)
    memset(chosen, true, count);
  else
    chosen[choice_from(flag, text, names, count)] = true;
}

static void take_kind(const char *text) { take_choice("--memory", text, kind_names, wanted.kinds, MEMORY_KINDS); }
static void take_hint(const char *text) { take_choice("--hint", text, hint_names, wanted.hints, MEMORY_HINTS); }

static void take_each(const char *flag, char *list, void (*take)(const char *text)) {
  char *rest, *word = strtok_r(list, ", \t\r\n", &rest);
  if (!word) fail_usage("%s is empty", flag);
  for (; word; word = strtok_r(nullptr, ", \t\r\n", &rest)) take(word);
}

[[noreturn]] static void list_tests(void) {
  for (size_t i = 0; i < TESTS; i++) printf("%2zu  %s\n", i, tests[i].name);
  exit(flushed(EXIT_SUCCESS));
}

static void take_arguments(int argc, char **argv) {
  for (int option; (option = next_option(argc, argv, &USAGE)) != -1;) switch (option) {
    case 'l': list_tests();
    case 't': take_each("-t", optarg, take_test); break;
    case 'p': take_each("--prefix", optarg, take_prefix); break;
    case 'b': wanted.bytes = number_from("-b", optarg, 1, 1 << 24) << 20; break;
    case 'i': wanted.samples = number_from("--samples", optarg, 1, 1000000); break;
    case GPU: take_each("--gpu", optarg, take_gpu), reported.some_gpus = true; break;
    case MEMORY: take_each("--memory", optarg, take_kind); break;
    case HINT: take_each("--hint", optarg, take_hint); break;
    case SIZE: wanted.bytes = size_from("--size", optarg, 1, 1ULL << 44); break;
    case SWEEP: wanted.sweep = true; break;
    case LATENCY: wanted.latency = true; break;
    default: reporting_take(&reported, option == 'j' ? REPORT_JSON : option, optarg);
    }
  while (optind < argc) take_each("a test", argv[optind++], take_test);
}

static bool any(const bool *chosen, size_t count) { return memchr(chosen, true, count); }

/* With --memory all, a hint is for the kinds that take one. */
static void fill_in_defaults(void) {
  int count;
  if (!any(wanted.tests, TESTS)) memset(wanted.tests, true, TESTS);
  if (!any(wanted.kinds, MEMORY_KINDS)) wanted.kinds[CUPR_MEMORY_PINNED] = true;
  if (!any(wanted.hints, MEMORY_HINTS)) wanted.hints[CUPR_HINT_NONE] = true;
  const bool hints_are_unused = any(wanted.hints + 1, MEMORY_HINTS - 1) && !wanted.kinds[CUPR_MEMORY_MANAGED] &&
                                !wanted.kinds[CUPR_MEMORY_PAGEABLE];
  for (unsigned kind = 0; kind < MEMORY_KINDS && memchr(wanted.kinds, false, MEMORY_KINDS); kind++)
    if (wanted.kinds[kind] && !takes_hints((cupr_memory_kind)kind) &&
        (!wanted.hints[CUPR_HINT_NONE] || hints_are_unused))
      fail_usage(
          "%s memory takes no hint: only managed and pageable memory can move. Choose one of those with --memory",
          kind_names[kind]);
  if (wanted.latency && (reported.least > 0 || reported.least_share > 0))
    fail_usage("--min is for bandwidth. Judge latency with --compare");
  if (!wanted.bytes) wanted.bytes = !wanted.latency ? 512 << 20 : wanted.sweep ? 1 << 20 : 8;
  if (!wanted.samples) wanted.samples = wanted.latency ? 1000 : 5;
  must(cupr_device_count(&count));
  for (int ordinal = wanted.gpu_count ? count : 0; ordinal < count; ordinal++) take_gpu(say("%d", ordinal));
}

static size_t trial_count, trials_done;

/* Managed memory must fit the GPU whole: a GPU that is asked for more can hang. */
static void check_room(const trial *next) {
  const uint64_t source = buffer_bytes(next, &wanted);
  uint64_t on_host = 0, on_gpu[MOST_GPUS] = {};
  for (const flow *each = next->flows; each < next->flows + next->flow_count; each++)
    for (int side = 0; side < 2; side++) {
      const cupr_device *const end = side ? each->to : each->from;
      const uint64_t bytes = side ? target_bytes(next, source) : source;
      if (end || next->kind <= CUPR_MEMORY_MANAGED || next->hint > CUPR_HINT_HOST)
        on_gpu[cupr_device_ordinal(end ? end : each->worker)] += bytes;
      if (!end && next->kind != CUPR_MEMORY_DEVICE) on_host += bytes;
    }
  for (size_t i = 0; i <= wanted.gpu_count; i++) {
    const bool host = i == wanted.gpu_count;
    const uint64_t needed = host ? on_host : on_gpu[cupr_device_ordinal(wanted.gpus[i])];
    size_t room = host ? free_host_bytes() : SIZE_MAX;
    if (!host && needed) must(cupr_device_free_bytes(wanted.gpus[i], &room));
    if (needed > room - room / 50)
      fail("%s needs %.0f MiB of %s, which has %zu MiB free. Give a smaller --size", next->test->name,
           (double)needed / (1 << 20), host ? "the host" : say("GPU %d", cupr_device_ordinal(wanted.gpus[i])),
           room >> 20);
  }
  trial_count++;
}

static void run_next(const trial *next) {
  progress_of(trials_done++, trial_count);
  if (!interrupted) run_trial(next, &wanted, results);
}

/* What was measured before a failure is reported too. */
static void report_failure(const char *message) {
  results_note(results, "failures", message);
  report(&reported, results);
}

static void describe_gpus(void) {
  json_t *const devices = checked(json_array());
  for (size_t i = 0; i < wanted.gpu_count; i++) json_array_append_new(devices, gpu_json(wanted.gpus[i]));
  json_object_set_new(results, "devices", devices);
}

int bench_main(int argc, char **argv) {
  take_arguments(argc, argv);
  const char *const shown = reported.shown;
  cupr_driver_info driver;
  if (!shown) fill_in_defaults();
  results = shown ? results_read(shown) : results_new(simulated());
  reporting_check(&reported, results);
  if (shown) return forget_verdicts(results), report(&reported, results);
  must(cupr_driver_describe(&driver));
  json_object_set_new(results, "cuda", json_string(version_text(driver.version)));
  plan(&wanted, results, check_room);
  const json_t *const refusal = json_array_get(json_object_get(results, "failures"), 0);
  if (refusal || !trial_count)
    fail("%s", refusal ? json_string_value(refusal) : "none of these tests can run on these GPUs");
  describe_gpus();
  catch_interrupts();
  on_failure = report_failure;
  plan(&wanted, results, run_next);
  on_failure = nullptr;
  progress_end();
  describe_gpus(); /* again, for the links as they are when awake */
  results_end(results, interrupted);
  return report(&reported, results);
}
