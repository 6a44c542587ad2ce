/* Results as one HTML page that loads nothing and runs no script. All outside text goes through escape(). */
#include "results/results.h"

#include <math.h>
#include <string.h>

static const char style[] = {
#embed "page.css" suffix(, 0)
};
static const char *const COLOURS[] = {"#2a78d6", "#d9730d", "#1a9870", "#b04fc0",
                                      "#d6454b", "#8a8a1f", "#1aa3b8", "#7a7f87"};

constexpr int WIDTH = 360;
constexpr int HEIGHT = 210;
constexpr int LEFT = 52;
constexpr int RIGHT = 22;
constexpr int TOP = 10;
constexpr int BOTTOM = 24;
constexpr int MOST_NARROW_ENDS = 5;

static void escape(FILE *out, const char *before, const char *text, const char *after) {
  char *const clean = printable(text);
  fputs(before, out);
  for (const char *at = clean; *at; at++) fprintf(out, strchr("<>&\"'", *at) ? "&#%d;" : "%c", *at);
  fputs(after, out);
  free(clean);
}

/* Makes the member if need be. Objects keep their keys in order, which serves for grouping. */
static json_t *member(json_t *object, const char *key, json_t *(*make)(void)) {
  if (!json_object_get(object, key)) json_object_set_new_nocheck(object, key, checked(make()));
  return json_object_get(object, key);
}

typedef struct axes {
  double first, last; /* log2 of sizes */
  double top, step, limit;
} axes;

static axes fit_axes(json_t *curves) {
  axes fitted = {.first = INFINITY, .top = 1e-9};
  const char *name;
  json_t *rows, *row;
  size_t index;
  json_object_foreach(curves, name, rows) json_array_foreach(rows, index, row) {
    fitted.first = fmin(fitted.first, log2(number_in(row, "bytes")));
    fitted.last = fmax(fitted.last, log2(number_in(row, "bytes")));
    fitted.limit = fmax(fitted.limit, number_in(row, "limit_gb_per_s"));
    fitted.top = fmax(fitted.top, fmax(row_figure(row), fitted.limit));
  }
  const double power = pow(10, floor(log10(fitted.top / 5))), rough = fitted.top / 5 / power;
  fitted.step = power * (rough > 5 ? 10 : rough > 2 ? 5 : 2);
  fitted.top = fitted.step * ceil(fitted.top / fitted.step);
  return fitted;
}

static double x_of(const axes *on, double power) {
  return LEFT + (power - on->first) / (on->last - on->first) * (WIDTH - LEFT - RIGHT);
}
static double y_of(const axes *on, double value) { return HEIGHT - BOTTOM - value / on->top * (HEIGHT - TOP - BOTTOM); }

static void write_axes(FILE *out, const axes *on) {
  static const char LINE[] = "<line class=\"%s\" x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\"/>";
  for (int i = 0; i <= 5 && i * on->step <= on->top * 1.001; i++) {
    const double y = y_of(on, i * on->step);
    fprintf(out, LINE, "", LEFT, WIDTH - RIGHT, y, y);
    fprintf(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>", LEFT - 6, y + 4, i * on->step);
  }
  if (on->limit > 0) fprintf(out, LINE, "limit", LEFT, WIDTH - RIGHT, y_of(on, on->limit), y_of(on, on->limit));
  const int every = (int)ceil((on->last - on->first) / 5);
  for (int power = (int)ceil(on->first); power <= on->last; power++)
    if (power % every == 0)
      fprintf(out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>", x_of(on, power), HEIGHT - 6,
              size_text(exp2(power)));
}

/* Past the colours, curves are dashed. */
static void write_curves(FILE *out, json_t *curves, const axes *on) {
  const char *name;
  json_t *rows, *row = json_array_get(json_object_iter_value(json_object_iter(curves)), 0);
  size_t index, nth = 0;
  escape(out, "<figure><figcaption>", text_in(row, "test"), "");
  fprintf(out, "<small>%s by size%s</small></figcaption><svg viewBox=\"0 0 %d %d\" role=\"img\">", row_unit(row),
          on->limit > 0 ? "; the dashes are the limit" : "", WIDTH, HEIGHT);
  write_axes(out, on);
  json_object_foreach(curves, name, rows) {
    fprintf(out, "<polyline stroke=\"%s\" stroke-dasharray=\"%s\" points=\"", COLOURS[nth % COUNT_OF(COLOURS)],
            nth / COUNT_OF(COLOURS) % 2 ? "2 3" : "none");
    json_array_foreach(rows, index, row)
        fprintf(out, "%.1f,%.1f ", x_of(on, log2(number_in(row, "bytes"))), y_of(on, row_figure(row)));
    escape(out, "\"><title>", name, "</title></polyline>");
    nth++;
  }
  fputs("</svg>", out);
  nth = 0;
  json_object_foreach(curves, name, rows) {
    fprintf(out, "<span class=\"key\"><i style=\"border-top:3px %s %s\"></i>",
            nth / COUNT_OF(COLOURS) % 2 ? "dotted" : "solid", COLOURS[nth % COUNT_OF(COLOURS)]);
    escape(out, "", name, "</span>");
    nth++;
  }
  fputs("</figure>\n", out);
}

/* The darker, the faster. */
static void write_heat_cell(FILE *out, const json_t *row, double best) {
  const double share =
      fmin(is_latency(row) ? best / fmax(row_figure(row), 1e-9) : row_figure(row) / fmax(best, 1e-9), 1);
  fprintf(out, "<td class=\"%s\" style=\"background:hsl(212 70%% %.0f%%);color:%s\">%s</td>",
          has(row, "verdict") ? "bad" : "", 96 - 62 * share, share > 0.68 ? "#fff" : "#111",
          figure_text(row_figure(row)));
}

static int by_name(const void *a, const void *b) {
  return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* `grid` has the largest size's row for each source and destination. */
static void write_heat_map(FILE *out, json_t *grid) {
  json_t *const ends = checked(json_object()), *line, *row, *any = nullptr;
  const char *from, *to;
  double best = NAN;
  json_object_foreach(grid, from, line) json_object_foreach(line, to, row) {
    member(ends, from, json_object), member(ends, to, json_object);
    best = (is_latency(any = row) ? fmin : fmax)(best, row_figure(row));
  }
  const char **const names = checked(calloc(json_object_size(ends), sizeof(char *)));
  size_t count = 0;
  json_object_foreach(ends, from, line) names[count++] = from;
  qsort(names, count, sizeof(char *), by_name);
  escape(out, count > MOST_NARROW_ENDS ? "<figure class=\"wide\"><figcaption>" : "<figure><figcaption>",
         text_in(any, "test"), "");
  fprintf(out,
          "<small>%s at %s, from each row to each column</small></figcaption><div class=\"scroll\"><table "
          "class=\"heat\"><tr><th></th>",
          row_unit(any), size_text(number_in(any, "bytes")));
  for (size_t i = 0; i < count; i++) escape(out, "<th>", names[i], "</th>");
  for (size_t i = 0; i < count; i++) {
    escape(out, "</tr>\n<tr><th>", names[i], "</th>");
    for (size_t j = 0; j < count; j++)
      if ((row = json_object_get(json_object_get(grid, names[i]), names[j])))
        write_heat_cell(out, row, best);
      else
        fputs("<td></td>", out);
  }
  fputs("</tr></table></div></figure>\n", out);
  free(names);
  json_decref(ends);
}

static void write_figures(FILE *out, const json_t *rows) {
  json_t *const charts = checked(json_object()), *const maps = checked(json_object()), *each;
  const char *name;
  size_t index, drawn = 0;
  json_array_foreach(rows, index, each) {
    const char *const figure = say("%s %s", text_in(each, "test"), row_unit(each));
    json_array_append(
        member(member(charts, figure, json_object), say("%s, %s", row_path(each), row_memory(each)), json_array), each);
    if (json_is_true(json_object_get(each, "pair")))
      json_object_set_nocheck(member(member(maps, figure, json_object), text_in(each, "from"), json_object),
                              text_in(each, "to"), each);
  }
  if (json_object_size(maps)) fputs("<h2>Between pairs</h2><div class=\"figures\">\n", out);
  json_object_foreach(maps, name, each) write_heat_map(out, each);
  if (json_object_size(maps)) fputs("</div>\n", out);
  json_object_foreach(charts, name, each) {
    const axes on = fit_axes(each);
    if (on.first == on.last || on.last > 62) continue;
    if (!drawn++) fputs("<h2>By size</h2><div class=\"figures\">\n", out);
    write_curves(out, each, &on);
  }
  if (drawn) fputs("</div>\n", out);
  json_decref(charts);
  json_decref(maps);
}

static void write_row(FILE *out, const json_t *row, bool latency) {
  const char *cells[MOST_CELLS];
  const size_t count = row_cells(row, latency, cells);
  fputs(has(row, "verdict") ? "<tr class=\"bad\">" : "<tr>", out);
  for (size_t i = 0; i < count; i++) escape(out, row ? "<td>" : "<th>", cells[i], row ? "</td>" : "</th>");
  fputs("</tr>\n", out);
}

static void write_table(FILE *out, const json_t *rows, bool latency) {
  const json_t *row;
  size_t index, written = 0;
  json_array_foreach(rows, index, row) {
    if (is_latency(row) != latency) continue;
    if (!written++) {
      fprintf(out, "<h2>%s</h2><div class=\"scroll\"><table class=\"rows\">\n", latency ? "Latency" : "Bandwidth");
      write_row(out, nullptr, latency);
    }
    write_row(out, row, latency);
  }
  if (written) fputs("</table></div>\n", out);
}

static void write_notes(FILE *out, const json_t *results, const char *list, const char *start) {
  const json_t *const notes = json_object_get(results, list), *note;
  size_t index;
  if (!json_array_size(notes)) return;
  fprintf(out, "<ul class=\"%s\">", list);
  json_array_foreach(notes, index, note)
      escape(out, start, json_is_string(note) ? json_string_value(note) : "", "</li>");
  fputs("</ul>\n", out);
}

void write_page(FILE *out, const json_t *results) {
  const json_t *const rows = json_object_get(results, "results");
  const char *heading;
  fputs("<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
        out);
  escape(out, "<title>cuprum: ", text_in(results, "host"), "</title>\n");
  fprintf(out, "<style>\n%s</style>\n<h1>How fast data moves</h1>\n", style);
  for (size_t nth = 0; (heading = results_heading(results, nth)); nth++)
    escape(out, !nth && json_is_true(json_object_get(results, "simulated")) ? "<p class=\"simulated\">" : "<p>",
           heading, "</p>\n");
  write_notes(out, results, "failures", "<li>Failed: ");
  write_notes(out, results, "verdicts", "<li>Failed: ");
  write_notes(out, results, "warnings", "<li>Warning: ");
  write_figures(out, rows);
  write_table(out, rows, false);
  write_table(out, rows, true);
  write_notes(out, results, "skipped", "<li>Skipped: ");
  fputs("</html>\n", out);
}
