/* Making, reading and wording results. */
#include "results/results.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char FORMAT[] = "cuprum results";
enum { VERSION = 1, LARGEST_FILE = 64 << 20 };

const char *text_in(const json_t *object, const char *key) {
  const char *const text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

double number_in(const json_t *object, const char *key) { return json_number_value(json_object_get(object, key)); }

bool has(const json_t *object, const char *key) {
  return json_object_get(object, key) && !json_is_null(json_object_get(object, key));
}

json_t *results_new(bool is_simulated) {
  char host[256] = "", date[32];
  gethostname(host, sizeof host - 1);
  strftime(date, sizeof date, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
  return checked(json_pack("{ss si ss so ss sb sb s[] s[] s[] s[] s[] s[]}", "format", FORMAT, "version", VERSION,
                           "cuprum", cupr_version(), "host", json_text(host), "date", date, "simulated", is_simulated,
                           "complete", false, "devices", "results", "skipped", "warnings", "failures", "verdicts"));
}

/* Editors and shells on Windows put a byte-order mark first. */
static json_t *parse(const char *path) {
  FILE *const file = fopen(path, "re");
  char *const text = checked(malloc(LARGEST_FILE + 1));
  const size_t bytes = file ? fread(text, 1, LARGEST_FILE + 1, file) : 0,
               mark = bytes >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
  const char *const fault = !file || ferror(file)  ? strerror(errno)
                            : bytes > LARGEST_FILE ? "it is past the limit of 64 MiB"
                            : bytes >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2))
                                ? "it is UTF-16 text. Save it as UTF-8"
                                : NULL;
  json_error_t error;
  json_t *const parsed = fault ? NULL : json_loadb(text + mark, bytes - mark, 0, &error);
  free(text);
  if (file) fclose(file);
  if (fault) fail("cannot read %s: %s", path, fault);
  if (!parsed)
    fail("%s is not JSON, as --json and --save FILE.json write it (line %d: %s)", path, error.line, error.text);
  return parsed;
}

json_t *results_read(const char *path) {
  static json_t *results; /* reachable on every way out */
  const json_t *row;
  size_t index;
  results = parse(path);
  if (strcmp(text_in(results, "format"), FORMAT) != 0 || !json_is_array(json_object_get(results, "results")) ||
      number_in(results, "version") < 1)
    fail("%s does not hold cuprum's results", path);
  if (number_in(results, "version") > VERSION)
    fail("%s is in version %g of the format, and this cuprum reads up to %d. Use a newer one", path,
         number_in(results, "version"), VERSION);
  json_array_foreach(json_object_get(results, "results"), index,
                     row) if (!*text_in(row, "test") || number_in(row, "bytes") < 1 ||
                              !json_is_number(json_object_get(row, is_latency(row) ? "p50_ns" : "gb_per_s")) ||
                              row_figure(row) < 0)
      fail("result %zu of %s lacks its test, its size or its figure", index + 1, path);
  return results;
}

void results_note(json_t *results, const char *list, const char *text) {
  json_t *const added = json_text(text), *each;
  size_t index;
  if (!json_is_array(json_object_get(results, list))) json_object_set_new(results, list, json_array());
  json_array_foreach(json_object_get(results, list), index, each) if (json_equal(each, added)) {
    json_decref(added);
    return;
  }
  json_array_append_new(json_object_get(results, list), added);
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void sort_values(double *values, size_t count) { qsort(values, count, sizeof *values, by_value); }

double percentile(const double *sorted, size_t count, double share) {
  return sorted[(size_t)fmax(ceil(share * (double)count - 1e-9), 1) - 1];
}

double median(const double *sorted, size_t count) { return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2; }

void row_set_bandwidth(json_t *row, double *gb_per_s, size_t count, double limit) {
  sort_values(gb_per_s, count);
  json_object_update_new(
      row, checked(json_pack("{sI sf sf sf so}", "samples", (json_int_t)count, "gb_per_s", median(gb_per_s, count),
                             "min_gb_per_s", gb_per_s[0], "max_gb_per_s", gb_per_s[count - 1], "limit_gb_per_s",
                             limit > 0 ? json_real(limit) : json_null())));
}

void row_set_latency(json_t *row, double *nanoseconds, size_t count) {
  sort_values(nanoseconds, count);
  json_object_update_new(
      row, checked(json_pack("{sI sf sf sf sf sf sf}", "samples", (json_int_t)count, "min_ns", nanoseconds[0], "p50_ns",
                             median(nanoseconds, count), "p90_ns", percentile(nanoseconds, count, 0.9), "p99_ns",
                             percentile(nanoseconds, count, 0.99), "p999_ns", percentile(nanoseconds, count, 0.999),
                             "max_ns", nanoseconds[count - 1])));
}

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
                : NULL;
}
