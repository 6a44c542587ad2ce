/* Results as a table for a terminal, and as CSV. */
#include "results/results.h"

#include <string.h>

static const char *remark(const json_t *row) {
  const char *const change = has(row, "change") ? say("%+.1f%% ", 100 * number_in(row, "change")) : "";
  return say("%s%s%s%s", change, text_in(row, "verdict"), has(row, "verdict") && has(row, "note") ? ", " : "",
             text_in(row, "note"));
}

size_t row_cells(const json_t *row, bool latency, const char *cells[MOST_CELLS]) {
  static const char *const figures[2][6][2] = {
      {{"GB/s", "gb_per_s"}, {"min", "min_gb_per_s"}, {"max", "max_gb_per_s"}, {"limit", "limit_gb_per_s"}},
      {{"median ns", "p50_ns"},
       {"min", "min_ns"},
       {"90%", "p90_ns"},
       {"99%", "p99_ns"},
       {"99.9%", "p999_ns"},
       {"max", "max_ns"}}};
  size_t count = 0;
  cells[count++] = row ? text_in(row, "test") : "test";
  cells[count++] = row ? row_path(row) : "path";
  cells[count++] = row ? row_memory(row) : "memory";
  cells[count++] = row ? size_text(number_in(row, "bytes")) : "size";
  for (size_t i = 0; i < COUNT_OF(*figures) && figures[latency][i][0]; i++)
    cells[count++] = !row                               ? figures[latency][i][0]
                     : has(row, figures[latency][i][1]) ? figure_text(number_in(row, figures[latency][i][1]))
                                                        : "-";
  const double limit = number_in(row, "limit_gb_per_s");
  if (!latency) cells[count++] = !row ? "of it" : limit > 0 ? say("%.0f%%", 100 * row_figure(row) / limit) : "-";
  cells[count++] = row ? remark(row) : "";
  return count;
}

/* With no stream, it only widens the columns. */
static void write_line(FILE *out, const json_t *row, bool latency, int widths[MOST_CELLS]) {
  const char *cells[MOST_CELLS];
  const size_t count = row_cells(row, latency, cells);
  for (size_t i = 0; i < count; i++) {
    char *const text = printable(cells[i]);
    if ((int)strlen(text) > widths[i]) widths[i] = (int)strlen(text);
    if (out && *text)
      fprintf(out, "%s%*s", i ? "  " : "", i + 1 == count ? 0 : i < WORD_CELLS ? -widths[i] : widths[i], text);
    free(text);
  }
  if (out) fputc('\n', out);
}

void write_text(FILE *out, const json_t *results) {
  const json_t *const rows = json_object_get(results, "results"), *row;
  size_t index;
  const char *heading;
  for (size_t nth = 0; (heading = results_heading(results, nth)); nth++) write_printable(out, "", heading, "\n");
  for (int latency = 0; latency < 2; latency++) {
    int widths[MOST_CELLS] = {};
    json_array_foreach(rows, index, row) if (is_latency(row) == latency) write_line(nullptr, row, latency, widths);
    if (!widths[0]) continue;
    fputc('\n', out);
    write_line(out, nullptr, latency, widths);
    json_array_foreach(rows, index, row) if (is_latency(row) == latency) write_line(out, row, latency, widths);
  }
}

/* A spreadsheet would take text that starts like a formula for one. */
static void write_field(FILE *out, const json_t *value) {
  if (json_is_number(value)) fprintf(out, json_is_integer(value) ? "%.0f" : "%.9g", json_number_value(value));
  if (json_is_boolean(value)) fputs(json_is_true(value) ? "true" : "false", out);
  if (!json_is_string(value)) return;
  char *const text = printable(json_string_value(value));
  fprintf(out, "\"%s", strspn(text + strspn(text, " "), "=+-@") ? "'" : "");
  for (const char *at = text; *at; at++) fprintf(out, *at == '"' ? "\"%c" : "%c", *at);
  fputc('"', out);
  free(text);
}

void write_csv(FILE *out, const json_t *results) {
  static const char *const columns[] = {
      "host",   "date",   "simulated", "test",     "from",         "to",           "memory",         "hint",
      "way",    "bytes",  "samples",   "gb_per_s", "min_gb_per_s", "max_gb_per_s", "limit_gb_per_s", "min_ns",
      "p50_ns", "p90_ns", "p99_ns",    "p999_ns",  "max_ns",       "change",       "verdict",        "note"};
  enum { OF_THE_RUN = 3 };
  const json_t *row;
  size_t index;
  for (size_t i = 0; i < COUNT_OF(columns); i++)
    fprintf(out, "%s%s", columns[i], i + 1 < COUNT_OF(columns) ? "," : "\n");
  json_array_foreach(json_object_get(results, "results"), index, row) for (size_t i = 0; i < COUNT_OF(columns); i++) {
    write_field(out, json_object_get(i < OF_THE_RUN ? results : row, columns[i]));
    fputc(i + 1 < COUNT_OF(columns) ? ',' : '\n', out);
  }
}
