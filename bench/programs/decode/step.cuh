/* One step on the CUDA runtime, which is the same for plain.cu and tuned.cu. */
#include "decode.cuh"

cudaStream_t stream;
cublasHandle_t blas;

/* y = matrix * x, for a matrix with a row for each element of y; or for each of x, if it is turned. */
void times(float *y, const float *matrix, int rows, int columns, const float *x, bool turned = false) {
  const float one = 1, zero = 0;
  MUST(cublasSgemv(blas, turned ? CUBLAS_OP_N : CUBLAS_OP_T, columns, rows, &one, matrix, columns, x, 1, &zero, y, 1));
}

void step(const layer_weights *weights, decoder_state *s, int position) {
  for (int i = 0; i < LAYERS; i++) {
    const layer_weights *const w = weights + i;
    embed<<<1, WIDTH, 0, stream>>>(s->x, i ? 1.0f : 0.0f, w->embeddings, &s->token);
    rms_norm<<<1, WIDTH, 0, stream>>>(s->y, s->x);
    times(s->qkv, w->qkv, 3 * WIDTH, WIDTH, s->y);
    rotate<<<1, WIDTH, 0, stream>>>(s->qkv, position);
    remember<<<1, WIDTH, 0, stream>>>(s->keys[i], s->values[i], s->qkv, position);
    times(s->scores, s->keys[i], position + 1, WIDTH, s->qkv);
    softmax<<<1, WIDTH, 0, stream>>>(s->scores, position + 1);
    times(s->y, s->values[i], position + 1, WIDTH, s->scores, true);
    times(s->z, w->out, WIDTH, WIDTH, s->y);
    accumulate<<<1, WIDTH, 0, stream>>>(s->x, s->z);
    rms_norm<<<1, WIDTH, 0, stream>>>(s->y, s->x);
    times(s->hidden, w->up, 2 * HIDDEN, WIDTH, s->y);
    gate<<<HIDDEN / WIDTH, WIDTH, 0, stream>>>(s->hidden);
    times(s->z, w->down, WIDTH, HIDDEN, s->hidden);
    accumulate<<<1, WIDTH, 0, stream>>>(s->x, s->z);
  }
  times(s->logits, weights->embeddings, WORDS, WIDTH, s->x);
  pick<<<PICKERS, WIDTH, 0, stream>>>(s->candidates, s->logits, NULL, WORDS);
  pick<<<1, WIDTH, 0, stream>>>(&s->token, s->logits, s->candidates, PICKERS);
  MUST(cudaGetLastError());
}
