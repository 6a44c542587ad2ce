/* Reading settings from the command line, and from a client. */
#include "rdma/settings.h"

#include "memory/buffer.h"

#include <ctype.h>
#include <string.h>

// clang-format off
static const char HELP[] =
  "usage: cuprum write_bw|read_bw|send_bw|atomic_bw|write_lat|read_lat|send_lat|atomic_lat [OPTION...] [SERVER]\n"
  "perftest's tests, with its flags. With no SERVER, it is the server. The other end may be perftest.\n\n"
  "The test, which a cuprum server takes from a cuprum client:\n"
  "  -s SIZE, -a        a message (65536; latency 2; atomics 8), or each power of two from 2 to 8M\n"
  "  -n N               messages on each queue pair (1000; write_bw 5000)\n"
  "  -D S, -f S         run for seconds, and leave out a margin at each end (a quarter)\n"
  "  --run_infinitely   print a row every -D seconds (5) until Ctrl-C\n"
  "  -b                 both ways at once; --report-both shows each\n"
  "  -c RC|UC|UD, -q N  the queue pairs (RC, 1); -R connects them through rdma_cm\n"
  "  -t N, -r N         the depths of the send and receive queues (128, or 1 for latency; 512)\n"
  "  -l N, -Q N         messages in a post (1), and for a completion (100; 1 above 8K)\n"
  "  -m N, -I N, -o N   the MTU, the largest inline message, and the reads in flight\n"
  "  -S N, -T N, --tclass N, -u N   service level, TOS with -R, traffic class, time-out of queue pairs (14)\n"
  "  -A FETCH_AND_ADD|CMP_AND_SWAP, --write_with_imm, -e (sleep on events), -N (no peak), --perform_warm_up\n"
  "  --transport tcp    the send tests with no RDMA card\n\n"
  "This side:\n"
  "  -d CARD, -i PORT, -x GID   (the first card, 1, and the best GID)\n"
  "  -p PORT, --bind_source_ip ADDRESS   where to meet (18515; 0 picks one), and -z to meet through rdma_cm\n"
  "  --use_cuda [GPU], --cuda_use_gpu N, --use_cuda_bus_id ADDRESS\n"
  "  --cuda_mem_type KIND   0 to 4, or device (default), managed, pinned, registered, pageable\n"
  "  --cuda_mem_hints HINT  0 to 3, or none (default), host, device, read-mostly\n"
  "  --odp, --use_cuda_dmabuf, --use_cuda_pcie_mapping, --gpu_touch once|infinite, --use_hugepages\n"
  "  --cuda_force_invalidation I   write_bw -a frees the registered buffer after size 2^I\n"
  "  --data_validation  fail if the other end is perftest. Two cuprums always check the data\n"
  "  --stay             serve one client after another\n"
  "  --max_memory SIZE  the most that a client may ask for (1G more than this side's own flags need)\n"
  "  --timeout S        how long the other side may be silent (30)\n"
  "  --report_gbits, --cpu_util, --output bandwidth|message_rate|latency, -w LEAST_BANDWIDTH, -F (no effect)\n"
  "  --out_json, --out_json_file FILE (perftest_out.json), --json (in place of the table)\n\n"
  "Example:\n"
  "  cuprum write_bw --use_cuda 0 --stay          # on one machine\n"
  "  cuprum write_bw --use_cuda 0 -a -q 4 node1   # on another\n";
// clang-format on

const char *const test_names[8] = {"send_bw", "send_lat", "write_bw",  "write_lat",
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
} flag;

// clang-format off
#define SWITCH(name, letter, field) {name, offsetof(settings, field), IS_SWITCH, letter, 0, 0, 1, NULL}
#define NUMBER(name, letter, field, ...) {name, offsetof(settings, field), IS_NUMBER, letter, __VA_ARGS__, NULL}
#define SIZE(name, letter, field, ...) {name, offsetof(settings, field), IS_SIZE, letter, __VA_ARGS__, NULL}
#define CHOICE(name, letter, field, fallback, choices) \
  {name, offsetof(settings, field), IS_CHOICE, letter, fallback, 0, COUNT_OF(choices) - 1, choices}
#define TEXT(name, letter, field) {name, offsetof(settings, field), IS_TEXT, letter, 0, 0, 0, NULL}

static const flag flags[] = {
  CHOICE("connection", 'c', connection, CONNECTION_RC, connection_names),
  CHOICE("transport", 0, tcp, 0, transports),
  CHOICE("atomic_type", 'A', adds, 1, atomics),
  SWITCH("rdma_cm", 'R', use_cm),
  SWITCH("write_with_imm", 0, immediate),
  SIZE("size", 's', bytes, UNSET, 1, 1 << 30),
  SWITCH("all", 'a', all_sizes),
  NUMBER("iters", 'n', iterations, UNSET, 5, 1ULL << 40),
  NUMBER("duration", 'D', seconds, 0, 1, 10000000),
  NUMBER("margin", 'f', margin, UNSET, 0, 10000000),
  SWITCH("run_infinitely", 0, endless),
  SWITCH("bidirectional", 'b', duplex),
  SWITCH("perform_warm_up", 0, warm_up),
  SWITCH("noPeak", 'N', no_peak),
  SWITCH("events", 'e', events),
  NUMBER("qp", 'q', qps, 1, 1, MOST_QPS),
  NUMBER("tx-depth", 't', tx_depth, UNSET, 1, 15000),
  NUMBER("rx-depth", 'r', rx_depth, 512, 1, 16384),
  NUMBER("post_list", 'l', post_list, 1, 1, 15000),
  NUMBER("cq-mod", 'Q', moderation, UNSET, 1, 1024),
  NUMBER("mtu", 'm', mtu, 0, 256, 4096),
  NUMBER("inline_size", 'I', inline_bytes, UNSET, 0, 1024),
  NUMBER("outs", 'o', reads, 0, 1, 255),
  NUMBER("sl", 'S', service_level, 0, 0, 15),
  NUMBER("tos", 'T', tos, UNSET, 0, 255),
  NUMBER("tclass", 0, traffic_class, 0, 0, 255),
  NUMBER("qp-timeout", 'u', qp_timeout, 14, 0, 31),

  TEXT("ib-dev", 'd', card),
  NUMBER("ib-port", 'i', card_port, 1, 1, 255),
  NUMBER("gid-index", 'x', gid_index, UNSET, 0, 255),
  NUMBER("port", 'p', port, 18515, 0, 65535),
  TEXT("bind_source_ip", 0, source),
  SWITCH("comm_rdma_cm", 'z', exchange_by_cm),
  NUMBER("timeout", 0, timeout, 30, 1, 86400),
  SWITCH("stay", 0, stay),
  SIZE("max_memory", 0, most_memory, UNSET, 1, 1ULL << 46),
  SWITCH("data_validation", 0, validate),
  SWITCH("CPU-freq", 'F', quiet_clock), /* there is no warning to silence: the clock is calibrated */
  TEXT("use_cuda", 0, gpu),
  TEXT("cuda_use_gpu", 0, gpu_of_branch),
  TEXT("use_cuda_bus_id", 0, gpu_by_address),
  CHOICE("cuda_mem_type", 0, kind, CUPR_MEMORY_DEVICE, kind_names),
  CHOICE("cuda_mem_hints", 0, hint, CUPR_HINT_NONE, hint_names),
  SWITCH("odp", 0, odp),
  SWITCH("use_cuda_dmabuf", 0, dma_buf),
  SWITCH("use_cuda_pcie_mapping", 0, pcie_mapping),
  CHOICE("gpu_touch", 0, touch, UNSET, touches),
  NUMBER("cuda_force_invalidation", 0, invalidate_after, 0, 1, 23),
  SWITCH("use_hugepages", 0, huge_pages),
  SWITCH("report_gbits", 0, gigabits),
  SWITCH("report-both", 0, report_both),
  SWITCH("cpu_util", 0, cpu_use),
  CHOICE("output", 0, output, UNSET, outputs),
  TEXT("limit_bw", 'w', least),
  SWITCH("json", 0, json),
  SWITCH("out_json", 0, save_json),
  TEXT("out_json_file", 0, json_file)};
// clang-format on

#define FOR_EACH_FLAG(each) for (const flag *each = flags; each < flags + COUNT_OF(flags); each++)

enum { FIRST_LONG = 256 };

static void *field_of(settings *set, const flag *which) { return (char *)set + which->offset; }
static bool is_shared(const flag *which) { return which->offset < offsetof(settings, server); }
static int code_of(const flag *which) { return which->letter ? which->letter : FIRST_LONG + (int)(which - flags); }
static bool has_optional_value(const flag *which) { return which->offset == offsetof(settings, gpu); }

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

settings settings_from(int argc, char **argv) {
  const size_t test = choice_from("the test", argv[0], test_names, COUNT_OF(test_names));
  settings set = {.verb = test / 2, .latency = test % 2};
  struct option options[COUNT_OF(flags) + 2] = {{"help", no_argument, NULL, 'h'}};
  const char *letters = "";
  bool given[COUNT_OF(flags)] = {0};
  FOR_EACH_FLAG(each) {
    const int value = each->type == IS_SWITCH    ? no_argument
                      : has_optional_value(each) ? optional_argument
                                                 : required_argument;
    options[1 + each - flags] = (struct option){each->name, value, NULL, code_of(each)};
    if (each->letter) letters = say("%s%c%s", letters, each->letter, value ? ":" : "");
    if (each->type != IS_TEXT) *(uint64_t *)field_of(&set, each) = each->fallback;
  }
  char kept[2 * COUNT_OF(flags)];
  snprintf(kept, sizeof kept, "%s", letters);
  for (int code; (code = next_option(argc, argv, kept, options, HELP)) != -1;) FOR_EACH_FLAG(each) {
      if (code != code_of(each)) continue;
      given[each - flags] = true;
      const bool bare = has_optional_value(each) && !optarg;
      take_flag(&set, each, !bare ? optarg : optind < argc && names_a_gpu(argv[optind]) ? argv[optind++] : "");
    }
  if (optind + 1 < argc)
    fail_usage("there can be only one server, but \"%.40s\" and \"%.40s\" were given", argv[optind], argv[optind + 1]);
  set.server = optind < argc ? argv[optind] : NULL;
  settings_complete(&set);
  const char *const fault = settings_fault(&set);
  if (fault) fail_usage("%s", fault);
  FOR_EACH_FLAG(each) {
    const char *const why = given[each - flags] ? settings_needless(&set, each->name) : NULL;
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
    known += value != NULL;
  }
  if (known != json_object_size(from))
    fail("the client has a setting that this cuprum does not know. Use the same version on both sides");
  if ((into->output == OUTPUT_LATENCY) != into->latency) into->output = UNSET;
  settings_complete(into);
  const char *const fault = settings_fault(into);
  if (fault) fail("%s", fault);
}
