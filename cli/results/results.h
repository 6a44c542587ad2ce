/* Results, as the JSON that docs/bench.md describes. Every other output is made from that, so saved results show as new
 * ones do. */
#ifndef CLI_RESULTS_H
#define CLI_RESULTS_H

#include "command.h"

json_t *results_new(bool is_simulated);
/* Exits with a message if it is not a file of results that this version can read. */
json_t *results_read(const char *path);
/* Ends a run: notes that it was interrupted, if it was, and whether it is complete. */
void results_end(json_t *results, bool cut_short);
/* Adds to "warnings", "skipped", "failures" or "verdicts", unless that has the text already. */
void results_note(json_t *results, const char *list, const char *text);

/* Sorts the values. The percentile is the smallest value that at least that share of them does not exceed. */
void sort_values(double *values, size_t count);
double percentile(const double *sorted, size_t count, double share);
double median(const double *sorted, size_t count);

/* Add a row's figures, and sort the samples. A limit of 0 is not known. */
void row_set_bandwidth(json_t *row, double *gb_per_s, size_t count, double limit);
void row_set_latency(json_t *row, double *nanoseconds, size_t count);
static inline bool is_latency(const json_t *row) { return has(row, "p50_ns"); }
static inline double row_figure(const json_t *row) { return number_in(row, is_latency(row) ? "p50_ns" : "gb_per_s"); }
static inline const char *row_unit(const json_t *row) { return is_latency(row) ? "median ns" : "GB/s"; }

/* Texts from say(). */
const char *row_path(const json_t *row);   /* "host > gpu0" */
const char *row_memory(const json_t *row); /* "managed/host", "pageable (driver)" */
const char *size_text(double bytes);
const char *figure_text(double value);
const char *version_text(int version); /* "12.9" for 12090 */
const char *link_text(const json_t *device);

/* What a run must reach, and where it goes. */
typedef struct reporting {
  const char *shown;         /* saved results to report, in place of a run */
  double least, least_share; /* GB/s, or a share of the limit; 0 for none */
  json_t *earlier;
  const char *earlier_path;
  bool some_gpus; /* were chosen, so the others' earlier figures are not missed */
  double tolerance;
  char format; /* of standard output: 't', 'j', 'c' or 'h' */
  json_writer *write_table;
  const char *saved[8];
} reporting;

enum {
  REPORT_SHOW = 2 * LONG_ONLY,
  REPORT_MIN,
  REPORT_COMPARE,
  REPORT_TOLERANCE,
  REPORT_SAVE,
  REPORT_JSON,
  REPORT_CSV,
  REPORT_HTML
};
// clang-format off
#define REPORTING_OPTIONS \
  {REPORT_SHOW, "show", "FILE", "measure nothing, and report these saved results"}, \
  {REPORT_MIN, "min", "RATE", "fail below this bandwidth: 50 for GB/s, or 80% of the link's rate"}, \
  {REPORT_COMPARE, "compare", "FILE", "fail where a figure is worse than in these saved results"}, \
  {REPORT_TOLERANCE, "tolerance", "N%", "how much worse is too much (default 5%)"}, \
  {REPORT_JSON, "json", nullptr, "write JSON to standard output, in place of the table"}, \
  {REPORT_CSV, "csv", nullptr, "write CSV there"}, \
  {REPORT_HTML, "html", nullptr, "write an HTML page there"}, \
  {REPORT_SAVE, "save", "FILE", "write a .json, .csv or .html file too. May be repeated"}
// clang-format on
#define DEFAULT_REPORTING {.tolerance = 0.05, .format = 't', .write_table = write_text}

void reporting_take(reporting *wanted, int option, const char *value);
/* Before a run: exits if it could not be compared or saved. */
void reporting_check(const reporting *wanted, const json_t *results);
/* Judges the results, and writes them. Returns the exit code. */
int report(const reporting *wanted, json_t *results);

/* For saved results, which are judged anew. Failures of the run itself stay. */
void forget_verdicts(json_t *results);
void judge(const reporting *wanted, json_t *results);
void write_text(FILE *out, const json_t *results);
void write_csv(FILE *out, const json_t *results);
void write_page(FILE *out, const json_t *results);

/* A row as people read it, for the table and the page. With no row, the headings. Returns how many cells there are. */
enum { MOST_CELLS = 12, WORD_CELLS = 3 /* the first are words, and the rest figures */ };
size_t row_cells(const json_t *row, bool latency, const char *cells[MOST_CELLS]);
/* Its nth line about where and when it was measured, or NULL past the last. */
const char *results_heading(const json_t *results, size_t nth);

#endif
