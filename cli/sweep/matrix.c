/* A sweep's figures by sender and receiver. */
#include "sweep/sweep.h"

#include <string.h>

/* The rows by "from", then by "to". Each rank is a key, in their order. A pair that failed has null, and one that the
 * sweep did not reach has nothing. */
static json_t *by_ends(const json_t *results) {
  json_t *const ranks = checked(json_object()), *each;
  size_t index;
  json_array_foreach(json_object_get(results, "ranks"), index, each) {
    if (json_is_string(each)) json_object_set_new(ranks, json_string_value(each), json_object());
  }
  json_array_foreach(json_object_get(results, "failures"), index, each) {
    const char *const from = json_is_string(each) ? json_string_value(each) : "", *const arrow = strstr(from, " > ");
    const char *const end = arrow ? strstr(arrow, ": ") : nullptr; /* "FROM > TO: why" */
    if (end)
      json_object_set_new(json_object_get(ranks, say("%.*s", (int)(arrow - from), from)),
                          say("%.*s", (int)(end - arrow) - 3, arrow + 3), json_null());
  }
  json_array_foreach(json_object_get(results, "results"), index, each) {
    json_object_set(json_object_get(ranks, text_in(each, "from")), text_in(each, "to"), each);
  }
  return ranks;
}

void write_matrix(FILE *out, const json_t *results) {
  json_t *const ranks = by_ends(results), *sent, *unused;
  const json_t *const first = json_array_get(json_object_get(results, "results"), 0);
  const char *from, *to;
  size_t nth = 0;
  write_printable(out, "", results_heading(results, 0), "\n\n");
  if (first)
    write_printable(out, "",
                    say("%s, %s memory, %s: %s", text_in(first, "test"), row_memory(first),
                        size_text(number_in(first, "bytes")), row_unit(first)),
                    ", from each row to each column\n");
  fprintf(out, "%4s", "");
  for (size_t i = 0; i < json_object_size(ranks); i++) fprintf(out, " %8zu", i);
  json_object_foreach(ranks, from, sent) {
    fprintf(out, "\n%4zu", nth++);
    json_object_foreach(ranks, to, unused) {
      fprintf(out, " %8s",
              has(sent, to)               ? figure_text(row_figure(json_object_get(sent, to)))
              : json_object_get(sent, to) ? "failed"
                                          : "-");
    }
    write_printable(out, "  ", from, "");
  }
  fputc('\n', out);
  json_decref(ranks);
}

/* More is better. A test that failed is the worst. */
static double merit(const json_t *row) {
  return row_figure(row) <= 0 ? 0 : is_latency(row) ? 1 / row_figure(row) : row_figure(row);
}

/* The upper quartile, which stays good while one rank of three is slow. */
static double good_merit(const json_t *rows) {
  const size_t count = json_array_size(rows);
  double *const merits = checked(calloc(count + 1, sizeof *merits));
  for (size_t i = 0; i < count; i++) merits[i] = merit(json_array_get(rows, i));
  sort_values(merits, count);
  const double good = count ? percentile(merits, count, 0.75) : 0;
  free(merits);
  return good;
}

static bool is_slow(const json_t *row, double least) { return row && merit(row) < least; }

/* A rank is slow if most of its links are, in either direction. Its links are then not named one by one. */
void name_the_slow(json_t *results, double share) {
  json_t *const ranks = by_ends(results), *const slow = checked(json_object()), *sent, *theirs;
  const double good = good_merit(json_object_get(results, "results")), least = share * good;
  const size_t peers = json_object_size(ranks) - 1;
  const char *name, *other;
  json_object_foreach(ranks, name, sent) {
    size_t outward = 0, inward = 0;
    json_object_foreach(ranks, other, theirs) {
      outward += is_slow(json_object_get(sent, other), least);
      inward += is_slow(json_object_get(theirs, name), least);
    }
    if (peers < 2 || (2 * outward <= peers && 2 * inward <= peers)) continue;
    json_object_set(slow, name, sent);
    results_note(results, "warnings",
                 say("%s is slow: to %zu and from %zu of its %zu peers", name, outward, inward, peers));
  }
  json_object_foreach(ranks, name, sent) json_object_foreach(sent, other, theirs) {
    if (has(sent, other) && is_slow(theirs, least) && !has(slow, name) && !has(slow, other))
      results_note(
          results, "warnings",
          say("the link %s is slow: it reaches %.0f%% of the good ones", row_path(theirs), 100 * merit(theirs) / good));
  }
  json_decref(ranks), json_decref(slow);
}
