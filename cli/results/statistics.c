/* From samples to a row's figures. */
#include "results/results.h"

#include <math.h>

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
