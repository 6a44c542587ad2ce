/* Holding results against a pass mark, and against earlier ones. */
#include "results/results.h"

#include <math.h>

/* Rows with the same key measure the same thing. */
static const char *key_of(const json_t *row) {
  return say("%s, %s, %s, %s%s", text_in(row, "test"), row_path(row), row_memory(row),
             size_text(number_in(row, "bytes")), is_latency(row) ? ", latency" : "");
}

static void fail_row(json_t *results, json_t *row, const char *verdict, const char *why) {
  json_object_set_new(row, "verdict", json_string(verdict));
  results_note(results, "verdicts", say("%s: %s", key_of(row), why));
}

static const char *curve_of(const json_t *row) {
  return say("%s, %s, %s", text_in(row, "test"), row_path(row), row_memory(row));
}

/* Of a sweep, only the largest size can fill a link. A share is of the link that the GPU should have. */
static void hold_to_least(const reporting *wanted, json_t *results) {
  json_t *const largest = checked(json_object()), *row;
  const char *curve;
  size_t index, judged = 0;
  json_array_foreach(json_object_get(results, "results"), index, row) {
    if (!is_latency(row) && number_in(row, "bytes") > number_in(json_object_get(largest, curve_of(row)), "bytes"))
      json_object_set_nocheck(largest, curve_of(row), row);
  }
  json_object_foreach(largest, curve, row) {
    const double limit = fmax(number_in(row, "limit_gb_per_s"), number_in(row, "best_limit_gb_per_s"));
    const double least = wanted->least + wanted->least_share * limit;
    judged += least > 0;
    if (least <= 0) results_note(results, "warnings", "figures whose link's rate is not known were not held to --min");
    if (row_figure(row) < least)
      fail_row(results, row, "low",
               say("%s GB/s is under the least of %s", figure_text(row_figure(row)), figure_text(least)));
  }
  if (!judged)
    results_note(results, "verdicts",
                 "--min found no bandwidth to judge. A percentage needs a link whose rate is known");
  json_decref(largest);
}

static const char *work_of(const json_t *row) {
  return say("%s %s %.0f %d", text_in(row, "test"), row_memory(row), number_in(row, "bytes"), is_latency(row));
}

/* The same work ran, but not on that path: a GPU or its peer access has gone. */
static void miss_paths(const json_t *earlier, json_t *results) {
  json_t *const measured = checked(json_object()), *row;
  size_t index;
  json_array_foreach(json_object_get(results, "results"), index, row) {
    json_object_set_nocheck(measured, work_of(row), row);
    json_object_set_nocheck(measured, key_of(row), row);
  }
  json_array_foreach(json_object_get(earlier, "results"), index, row) {
    if (json_object_get(measured, work_of(row)) && !json_object_get(measured, key_of(row)))
      results_note(results, "verdicts", say("%s was measured before, but not now", curve_of(row)));
  }
  json_decref(measured);
}

static void hold_to_earlier(const reporting *wanted, json_t *results) {
  json_t *const earlier = checked(json_object()), *const rows = json_object_get(results, "results"), *row;
  size_t index, matched = 0;
  json_array_foreach(json_object_get(wanted->earlier, "results"), index, row)
      json_object_set_nocheck(earlier, key_of(row), row);
  json_array_foreach(rows, index, row) {
    const double before = row_figure(json_object_get(earlier, key_of(row))), now = row_figure(row);
    if (before <= 0) continue;
    matched++;
    json_object_set_new(row, "change", json_real(now / before - 1));
    if (is_latency(row) ? now > before * (1 + wanted->tolerance) : now < before * (1 - wanted->tolerance))
      fail_row(results, row, "slower",
               say("slower, from %s to %s %s", figure_text(before), figure_text(now), is_latency(row) ? "ns" : "GB/s"));
  }
  if (!matched)
    results_note(results, "verdicts", "--compare found no figure with the same test, path, memory and size");
  else if (matched < json_array_size(rows) || matched < json_object_size(earlier))
    results_note(results, "warnings",
                 say("%zu figures were compared; this run has %zu, and the earlier one %zu", matched,
                     json_array_size(rows), json_object_size(earlier)));
  json_decref(earlier);
}

void judge(const reporting *wanted, json_t *results) {
  if (wanted->least > 0 || wanted->least_share > 0) hold_to_least(wanted, results);
  if (wanted->earlier) hold_to_earlier(wanted, results);
  if (wanted->earlier && !wanted->some_gpus && json_is_true(json_object_get(results, "complete")))
    miss_paths(wanted->earlier, results);
}

void forget_verdicts(json_t *results) {
  json_t *row;
  size_t index;
  json_object_set_new(results, "verdicts", json_array());
  json_array_foreach(json_object_get(results, "results"), index, row) json_object_del(row, "verdict"),
      json_object_del(row, "change");
}
