#include "calls.h"

enum { SAMPLES = 9 };

bool our_turn, turns_alone;

static struct {
  const char *label;
  int repeats;
  size_t turn;
  double start;
  contender sides[2];
} now;

void turns_begin(const char *label, int repeats) {
  now.label = label;
  now.repeats = repeats;
  now.turn = 0;
  turns_alone = false;
}

/* The first round is not timed, and the two sides swap places in each. */
bool turns_next(void) {
  MUST(our_turn ? (int)cupr_device_sync(gpu) : (int)cudaDeviceSynchronize()); /* ours ends what has been put off */
  if (now.turn > 2) now.sides[our_turn].times[(now.turn - 1) / 2 - 1] = wall_seconds() - now.start;
  if (now.turn == (size_t)2 * (SAMPLES + 1)) {
    summarise(now.sides, 2, SAMPLES);
    print_row(now.label, turns_alone ? nullptr : &now.sides[0], &now.sides[1], now.repeats, MICROSECONDS, 0);
    return false;
  }
  CUPR_MUST(cupr_device_sync(gpu));
  our_turn = (now.turn + now.turn / 2) % 2;
  now.turn++;
  now.start = wall_seconds();
  return true;
}
