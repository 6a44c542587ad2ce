/* The options that say what to do with results, and doing it. */
#include "results/results.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

/* Returns what follows the number. */
static const char *positive_from(const char *flag, const char *text, const char *example, double *number) {
  char *end;
  *number = strtod(text, &end);
  if (end == text || !isfinite(*number) || *number < 0)
    fail_usage("%s is \"%.40s\", but must be a number such as %s", flag, text, example);
  return end + strspn(end, " ");
}

static char format_of(const char *path) {
  const char *const dot = strrchr(path, '.');
  if (dot && !strcasecmp(dot, ".json")) return 'j';
  if (dot && !strcasecmp(dot, ".csv")) return 'c';
  if (dot && (!strcasecmp(dot, ".html") || !strcasecmp(dot, ".htm"))) return 'h';
  fail_usage("--save %s: the name must end in .json, .csv or .html", path);
}

void reporting_take(reporting *wanted, int option, const char *value) {
  double number;
  size_t saved = 0;
  if (option == REPORT_SHOW) {
    wanted->shown = value;
  } else if (option == REPORT_MIN) {
    const char *const unit = positive_from("--min", value, "50, 50GB/s, 400Gb/s or 80%", &number);
    const bool share = !strcmp(unit, "%"), bits = !strcmp(unit, "Gb/s");
    if (*unit && !share && !bits && strcmp(unit, "GB/s") != 0)
      fail_usage("--min is \"%.40s\", but must be a rate such as 50, 50.5GB/s, 400Gb/s or 80%%", value);
    wanted->least = share ? 0 : bits ? number / 8 : number;
    wanted->least_share = share ? number / 100 : 0;
  } else if (option == REPORT_TOLERANCE) {
    const char *const unit = positive_from("--tolerance", value, "5%", &number);
    if (*unit && strcmp(unit, "%") != 0)
      fail_usage("--tolerance is \"%.40s\", but must be a percentage such as 2.5%%", value);
    wanted->tolerance = number / 100;
  } else if (option == REPORT_COMPARE) {
    json_decref(wanted->earlier);
    wanted->earlier = results_read(wanted->earlier_path = value);
  } else if (option == REPORT_SAVE) {
    while (saved < COUNT_OF(wanted->saved) && wanted->saved[saved]) saved++;
    if (saved == COUNT_OF(wanted->saved)) fail_usage("--save takes at most %zu files", saved);
    format_of(wanted->saved[saved] = value);
  } else {
    const char format = "jch"[option - REPORT_JSON];
    if (wanted->format != 't' && wanted->format != format)
      fail_usage("give only one of --json, --csv and --html. --save writes more");
    wanted->format = format;
  }
}

void reporting_check(const reporting *wanted, const json_t *results) {
  if (wanted->earlier && json_is_true(json_object_get(wanted->earlier, "simulated")) !=
                             json_is_true(json_object_get(results, "simulated")))
    fail("cannot compare simulated figures with measured ones");
  for (size_t i = 0; i < COUNT_OF(wanted->saved) && wanted->saved[i]; i++) check_writable(wanted->saved[i]);
}

static json_writer *writer_of(char format) {
  return format == 'j' ? write_json : format == 'c' ? write_csv : write_page;
}

static bool has_failed(const json_t *results) {
  return json_array_size(json_object_get(results, "failures")) + json_array_size(json_object_get(results, "verdicts"));
}

static bool same_file(const char *one, const char *other) {
  struct stat a, b;
  return other && !stat(one, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int report(const reporting *wanted, json_t *results) {
  static const char *const lists[][2] = {
      {"skipped", "skipped"}, {"warnings", "warning"}, {"failures", "FAILED"}, {"verdicts", "FAILED"}};
  const json_t *each;
  size_t index;
  judge(wanted, results);
  for (size_t i = 0; i < COUNT_OF(wanted->saved) && wanted->saved[i]; i++) {
    if (has_failed(results) && same_file(wanted->saved[i], wanted->earlier_path)) {
      results_note(results, "warnings", say("%s keeps the earlier results, since this run failed", wanted->saved[i]));
      continue;
    }
    const char *const fault = save_file(wanted->saved[i], writer_of(format_of(wanted->saved[i])), results);
    if (fault) results_note(results, "failures", fault);
  }
  (wanted->format == 't' ? wanted->write_table : writer_of(wanted->format))(stdout, results);
  fflush(stdout);
  for (size_t i = 0; i < COUNT_OF(lists); i++)
    json_array_foreach(json_object_get(results, lists[i][0]), index, each)
        write_printable(stderr, say("%s: ", lists[i][1]), json_is_string(each) ? json_string_value(each) : "", "\n");
  return has_failed(results) ? EXIT_FAILURE : EXIT_SUCCESS;
}
