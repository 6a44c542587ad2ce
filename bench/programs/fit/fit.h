/* An unbinned likelihood fit, as RooFit runs one: each node of the model is a kernel that fills a temporary array.
 * The model is a signal plus a background. Each is a product over the observables, of two Gaussians and of an
 * exponential. */
#ifndef PROGRAMS_FIT_H
#define PROGRAMS_FIT_H

#include "../program.h"

enum { OBSERVABLES = 4, FIT_THREADS = 256, PARTIAL_SUMS = 128 };

/* Each observable has these parameters, and the signal's share comes last. */
enum { MEAN, NARROW, WIDE, NARROW_SHARE, SLOPE, EACH, SIGNAL_SHARE = OBSERVABLES * EACH, PARAMETERS };

typedef struct fit {
  int events, steps;
  const double *columns[OBSERVABLES]; /* from 0 to 1 */
  double parameters[PARAMETERS];      /* from the first guess to the result */
  double likelihood;                  /* its negative logarithm, at the result */
} fit;

SHARED double gaussian_area(double mean, double width);
SHARED double exponential_area(double slope);

/* Each step takes two evaluations for each parameter, and one more. */
SHARED void minimise(fit *problem, double (*evaluate)(const double *parameters));

SHARED void fit_plain(fit *problem);
SHARED void fit_tuned(fit *problem);
SHARED void fit_cuprum(fit *problem);

#endif
