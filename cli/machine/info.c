/* cuprum info. The text is made from the JSON, so the two can't differ. */
#include "machine/machine.h"
#include "results/results.h"

#include <string.h>

// clang-format off
static const usage USAGE = {
  .summary = "usage: cuprum info [--json]\n"
    "Shows the driver, the compiler, each GPU with its link and its peers, the RDMA cards and how far they are\n"
    "from each GPU, and which of cuprum's features are native, work by a fallback or are missing.\n",
  .options = (const option_row[]){{LONG_ONLY, "json", nullptr, "write JSON"}, {0}},
  .notes = "Where CUDA does not work it says why, and the exit code is 1.\n\n"
    "Examples:\n"
    "  cuprum info\n"
    "  cuprum info --json | jq -r '.devices[].pci_address'\n"};
// clang-format on

static json_t *version_json(int version) { return json_string(version_text(version)); }

static json_t *compiler_json(cupr_device *gpu) {
  cupr_compiler_info info;
  if (cupr_compiler_describe(gpu, &info))
    return json_pack("{sb so}", "found", false, "why", json_text(cupr_error_message()));
  return json_pack("{sb so so sb}", "found", true, "version", version_json(info.version), "path", json_text(info.path),
                   "makes_cubins", info.makes_cubins);
}

static json_t *features_json(const cupr_device *gpu) {
  static const char *const words[] = {"none", "fallback", "native"};
  json_t *const all = json_object();
  for (cupr_feature feature = 0; cupr_feature_name(feature); feature++) {
    cupr_feature_info info;
    must(cupr_feature_describe(gpu, feature, &info));
    json_t *const needs = info.support == CUPR_SUPPORT_NATIVE ? nullptr
                          : info.gpu_lacks                    ? json_string(info.gpu)
                                                              : json_sprintf("CUDA %s", version_text(info.since));
    json_object_set_new(all, cupr_feature_name(feature),
                        json_pack("{ss so* ss*}", "support", words[info.support], "needs", needs, "fallback",
                                  info.support == CUPR_SUPPORT_FALLBACK ? info.fallback : nullptr));
  }
  return all;
}

static json_t *device_json(cupr_device *gpu, int count, const json_t *cards) {
  json_t *const device = gpu_json(gpu), *const peers = json_array(), *const distances = json_array(), *card;
  size_t index;
  for (int ordinal = 0; ordinal < count; ordinal++) {
    cupr_device *other;
    cupr_peer_info peer;
    must(cupr_device_get(ordinal, &other));
    must(cupr_peer_describe(gpu, other, &peer));
    if (other != gpu && peer.reachable) json_array_append_new(peers, json_integer(ordinal));
  }
  json_array_foreach(cards, index, card) {
    const distance apart = distance_between(text_in(device, "pci_address"), text_in(card, "name"));
    json_array_append_new(distances, json_pack("{ss ss? ss}", "card", text_in(card, "name"), "distance", apart.code,
                                               "meaning", apart.meaning));
  }
  json_object_update_new(device, json_pack("{so so so so}", "peers", peers, "rdma_distances", distances, "compiler",
                                           compiler_json(gpu), "features", features_json(gpu)));
  return device;
}

static json_t *machine_json(void) {
  cupr_driver_info driver;
  int count;
  must(cupr_driver_describe(&driver));
  must(cupr_device_count(&count));
  json_t *const cards = rdma_cards(), *const devices = json_array();
  for (int ordinal = 0; ordinal < count; ordinal++)
    json_array_append_new(devices, device_json(device_from(say("%d", ordinal)), count, cards));
  return checked(json_pack("{ss sb s{so so so} so so}", "cuprum", cupr_version(), "simulated", driver.simulated,
                           "driver", "version", version_json(driver.own_version), "used_as",
                           version_json(driver.version), "path", json_text(driver.path), "devices", devices,
                           "rdma_cards", cards));
}

#define LINE(label, format, ...) printf("  %-28s" format "\n", label, __VA_ARGS__)

static void print_features(const json_t *device) {
  json_t *const features = json_object_get(device, "features"), *feature;
  const char *name;
  size_t native = 0;
  json_object_foreach(features, name, feature) native += !json_object_get(feature, "needs");
  LINE("cuprum's features", "%zu of %zu are native", native, json_object_size(features));
  json_object_foreach(features, name, feature) if (json_object_get(feature, "needs"))
      printf("    %-26s%s%s; it needs %s\n", name, *text_in(feature, "fallback") ? "fallback: " : "missing",
             text_in(feature, "fallback"), text_in(feature, "needs"));
}

static void print_device(const json_t *device) {
  static const char *const flags[][2] = {{"concurrent_managed_access", "concurrent managed access"},
                                         {"direct_managed_access_from_host", "direct managed from host"},
                                         {"gpudirect_rdma", "GPUDirect RDMA"},
                                         {"dma_buf", "dma-buf"}};
  const json_t *const compiler = json_object_get(device, "compiler"), *const peers = json_object_get(device, "peers"),
                      *each;
  size_t index;
  printf("\nGPU %.0f: %s\n", number_in(device, "ordinal"), text_in(device, "name"));
  LINE("UUID", "%s", *text_in(device, "uuid") ? text_in(device, "uuid") : "not known");
  LINE("PCI address", "%s", text_in(device, "pci_address"));
  LINE("compute capability", "%s", text_in(device, "capability"));
  LINE("memory", "%.1f GiB", number_in(device, "memory_bytes") / (1 << 30));
  LINE("NUMA node", "%s", has(device, "numa_node") ? say("%.0f", number_in(device, "numa_node")) : "not known");
  LINE("link", "%s", link_text(device));
  for (size_t i = 0; i < COUNT_OF(flags); i++)
    LINE(flags[i][1], "%s", json_is_true(json_object_get(device, flags[i][0])) ? "yes" : "no");
  printf("  %-28s%s", "peer access", json_array_size(peers) ? "to GPU" : "none");
  json_array_foreach(peers, index, each) printf("%s %.0f", index ? "," : "", json_number_value(each));
  putchar('\n');
  json_array_foreach(json_object_get(device, "rdma_distances"), index, each)
      LINE(say("card %s", text_in(each, "card")), "%s%s%s", text_in(each, "distance"),
           has(each, "distance") ? ": " : "", text_in(each, "meaning"));
  if (has(compiler, "path"))
    LINE("compiler", "NVRTC %s, %s", text_in(compiler, "version"), text_in(compiler, "path"));
  else
    LINE("compiler", "%s", text_in(compiler, "why"));
  print_features(device);
}

static void print_machine(const json_t *machine) {
  const json_t *const driver = json_object_get(machine, "driver"),
                      *const cards = json_object_get(machine, "rdma_cards"), *each;
  size_t index;
  printf("%s for CUDA %s", json_is_true(json_object_get(machine, "simulated")) ? "SIMULATED driver" : "Driver",
         text_in(driver, "version"));
  if (strcmp(text_in(driver, "version"), text_in(driver, "used_as")) != 0)
    printf(", used as %s", text_in(driver, "used_as"));
  printf(": %s\n", text_in(driver, "path"));
  json_array_foreach(json_object_get(machine, "devices"), index, each) print_device(each);
  printf("\nRDMA cards%s\n", json_is_null(cards)      ? ": not known to a build without hwloc"
                             : json_array_size(cards) ? ""
                                                      : ": none");
  json_array_foreach(cards, index, each)
      LINE(text_in(each, "name"), "%s%s", text_in(each, "pci_address"),
           has(each, "numa_node") ? say(", NUMA node %.0f", number_in(each, "numa_node")) : "");
}

int info_main(int argc, char **argv) {
  bool json = false;
  while (next_option(argc, argv, &USAGE) != -1) json = true;
  if (optind < argc) fail_usage("it takes no argument, but was given \"%.40s\"", argv[optind]);
  if (json && cupr_device_count(&(int){}))
    print_json(json_pack("{so s[]}", "error", json_text(cupr_error_message()), "devices"));
  json_t *const machine = machine_json();
  if (json) return print_json(machine), EXIT_SUCCESS;
  print_machine(machine);
  json_decref(machine);
  return EXIT_SUCCESS;
}
