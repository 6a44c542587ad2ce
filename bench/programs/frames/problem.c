/* The frames, and the check of a sample of their pixels on the CPU. */
#include "frames.h"

#include "../../harness.h"

/* The buffers go round, as a decoder's do. Together they are far larger than the CPU's cache. There is one more
 * for input than for output, so that what an earlier lap left is never right. */
enum { COLUMNS = 3840, ROWS = 2160, BUFFERS = 16, FRAMES = 400, CHECKED_EVERY = 101 };

constexpr size_t PIXELS = (size_t)COLUMNS * ROWS;
static unsigned *in[FRAMES], *out[FRAMES];

static void prepare(void) {
  for (size_t i = 0; i < FRAMES; i++)
    out[i] = i < BUFFERS ? (void *)random_memory(PIXELS * sizeof **out) : out[i % BUFFERS];
}

static void run(int way) {
  (way == PLAIN   ? frames_plain
   : way == TUNED ? frames_tuned
                  : frames_cuprum)(&(frames){FRAMES, COLUMNS, ROWS, in, out});
}

static unsigned long long check(void) {
  const size_t row = sizeof **in * COLUMNS;
  unsigned long long sum = 0;
  for (size_t i = FRAMES - BUFFERS; i < FRAMES; i++) {
    const unsigned char *const from = (void *)in[i], *const to = (void *)out[i];
    for (size_t at = 0; at < row * ROWS; sum += to[at], at += CHECKED_EVERY) {
      const bool border = at < row || at >= row * (ROWS - 1) || at % row < 4 || at % row >= row - 4;
      const int value =
          border ? from[at] : 5 * from[at] - from[at - 4] - from[at + 4] - from[at - row] - from[at + row];
      MUST(to[at] != (value < 0 ? 0 : value > 255 ? 255 : value));
    }
  }
  return sum;
}

void bench_frames(void) {
  for (size_t i = 0; i < FRAMES; i++)
    in[i] = i <= BUFFERS ? (void *)random_memory(PIXELS * sizeof **in + 8 * (i + 1)) : in[i % (BUFFERS + 1)];
  compare_ways(&(program){"A pipeline: 400 frames of 32 MiB", prepare, run, check});
}
