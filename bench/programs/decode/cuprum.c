#include "decode.h"

#include <cublas_v2.h>
#include <cuprum/cuprum.h>

static const char source[] = {
#embed "decode.cuh" suffix(, 0)
};

static cupr_stream *stream;
static cupr_replay *replay;
static cublasHandle_t blas;
static cupr_kernel *embed, *rms_norm, *rotate, *remember, *softmax, *accumulate, *gate, *pick;

/* y = matrix * x, for a matrix with a row for each element of y; or for each of x, if it is turned. */
static void times(float *y, const float *matrix, int rows, int columns, const float *x, bool turned) {
  const float one = 1, zero = 0;
  MUST(cublasSgemv(blas, turned ? CUBLAS_OP_N : CUBLAS_OP_T, columns, rows, &one, matrix, columns, x, 1, &zero, y, 1));
}

/* The region is a layer, so that the GPU runs one while the host captures the next. */
static void step(const layer_weights *weights, decoder_state *s, int position) {
  const cupr_launch_config vector = CUPR_GRID(1, WIDTH);
  for (int i = 0; i < LAYERS; i++) {
    const layer_weights *const w = weights + i;
    CUPR_MUST(cupr_replay_begin(replay));
    CUPR_MUST(CUPR_LAUNCH(stream, embed, vector, s->x, i ? 1.0f : 0.0f, w->embeddings, &s->token));
    CUPR_MUST(CUPR_LAUNCH(stream, rms_norm, vector, s->y, s->x));
    times(s->qkv, w->qkv, 3 * WIDTH, WIDTH, s->y, false);
    CUPR_MUST(CUPR_LAUNCH(stream, rotate, vector, s->qkv, position));
    CUPR_MUST(CUPR_LAUNCH(stream, remember, vector, s->keys[i], s->values[i], s->qkv, position));
    times(s->scores, s->keys[i], position + 1, WIDTH, s->qkv, false);
    CUPR_MUST(CUPR_LAUNCH(stream, softmax, vector, s->scores, position + 1));
    times(s->y, s->values[i], position + 1, WIDTH, s->scores, true);
    times(s->z, w->out, WIDTH, WIDTH, s->y, false);
    CUPR_MUST(CUPR_LAUNCH(stream, accumulate, vector, s->x, s->z));
    CUPR_MUST(CUPR_LAUNCH(stream, rms_norm, vector, s->y, s->x));
    times(s->hidden, w->up, 2 * HIDDEN, WIDTH, s->y, false);
    CUPR_MUST(CUPR_LAUNCH(stream, gate, CUPR_GRID(HIDDEN / WIDTH, WIDTH), s->hidden));
    times(s->z, w->down, WIDTH, HIDDEN, s->hidden, false);
    CUPR_MUST(CUPR_LAUNCH(stream, accumulate, vector, s->x, s->z));
    CUPR_MUST(cupr_replay_end(replay));
  }
  times(s->logits, weights->embeddings, WORDS, WIDTH, s->x, false);
  CUPR_MUST(CUPR_LAUNCH(stream, pick, CUPR_GRID(PICKERS, WIDTH), s->candidates, s->logits, nullptr, WORDS));
  CUPR_MUST(CUPR_LAUNCH(stream, pick, vector, &s->token, s->logits, s->candidates, PICKERS));
}

void decode_cuprum(decode *job) {
  cupr_device *gpu;
  cupr_module *module;
  layer_weights *weights;
  decoder_state *state;
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_stream_create(gpu, nullptr, &stream));
  CUPR_MUST(cupr_replay_create(stream, &(cupr_replay_options){.foreign_work = true}, &replay));
  MUST(cublasCreate(&blas));
  MUST(cublasSetStream(blas, cupr_stream_handle(stream)));
  CUPR_MUST(cupr_module_compile(gpu, source, nullptr, &module));
  CUPR_MUST(cupr_module_kernel(module, "embed", &embed));
  CUPR_MUST(cupr_module_kernel(module, "rms_norm", &rms_norm));
  CUPR_MUST(cupr_module_kernel(module, "rotate", &rotate));
  CUPR_MUST(cupr_module_kernel(module, "remember", &remember));
  CUPR_MUST(cupr_module_kernel(module, "softmax", &softmax));
  CUPR_MUST(cupr_module_kernel(module, "accumulate", &accumulate));
  CUPR_MUST(cupr_module_kernel(module, "gate", &gate));
  CUPR_MUST(cupr_module_kernel(module, "pick", &pick));
  CUPR_MUST(CUPR_ALLOC(stream, LAYERS, &weights));
  CUPR_MUST(CUPR_ALLOC(stream, 1, &state));
  CUPR_MUST(cupr_fill(stream, state, &(char){}, 1, sizeof *state));
  CUPR_MUST(cupr_copy_from_file(stream, weights, job->file, 0, LAYERS * sizeof *weights));
  set_up_is_over();
  for (int i = 0; i < job->count; i++) {
    step(weights, state, i);
    CUPR_MUST(cupr_copy(stream, &job->tokens[i], &state->token, sizeof(int)));
  }
  result_is_in();
  MUST(cublasDestroy(blas));
  cupr_free(stream, weights);
  cupr_free(stream, state);
  cupr_replay_destroy(replay);
  cupr_module_destroy(module);
  cupr_stream_destroy(stream);
}
