/* Reading settings from the command line, and from a client. */
#include "rdma/settings.h"

#include "memory/buffer.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

// clang-format off
static const char SUMMARY[] =
  "usage: cuprum write_bw|read_bw|send_bw|atomic_bw|write_lat|read_lat|send_lat|atomic_lat [OPTION...] [SERVER]\n"
  "perftest's tests, with its flags. With no SERVER, it is the server. The other end may be perftest.\n";
static const char NOTES[] =
  "A choice may also be given by its place in the list, from 0.\n"
  "A link named ib_write_bw, and so on, runs that test.\n\n"
  "Example:\n"
  "  cuprum write_bw --use_cuda 0 --stay          # on one machine\n"
  "  cuprum write_bw --use_cuda 0 -a -q 4 node1   # on another\n";
// clang-format on

/* The index is twice the verb, plus 1 for latency. */
static const char *const test_names[8] = {"send_bw", "send_lat", "write_bw",  "write_lat",
                                          "read_bw", "read_lat", "atomic_bw", "atomic_lat"};
const char *const connection_names[3] = {"RC", "UC", "UD"};
static const char *const transports[] = {"rdma", "tcp"}, *const atomics[] = {"CMP_AND_SWAP", "FETCH_AND_ADD"};
static const char *const touches[] = {"once", "infinite"}, *const outputs[] = {"bandwidth", "message_rate", "latency"};

typedef struct flag {
  const char *name;
  size_t offset;
  enum { IS_SWITCH, IS_NUMBER, IS_SIZE, IS_CHOICE, IS_TEXT } type;
  char letter;
  uint64_t fallback, least, most;
  const char *const *choices;
  const char *value, *help; /* the choices, and a default that does not depend on the test, are added to these */
} flag;

// clang-format off
#define SWITCH(name, letter, field, help) \
  {name, offsetof(settings, field), IS_SWITCH, letter, 0, 0, 1, nullptr, nullptr, help}
#define NUMBER(name, letter, field, fallback, least, most, help) \
  {name, offsetof(settings, field), IS_NUMBER, letter, fallback, least, most, nullptr, "N", help}
#define SIZE(name, letter, field, most, help) \
  {name, offsetof(settings, field), IS_SIZE, letter, UNSET, 1, most, nullptr, "SIZE", help}
#define CHOICE(name, letter, field, fallback, choices, help) \
  {name, offsetof(settings, field), IS_CHOICE, letter, fallback, 0, COUNT_OF(choices) - 1, choices, nullptr, help}
#define TEXT(name, letter, field, value, help) \
  {name, offsetof(settings, field), IS_TEXT, letter, 0, 0, 0, nullptr, value, help}

static const flag flags[] = {
  CHOICE("connection", 'c', connection, CONNECTION_RC, connection_names, "the type of queue pair"),
  CHOICE("transport", 0, tcp, 0, transports, "tcp runs the send tests with no RDMA card"),
  CHOICE("atomic_type", 'A', adds, 1, atomics, "what an atomic does"),
  SWITCH("rdma_cm", 'R', use_cm, "connect the queue pairs through rdma_cm"),
  SWITCH("write_with_imm", 0, immediate, "writes carry immediate data"),
  SIZE("size", 's', bytes, 1 << 30, "of a message (default 65536; for latency 2; for atomics 8)"),
  SWITCH("all", 'a', all_sizes, "each power of two from 2 bytes to 8M"),
  NUMBER("iters", 'n', iterations, UNSET, 5, 1ULL << 40,
    "messages on each queue pair (default 1000; for write_bw 5000)"),
  NUMBER("duration", 'D', seconds, 0, 1, 10000000, "run for N seconds"),
  NUMBER("margin", 'f', margin, UNSET, 0, 10000000, "with -D, leave out N seconds at each end (default: a quarter)"),
  SWITCH("run_infinitely", 0, endless, "print a row every -D seconds (default 5) until Ctrl-C"),
  SWITCH("bidirectional", 'b', duplex, "both ways at once"),
  SWITCH("perform_warm_up", 0, warm_up, "send some messages before each size is timed"),
  SWITCH("noPeak", 'N', no_peak, "do not find the peak"),
  SWITCH("events", 'e', events, "sleep on events, in place of polling"),
  NUMBER("qp", 'q', qps, 1, 1, MOST_QPS, "queue pairs"),
  NUMBER("tx-depth", 't', tx_depth, UNSET, 1, 15000, "the depth of a send queue (default 128; for latency 1)"),
  NUMBER("rx-depth", 'r', rx_depth, 512, 1, 16384, "the depth of a receive queue"),
  NUMBER("post_list", 'l', post_list, 1, 1, 15000, "messages in a post"),
  NUMBER("cq-mod", 'Q', moderation, UNSET, 1, 1024, "messages for a completion (default 100; above 8K, 1)"),
  NUMBER("mtu", 'm', mtu, 0, 256, 4096, "256, 512, 1024, 2048 or 4096 (default: the port's)"),
  NUMBER("inline_size", 'I', inline_bytes, UNSET, 0, 1024, "the largest inline message, in bytes"),
  NUMBER("outs", 'o', reads, 0, 1, 255, "reads or atomics in flight (default: the card's most)"),
  NUMBER("sl", 'S', service_level, 0, 0, 15, "the service level"),
  NUMBER("tos", 'T', tos, UNSET, 0, 255, "the type of service, with -R"),
  NUMBER("tclass", 0, traffic_class, 0, 0, 255, "the traffic class"),
  NUMBER("qp-timeout", 'u', qp_timeout, 14, 0, 31, "a queue pair times out after 4 microseconds times 2^N"),

  TEXT("ib-dev", 'd', card, "CARD", "the RDMA card (default: the first)"),
  NUMBER("ib-port", 'i', card_port, 1, 1, 255, "its port"),
  NUMBER("gid-index", 'x', gid_index, UNSET, 0, 255, "its GID (default: the best)"),
  NUMBER("port", 'p', port, 18515, 0, 65535, "the TCP port to meet at, or 0 to pick one"),
  TEXT("bind_source_ip", 0, source, "ADDRESS", "this side's address"),
  SWITCH("comm_rdma_cm", 'z', exchange_by_cm, "meet through rdma_cm"),
  NUMBER("timeout", 0, timeout, 30, 1, 86400, "how many seconds the other side may be silent"),
  SWITCH("stay", 0, stay, "serve one client after another"),
  SIZE("max_memory", 0, most_memory, 1ULL << 46,
    "the most that a client may ask for (default: 1G more than this side's own flags need)"),
  SWITCH("data_validation", 0, validate, "fail if the other end is perftest. Two cuprums always check the data"),
  SWITCH("CPU-freq", 'F', quiet_clock, "no effect: the clock is calibrated"),
  TEXT("use_cuda", 0, gpu, "[GPU]", "use a GPU's memory: a number, PCI address or UUID (default 0)"),
  TEXT("cuda_use_gpu", 0, gpu_of_branch, "N", "another way to name the GPU for --use_cuda"),
  TEXT("use_cuda_bus_id", 0, gpu_by_address, "ADDRESS", "use the memory of the GPU at this PCI address"),
  CHOICE("cuda_mem_type", 0, kind, CUPR_MEMORY_DEVICE, kind_names, "the kind of GPU memory"),
  CHOICE("cuda_mem_hints", 0, hint, CUPR_HINT_NONE, hint_names, "for managed and pageable memory"),
  SWITCH("odp", 0, odp, "register the memory with on-demand paging"),
  SWITCH("use_cuda_dmabuf", 0, dma_buf, "register device memory only as a dma-buf"),
  SWITCH("use_cuda_pcie_mapping", 0, pcie_mapping, "map that dma-buf through PCIe"),
  CHOICE("gpu_touch", 0, touch, UNSET, touches,
    "with --odp, a kernel touches each page before the run, or all through it"),
  NUMBER("cuda_force_invalidation", 0, invalidate_after, 0, 1, 23,
    "write_bw -a frees the registered buffer after size 2^N"),
  SWITCH("use_hugepages", 0, huge_pages, "take host memory from the reserved huge pages"),
  SWITCH("report_gbits", 0, gigabits, "give bandwidth in Gb/sec, in place of MiB/sec"),
  SWITCH("report-both", 0, report_both, "with -b, show each way too"),
  SWITCH("cpu_util", 0, cpu_use, "add how busy the CPUs were"),
  CHOICE("output", 0, output, UNSET, outputs, "print only that figure"),
  TEXT("limit_bw", 'w', least, "RATE", "fail below this bandwidth, in the table's unit"),
  SWITCH("json", 0, json, "write JSON in place of the table"),
  SWITCH("out_json", 0, save_json, "write JSON to a file too"),
  TEXT("out_json_file", 0, json_file, "FILE", "write it to this one (default perftest_out.json)")};
// clang-format on

#define FOR_EACH_FLAG(each) for (const flag *each = flags; each < flags + COUNT_OF(flags); each++)

static void *field_of(settings *set, const flag *which) { return (char *)set + which->offset; }
static bool is_shared(const flag *which) { return which->offset < offsetof(settings, server); }
static int code_of(const flag *which) { return which->letter ? which->letter : LONG_ONLY + (int)(which - flags); }

/* --use_cuda may stand bare before a server's name, which is never a short number, a PCI address or a UUID. */
static bool names_a_gpu(const char *word) {
  const size_t digits = strspn(word, "0123456789");
  const char *const dot = strrchr(word, '.');
  return (digits && digits < 4 && !word[digits]) || !strncmp(word, "GPU-", 4) ||
         (dot && dot - word > 3 && dot[-3] == ':' && isdigit((unsigned char)dot[1]) && !dot[2]);
}

static const char *name_of(const flag *which) {
  return which->letter ? say("-%c", which->letter) : say("--%s", which->name);
}

static void take_flag(settings *set, const flag *which, const char *text) {
  const char *const name = name_of(which);
  uint64_t *const number = field_of(set, which);
  switch (which->type) {
  case IS_SWITCH: *number = 1; break;
  case IS_NUMBER: *number = number_from(name, text, which->least, which->most); break;
  case IS_SIZE: *number = size_from(name, text, which->least, which->most); break;
  case IS_CHOICE: *number = choice_from(name, text, which->choices, which->most + 1); break;
  case IS_TEXT: *(const char **)field_of(set, which) = text;
  }
}

static usage usage_of_flags(void) {
  static option_row rows[COUNT_OF(flags) + 3];
  static char choices[COUNT_OF(flags)][64], helps[COUNT_OF(flags)][128];
  option_row *row = rows;
  *row++ = (option_row){.help = "The test, which a cuprum server takes from a cuprum client"};
  FOR_EACH_FLAG(each) {
    const size_t at = (size_t)(each - flags);
    const char *list = "", *fallback = nullptr;
    if (!is_shared(each) && is_shared(each - 1)) *row++ = (option_row){.help = "This side"};
    for (size_t i = 0; each->choices && i <= each->most; i++)
      list = say("%s%s%s", list, i ? "|" : "", each->choices[i]);
    if (each->fallback != UNSET && (each->choices || each->fallback))
      fallback = each->choices ? each->choices[each->fallback] : say("%" PRIu64, each->fallback);
    snprintf(choices[at], sizeof *choices, "%s", list);
    snprintf(helps[at], sizeof *helps, "%s%s", each->help, fallback ? say(" (default %s)", fallback) : "");
    *row++ = (option_row){code_of(each), each->name, each->choices ? choices[at] : each->value, helps[at]};
  }
  return (usage){SUMMARY, NOTES, .options = rows};
}

settings settings_from(int argc, char **argv) {
  const size_t test = choice_from("the test", argv[0], test_names, COUNT_OF(test_names));
  const usage accepted = usage_of_flags();
  settings set = {.verb = test / 2, .latency = test % 2};
  bool given[COUNT_OF(flags)] = {};
  FOR_EACH_FLAG(each) if (each->type != IS_TEXT) * (uint64_t *)field_of(&set, each) = each->fallback;
  for (int code; (code = next_option(argc, argv, &accepted)) != -1;) FOR_EACH_FLAG(each) {
      if (code != code_of(each)) continue;
      given[each - flags] = true;
      const bool bare = each->type == IS_TEXT && !optarg;
      take_flag(&set, each, !bare ? optarg : optind < argc && names_a_gpu(argv[optind]) ? argv[optind++] : "");
    }
  if (optind + 1 < argc)
    fail_usage("there can be only one server, but \"%.40s\" and \"%.40s\" were given", argv[optind], argv[optind + 1]);
  set.server = optind < argc ? argv[optind] : nullptr;
  settings_complete(&set);
  const char *const fault = settings_fault(&set);
  if (fault) fail_usage("%s", fault);
  FOR_EACH_FLAG(each) {
    const char *const why = given[each - flags] ? settings_needless(&set, each->name) : nullptr;
    if (why) warn("%s has no effect %s", name_of(each), why);
  }
  if (set.most_memory == UNSET) set.most_memory = (1 << 30) + 2 * set.qps * set.bytes;
  return set;
}

json_t *settings_json(const settings *from) {
  settings copy = *from;
  json_t *const made = checked(json_pack("{ss}", "test", test_names[2 * from->verb + from->latency]));
  FOR_EACH_FLAG(each) {
    if (is_shared(each) && *(uint64_t *)field_of(&copy, each) != each->fallback)
      json_object_set_new(made, each->name, json_integer(*(json_int_t *)field_of(&copy, each)));
  }
  return made;
}

void settings_take(settings *into, const json_t *from) {
  const char *const name = json_string_value(json_object_get(from, "test"));
  size_t test = 0, known = 1;
  while (name && test < COUNT_OF(test_names) && strcmp(name, test_names[test]) != 0) test++;
  if (!name || test == COUNT_OF(test_names)) fail("the client asked for a test that this cuprum does not know");
  into->verb = test / 2, into->latency = test % 2;
  FOR_EACH_FLAG(each) {
    if (!is_shared(each)) continue;
    const json_t *const value = json_object_get(from, each->name);
    const uint64_t number = (uint64_t)json_integer_value(value);
    if (value && (!json_is_integer(value) || number < each->least || number > each->most))
      fail("the client's --%s is out of range", each->name);
    *(uint64_t *)field_of(into, each) = value ? number : each->fallback;
    known += value != nullptr;
  }
  if (known != json_object_size(from))
    fail("the client has a setting that this cuprum does not know. Use the same version on both sides");
  if ((into->output == OUTPUT_LATENCY) != into->latency) into->output = UNSET;
  settings_complete(into);
  const char *const fault = settings_fault(into);
  if (fault) fail("%s", fault);
}
