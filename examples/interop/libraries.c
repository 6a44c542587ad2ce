/* cuRAND, cuFFT and cuBLAS on a stream of cuprum's: plainly, from a new thread, in a capture and in a replay.
 * Each pass makes noise and transforms it. By Parseval's theorem, that multiplies its energy by its length. */
#include "example.h"

#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>
#include <math.h>
#include <pthread.h>

constexpr int LENGTH = 4096;
constexpr int PASSES = 8;

static cupr_device *gpu;
static cupr_stream *stream;
static curandGenerator_t noise;
static cufftHandle transform;
static cublasHandle_t blas;
static float *energies; /* before and after */

static void queue_pass(void) {
  float *signal;
  CUPR_MUST(CUPR_ALLOC(stream, 2 * LENGTH, &signal));
  MUST(curandGenerateNormal(noise, signal, (size_t)2 * LENGTH, 0, 1));
  MUST(cublasSdot(blas, 2 * LENGTH, signal, 1, signal, 1, energies));
  MUST(cufftExecC2C(transform, (cufftComplex *)signal, (cufftComplex *)signal, CUFFT_FORWARD));
  MUST(cublasSdot(blas, 2 * LENGTH, signal, 1, signal, 1, energies + 1));
  cupr_free(stream, signal);
}

/* Returns the noise's energy, and clears the result for the next pass. */
static float check_pass(void) {
  float energy[2];
  CUPR_MUST(cupr_copy(stream, energy, energies, sizeof energy));
  CUPR_MUST(cupr_fill(stream, energies, &(float){0}, sizeof *energies, 2));
  MUST(!(fabsf(energy[0] / (2 * LENGTH) - 1) < 0.1f && fabsf(energy[1] / energy[0] / LENGTH - 1) < 1e-4f));
  return energy[0];
}

/* These libraries, unlike cuprum, go by the thread's current GPU. */
static void *from_a_thread(void *unused) {
  CUPR_MUST(cupr_device_push(gpu));
  queue_pass();
  CUPR_MUST(cupr_device_pop(gpu));
  return unused;
}

/* The graph keeps the generator's position as it was, so each launch makes the same noise. */
static void in_a_capture(void) {
  cupr_graph *graph;
  CUPR_MUST(cupr_capture_begin(stream, NULL));
  queue_pass();
  CUPR_MUST(cupr_capture_end(stream, &graph));
  for (int pass = 0; pass < PASSES; pass++) {
    CUPR_MUST(cupr_graph_launch(stream, graph));
    check_pass();
  }
  cupr_graph_destroy(graph);
}

/* A replay computes what the plain loop would, so each pass has new noise. */
static void in_a_replay(void) {
  cupr_replay *replay;
  cupr_replay_stats stats;
  float last = 0;
  CUPR_MUST(cupr_replay_create(stream, &(cupr_replay_options){.foreign_work = true}, &replay));
  for (int pass = 0; pass < PASSES; pass++) {
    CUPR_MUST(cupr_replay_begin(replay));
    queue_pass();
    CUPR_MUST(cupr_replay_end(replay));
    const float energy = check_pass();
    MUST(energy == last);
    last = energy;
  }
  CUPR_MUST(cupr_replay_statistics(replay, &stats));
  MUST(!stats.replayed);
  cupr_replay_destroy(replay);
}

int main(void) {
  CUPR_MUST(cupr_device_get(gpus_or_skip() - 1, &gpu));
  CUPR_MUST(cupr_device_push(gpu));
  CUPR_MUST(cupr_stream_create(gpu, NULL, &stream));
  CUPR_MUST(CUPR_ALLOC(stream, 2, &energies));
  cudaStream_t handle = cupr_stream_handle(stream);
  MUST(curandCreateGenerator(&noise, CURAND_RNG_PSEUDO_PHILOX4_32_10) || curandSetStream(noise, handle));
  MUST(cufftPlan1d(&transform, LENGTH, CUFFT_C2C, 1) || cufftSetStream(transform, handle));
  MUST(cublasCreate(&blas) || cublasSetStream(blas, handle) || cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));

  queue_pass();
  check_pass();
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, from_a_thread, NULL) || pthread_join(thread, NULL));
  check_pass();
  in_a_capture();
  in_a_replay();

  MUST(cublasDestroy(blas) || cufftDestroy(transform) || curandDestroyGenerator(noise));
  cupr_free(stream, energies);
  cupr_stream_destroy(stream);
  CUPR_MUST(cupr_device_pop(gpu));
  puts("The energies agree: plainly, from a thread, in a capture and in a replay.");
}
