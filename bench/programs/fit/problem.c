/* The fit's data, its minimiser, and the check of its result on the CPU. */
#include "fit.h"

#include "../../harness.h"

#include <math.h>
#include <string.h>

enum { EVENTS = 100000, STEPS = 100 };

static const double TRUTH[EACH] = {0.5, 0.04, 0.12, 0.6, -2}, GUESS[EACH] = {0.47, 0.05, 0.15, 0.5, -1.5};
constexpr double TRUE_SIGNAL_SHARE = 0.3;

static fit problem = {.events = EVENTS, .steps = STEPS};

double gaussian_area(double mean, double width) {
  return width * sqrt(M_PI / 2) * (erf((1 - mean) / width / M_SQRT2) + erf(mean / width / M_SQRT2));
}

double exponential_area(double slope) { return expm1(slope) / slope; }

/* Newton's method along each axis, by central differences. */
void minimise(fit *job, double (*evaluate)(const double *parameters)) {
  const double nudge = 1e-4, longest_move = 0.01;
  double *const p = job->parameters, moves[PARAMETERS];
  for (int step = 0; job->likelihood = evaluate(p), step < job->steps; step++) {
    for (int i = 0; i < PARAMETERS; i++) {
      const double middle = p[i], above = (p[i] = middle + nudge, evaluate(p)),
                   below = (p[i] = middle - nudge, evaluate(p));
      moves[i] = nudge * (below - above) / 4 / fabs(above + below - 2 * job->likelihood);
      p[i] = middle;
    }
    for (int i = 0; i < PARAMETERS; i++) p[i] += fmax(-longest_move, fmin(longest_move, moves[i]));
  }
}

static double draw(bool signal) {
  if (!signal) return log1p(drand48() * expm1(TRUTH[SLOPE])) / TRUTH[SLOPE];
  const double width = TRUTH[drand48() < TRUTH[NARROW_SHARE] ? NARROW : WIDE];
  const double x = TRUTH[MEAN] + width * sqrt(-2 * log1p(-drand48())) * cos(2 * M_PI * drand48());
  return x >= 0 && x <= 1 ? x : draw(signal);
}

static double peak(double x, double mean, double width) {
  return exp(-0.5 * pow((x - mean) / width, 2)) / gaussian_area(mean, width);
}

static unsigned long long check(void) {
  double likelihood = 0;
  for (int event = 0; event < EVENTS; event++) {
    double signal = problem.parameters[SIGNAL_SHARE], background = 1 - signal;
    for (size_t i = 0; i < OBSERVABLES; i++) {
      const double x = problem.columns[i][event], *const p = problem.parameters + i * EACH;
      signal *= p[NARROW_SHARE] * peak(x, p[MEAN], p[NARROW]) + (1 - p[NARROW_SHARE]) * peak(x, p[MEAN], p[WIDE]);
      background *= exp(p[SLOPE] * x) / exponential_area(p[SLOPE]);
    }
    likelihood -= log(signal + background);
  }
  MUST(!(fabs(problem.likelihood / likelihood - 1) < 1e-9));
  MUST(!(fabs(problem.parameters[SIGNAL_SHARE] - TRUE_SIGNAL_SHARE) < 0.01));
  return (unsigned long long)(long long)(1e3 * problem.likelihood);
}

static void run(int way) { (way == PLAIN ? fit_plain : way == TUNED ? fit_tuned : fit_cuprum)(&problem); }

void bench_fit(void) {
  static double columns[OBSERVABLES][EVENTS];
  for (int event = 0; event < EVENTS; event++) {
    const bool signal = drand48() < TRUE_SIGNAL_SHARE;
    for (int i = 0; i < OBSERVABLES; i++) columns[i][event] = draw(signal);
  }
  for (size_t i = 0; i < OBSERVABLES; i++) {
    problem.columns[i] = columns[i];
    memcpy(problem.parameters + i * EACH, GUESS, sizeof GUESS);
  }
  problem.parameters[SIGNAL_SHARE] = 0.5;
  compare_ways(&(program){"A fit: 4301 evaluations of 38 kernels", nullptr, run, check});
}
