/* cuprum occupancy: its arguments. */
#include "occupancy/report.h"

#include <ctype.h>
#include <string.h>

enum { ARCH = LONG_ONLY, GPU, BLOCK, SHARED, REGISTERS, KERNEL, FLAG, JSON };

// clang-format off
static const usage USAGE = {
  .summary = "usage: cuprum occupancy FILE [OPTION...]\n"
    "       cuprum occupancy --registers N [OPTION...]\n"
    "Shows how well each kernel of a .cu, PTX or cubin file fills a multiprocessor, and what limits it. It needs\n"
    "no GPU. Source needs NVRTC. PTX needs ptxas, on PATH or under CUDA_HOME, CUDA_PATH or /usr/local/cuda.\n",
  .options = (const option_row[]){
    {ARCH, "arch", "ARCH", "sm_50 to sm_121, as sm_90, 90 or 9.0; by default a cubin's own, or else the GPU's"},
    {GPU, "gpu", "GPU", "whose architecture to take: a number, PCI address or UUID (default 0)"},
    {BLOCK, "block", "N", "threads in a block (default: the best)"},
    {SHARED, "shared", "SIZE", "dynamic shared memory for a block, as 4096 or 48K (default 0)"},
    {REGISTERS, "registers", "N", "for a thread, in place of a file"},
    {KERNEL, "kernel", "NAME", "only this kernel; a template is given as 'scale<float>'. May be repeated"},
    {'I', nullptr, "FOLDER", "where the source's headers are"},
    {'D', nullptr, "NAME[=VALUE]", "a macro for the source"},
    {FLAG, "flag", "NVRTC_FLAG", "any other flag for compiling it"},
    {JSON, "json", nullptr, "write JSON"},
    {0}},
  .notes = "The exit code is 1 if a kernel can't be launched so.\n\n"
    "Examples:\n"
    "  cuprum occupancy kernels.cu --arch sm_90\n"
    "  cuprum occupancy --arch sm_90 --registers 64 --block 256 --shared 0 --json\n"};
// clang-format on

static struct request {
  const char *path, *gpu;
  char target[16]; /* empty until it is known */
  int architecture;
  unsigned block, registers;
  size_t shared_bytes;
  bool json;
  const char **kernels, **templates, **flags; /* each ends with NULL */
} request;

static void append(const char **list, const char *text) {
  while (*list) list++;
  *list = text;
}

static void set_target(int architecture, const char *suffix) {
  cupr_occupancy unused;
  if (cupr_model_occupancy(&(cupr_kernel_info){.architecture = architecture}, 1, nullptr, &unused))
    fail_usage("%s", cupr_error_message());
  request.architecture = architecture;
  snprintf(request.target, sizeof request.target, "sm_%d%s", architecture, suffix);
}

static void take_architecture(const char *text) {
  const char *digits = text + strspn(text, " ");
  digits += !strncasecmp(digits, "compute", 7) ? 7 : !strncasecmp(digits, "sm", 2) ? 2 : 0;
  digits += *digits == '_' || *digits == '-';
  char *end;
  long number = isdigit((unsigned char)*digits) ? strtol(digits, &end, 10) : 0;
  if (number && number < 100 && end[0] == '.' && isdigit((unsigned char)end[1]))
    number = 10 * number + end[1] - '0', end += 2;
  const char *const suffix = !number ? "" : *end == 'a' ? "a" : *end == 'f' ? "f" : "";
  if (!number || number > 999 || end[strlen(suffix) + strspn(end + strlen(suffix), " \r\n")])
    fail_usage("--arch is \"%.40s\", but must be an architecture such as sm_90", text);
  set_target((int)number, suffix);
}

static const char *target(void) {
  cupr_device_info info;
  if (*request.target) return request.target;
  if (cupr_device_count(&(int){}))
    fail_usage("give --arch, such as --arch sm_90: there is no GPU to take it from (%s)", cupr_error_message());
  must(cupr_device_describe(device_from(request.gpu ? request.gpu : "0"), &info));
  set_target(10 * info.major + info.minor, "");
  return request.target;
}

static void read_arguments(int argc, char **argv) {
  const size_t room = 2 * (size_t)argc + 2;
  request.kernels = checked(calloc(3 * room, sizeof(char *)));
  request.templates = request.kernels + room;
  request.flags = request.templates + room;
  for (int option; (option = next_option(argc, argv, &USAGE)) != -1;) switch (option) {
    case ARCH: take_architecture(optarg); break;
    case GPU: request.gpu = optarg; break;
    case BLOCK: request.block = (unsigned)number_from("--block", optarg, 1, (uint64_t)BLOCK_SIZES * WARP); break;
    case SHARED: request.shared_bytes = size_from("--shared", optarg, 0, INT32_MAX); break;
    case REGISTERS: request.registers = (unsigned)number_from("--registers", optarg, 1, 255); break;
    case KERNEL: append(strchr(optarg, '<') ? request.templates : request.kernels, optarg); break;
    case 'I':
    case 'D': append(request.flags, option == 'I' ? "-I" : "-D"), append(request.flags, optarg); break;
    case FLAG: append(request.flags, optarg); break;
    case JSON: request.json = true; break;
    default: break;
    }
  if (argc - optind > 1) fail_usage("give one file at a time. Put quotes around a path that has spaces");
  request.path = optind < argc ? argv[optind] : nullptr;
  if (!request.path == !request.registers) fail_usage("give either a file or --registers");
  if (request.gpu && *request.target) fail_usage("give either --arch or --gpu");
  if (!request.path && (*request.flags || *request.kernels || *request.templates))
    fail_usage("--kernel and compiler flags need a file");
  if (request.gpu) target();
}

static bool is_called(const kernel_needs *kernel, const char *name) {
  return !strcmp(kernel->info.name, name) || !strcmp(kernel->info.symbol, name);
}

/* Moves the kernels that were asked for to the front, and forgets the rest. */
static void choose_kernels(kernel_list *list) {
  size_t chosen = 0;
  for (const char **name = request.templates; *name; name++) {
    const char *symbol;
    must(cupr_image_symbol(list->image, *name, &symbol));
    append(request.kernels, symbol);
  }
  for (const char **name = request.kernels; *name; name++) {
    bool found = false;
    for (size_t i = 0; i < list->count; i++) {
      const kernel_needs kernel = list->kernels[i];
      found |= is_called(&kernel, *name);
      if (i < chosen || !is_called(&kernel, *name)) continue;
      list->kernels[i] = list->kernels[chosen];
      list->kernels[chosen++] = kernel;
    }
    if (!found) fail("%s has no kernel named %s. Leave out --kernel to see them all", request.path, *name);
  }
  if (*request.kernels) list->count = chosen;
  if (!list->count) fail("%s has no kernels. A template must be named, as in --kernel 'scale<float>'", request.path);
}

/* A cubin runs on later GPUs of its own generation, with the same registers. */
static void retarget(cupr_kernel_info *kernel) {
  if (!request.architecture) return;
  if (kernel->architecture / 10 != request.architecture / 10 || kernel->architecture > request.architecture)
    fail("%s is for sm_%d, which sm_%d can't run. Leave out --arch, or give the source", request.path,
         kernel->architecture, request.architecture);
  kernel->architecture = request.architecture;
}

int occupancy_main(int argc, char **argv) {
  read_arguments(argc, argv);
  kernel_needs bare = {.info.registers = request.registers};
  kernel_list list = request.path ? read_kernels(request.path, target, request.flags, request.templates)
                                  : (kernel_list){nullptr, &bare, 1};
  if (request.path)
    choose_kernels(&list);
  else
    target(), bare.info.architecture = request.architecture;

  json_t *const all = json_array();
  bool launchable = true;
  for (size_t i = 0; i < list.count; i++) {
    retarget(&list.kernels[i].info);
    const analysis found = analyse(&list.kernels[i], request.block, request.shared_bytes);
    launchable &= found.chosen.blocks_per_multiprocessor > 0;
    if (request.json) json_array_append_new(all, analysis_json(&found));
    if (!request.json) fputs(i ? "\n" : "", stdout), print_analysis(&found);
  }
  if (request.json)
    print_json(request.path ? json_pack("{so sO}", "file", json_text(request.path), "kernels", all)
                            : json_incref(json_array_get(all, 0)));
  json_decref(all);
  cupr_image_destroy(list.image);
  if (list.kernels != &bare) free(list.kernels);
  return launchable ? EXIT_SUCCESS : EXIT_FAILURE;
}
