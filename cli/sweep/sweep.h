/* cuprum sweep: one of perftest's tests between every pair of MPI ranks. */
#ifndef CLI_SWEEP_H
#define CLI_SWEEP_H

#include "results/results.h"

#include <sys/types.h>

enum { NAME_BYTES = 256, OUTCOME_BYTES = 1024 };

/* child.c. Each side of a test is a cuprum of its own, so that no failure takes a rank out of the sweep. */
typedef struct child {
  pid_t id;
  FILE *output, *errors;
} child;

/* `words` ends with NULL. Gives the port, or 0 if the server failed. */
unsigned child_serve(child *server, char *const *words, const char *address);
/* These write JSON: a row of perftest's, or {"error": text}. */
void child_run_client(char *const *words, const char *address, unsigned port, char outcome[OUTCOME_BYTES]);
void child_end(child *server, char outcome[OUTCOME_BYTES]);

/* matrix.c */
void write_matrix(FILE *out, const json_t *results);
/* Warns of the ranks and links that reach less than this share of what the good links do. */
void name_the_slow(json_t *results, double share);

#endif
