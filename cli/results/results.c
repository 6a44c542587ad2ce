/* Making and reading results. */
#include "results/results.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char FORMAT[] = "cuprum results";
constexpr int VERSION = 1;
constexpr int LARGEST_FILE = 64 << 20;

json_t *results_new(bool is_simulated) {
  char host[256] = "", date[32];
  gethostname(host, sizeof host - 1);
  strftime(date, sizeof date, "%FT%TZ", gmtime_r(&(time_t){time(nullptr)}, &(struct tm){}));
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
                                : nullptr;
  json_error_t error;
  json_t *const parsed = fault ? nullptr : json_loadb(text + mark, bytes - mark, 0, &error);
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

void results_end(json_t *results, bool cut_short) {
  if (cut_short) results_note(results, "failures", "the run was interrupted, and these are the results so far");
  json_object_set_new(results, "complete", json_boolean(!json_array_size(json_object_get(results, "failures"))));
}
