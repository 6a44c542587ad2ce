/* The file of random weights. The three ways must decode the same text. */
#include "decode.h"

#include "../../harness.h"

#include <unistd.h>

static decode job = {.count = 500};

static void run(int way) { (way == PLAIN ? decode_plain : way == TUNED ? decode_tuned : decode_cuprum)(&job); }

static unsigned long long check(void) {
  unsigned long long digest = 0;
  int repeats = 0;
  for (int i = 0; i < job.count; i++) {
    digest = digest * WORDS + digest / WORDS + (unsigned)job.tokens[i];
    repeats += i && job.tokens[i] == job.tokens[i - 1];
  }
  MUST(repeats > job.count / 2); /* such a text would prove little */
  return digest;
}

void bench_decode(void) {
  const char *path;
  job.file = scratch_file(&path);
  unlink(path);
  for (size_t layer = 0; layer < LAYERS; layer++) {
    float *const weights = (void *)random_memory(sizeof(layer_weights) + layer);
    for (size_t i = 0; i < sizeof(layer_weights) / sizeof *weights; i++)
      weights[i] = (float)((const signed char *)(weights + i))[3] / (i < (size_t)WORDS * WIDTH ? 128.0f : 1280.0f);
    MUST(write(job.file, weights, sizeof(layer_weights)) != sizeof(layer_weights));
    free(weights);
  }
  MUST(fsync(job.file));
  compare_ways(&(program){"Decoding: 3.1 GiB, and 500 tokens", nullptr, run, check});
  close(job.file);
}
