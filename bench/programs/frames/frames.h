/* A pipeline over large frames in malloc memory: upload, sharpen, download. */
#ifndef PROGRAMS_FRAMES_H
#define PROGRAMS_FRAMES_H

#include "../program.h"

enum { TILE_WIDTH = 32, TILE_HEIGHT = 8 };

/* A pixel is four bytes. */
typedef struct frames {
  int count;
  unsigned width, height;
  unsigned **in, **out;
} frames;

SHARED void frames_plain(const frames *job);
SHARED void frames_tuned(const frames *job);
SHARED void frames_cuprum(const frames *job);

#endif
