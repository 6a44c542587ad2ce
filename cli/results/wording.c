/* Parts of results, in words. */
#include "results/results.h"

#include <math.h>

const char *row_path(const json_t *row) { return say("%s > %s", text_in(row, "from"), text_in(row, "to")); }

const char *row_memory(const json_t *row) {
  return say("%s%s%s%s", text_in(row, "memory"), has(row, "hint") ? "/" : "", text_in(row, "hint"),
             has(row, "way") ? say(" (%s)", text_in(row, "way")) : "");
}

const char *size_text(double bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
  size_t unit = 0;
  for (; unit + 1 < COUNT_OF(units) && bytes >= 1024 && fmod(bytes, 256) == 0; unit++) bytes /= 1024;
  return say("%.15g %s", bytes, units[unit]);
}

/* Three digits or more, and no exponent. */
const char *figure_text(double value) {
  return say("%.*f", value >= 100 || value <= 0 ? 0 : (int)fmin(2 - floor(log10(value)), 9), value);
}

const char *version_text(int version) { return say("%d.%d", version / 1000, version % 1000 / 10); }

const char *link_text(const json_t *device) {
  const json_t *const link = json_object_get(device, "pcie");
  return !has(device, "pcie")
             ? "not known"
             : say("PCIe %.0f x%.0f (at most %.0f x%.0f)", number_in(link, "generation"), number_in(link, "width"),
                   number_in(link, "most_generation"), number_in(link, "most_width"));
}

const char *results_heading(const json_t *results, size_t nth) {
  const json_t *const device = json_array_get(json_object_get(results, "devices"), nth - 1);
  if (!nth)
    return say("%scuprum %s on %s, %s%s",
               json_is_true(json_object_get(results, "simulated")) ? "SIMULATED: these figures measure nothing. " : "",
               text_in(results, "cuprum"), text_in(results, "host"), text_in(results, "date"),
               has(results, "cuda") ? say(", CUDA %s", text_in(results, "cuda")) : "");
  return device ? say("gpu%.0f: %s, %s, link %s", number_in(device, "ordinal"), text_in(device, "name"),
                      text_in(device, "pci_address"), link_text(device))
                : nullptr;
}
