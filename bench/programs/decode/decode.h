/* Loads a model's weights from a file, and decodes one token after another. Each step is a few small kernels and cuBLAS
 * calls for each layer, whose attention grows with the text, and ends by reading the token back. Most of the weights
 * are embeddings, of which each layer has its own, so that the steps stay small. */
#ifndef PROGRAMS_DECODE_H
#define PROGRAMS_DECODE_H

#include "../program.h"

enum { LAYERS = 24, WIDTH = 256, HIDDEN = 4 * WIDTH, WORDS = 1 << 17, PICKERS = 128, MOST_TOKENS = 2048 };

/* The file is LAYERS of these. The first one's embeddings also give the logits. */
typedef struct layer_weights {
  float embeddings[WORDS * WIDTH], qkv[3 * WIDTH * WIDTH], out[WIDTH * WIDTH];
  float up[2 * HIDDEN * WIDTH], down[WIDTH * HIDDEN];
} layer_weights;

/* All else that is on the GPU. It starts as zeros. */
typedef struct decoder_state {
  float keys[LAYERS][MOST_TOKENS * WIDTH], values[LAYERS][MOST_TOKENS * WIDTH];
  float x[WIDTH], y[WIDTH], z[WIDTH], qkv[3 * WIDTH], scores[MOST_TOKENS], hidden[2 * HIDDEN], logits[WORDS];
  int candidates[PICKERS], token;
} decoder_state;

typedef struct decode {
  int file, count;
  int tokens[MOST_TOKENS];
} decode;

SHARED void decode_plain(decode *job);
SHARED void decode_tuned(decode *job);
SHARED void decode_cuprum(decode *job);

#endif
