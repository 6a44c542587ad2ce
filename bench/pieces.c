/* cupr_copy_batch on malloc memory: many small pieces beside cuMemcpyBatchAsync, and large ones both ways. */
#include "harness.h"

#include <string.h>

enum { PIECES = 1000, SETS = 16 };

typedef struct batch {
  bool ours;
  size_t turn, sizes[PIECES];
  cupr_piece pieces[SETS][PIECES]; /* each sample takes another part of the memory */
  CUdeviceptr to[SETS][PIECES], from[SETS][PIECES];
} batch;

static void run_batch(void *data) {
  batch *const job = data;
  const size_t set = job->turn++ % SETS;
  if (job->ours) {
    CUPR_MUST(cupr_copy_batch(stream, job->pieces[set], PIECES));
    CUPR_MUST(cupr_stream_sync(stream));
  } else {
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL};
    MUST(DRIVER(cuMemcpyBatchAsync)(job->to[set], job->from[set], job->sizes, PIECES, &attributes, &(size_t){}, 1,
                                    baseline_stream));
    MUST(cudaStreamSynchronize(baseline_stream));
  }
}

static void compare_batches(size_t bytes, bool upload, double target) {
  static batch jobs[2];
  const size_t span = 2 * bytes * PIECES * SETS;
  unsigned char *const source = random_memory(2 * span), *const host = memset(malloc(2 * span), 0, 2 * span), *device;
  CUPR_MUST(CUPR_ALLOC(stream, 2 * span, &device));
  CUPR_MUST(upload ? cupr_fill(stream, device, "", 1, 2 * span) : cupr_copy(stream, device, source, 2 * span));
  CUPR_MUST(cupr_stream_sync(stream));
  for (size_t ours = 0; ours < 2; ours++)
    for (size_t i = 0; i < (size_t)SETS * PIECES; i++) {
      const size_t at = ours * span + 2 * bytes * i;
      const cupr_piece piece = {(upload ? device : host) + at, (upload ? source : device) + at, bytes};
      jobs[ours].ours = ours;
      jobs[ours].sizes[i % PIECES] = bytes;
      jobs[ours].pieces[i / PIECES][i % PIECES] = piece;
      jobs[ours].to[i / PIECES][i % PIECES] = (uintptr_t)piece.to;
      jobs[ours].from[i / PIECES][i % PIECES] = (uintptr_t)piece.from;
    }
  contender all[] = {{.run = run_batch, .data = &jobs[0]}, {.run = run_batch, .data = &jobs[1]}};
  race(all, 2, 2 * SETS + 1);
  if (upload) CUPR_MUST(cupr_copy(stream, host, device, 2 * span));
  for (size_t at = span; at < 2 * span; at += 2 * bytes) MUST(memcmp(host + at, source + at, bytes));
  char label[64];
  snprintf(label, sizeof label, "%s %d of %s", upload ? "upload" : "download", PIECES, size_text(bytes));
  print_row(label, &all[0], &all[1], 1, MICROSECONDS, target);
  cupr_free(stream, device);
  free(source);
  free(host);
}

typedef struct exchange {
  bool together;
  size_t bytes;
  unsigned char *in, *out, *device;
} exchange;

static void run_exchange(void *data) {
  static size_t at;
  const exchange *const job = data;
  for (size_t moved = 0; moved < 128 * MIB; moved += job->bytes, at += job->bytes) {
    if (at + job->bytes > GIB) at = 0;
    const cupr_piece both[] = {{job->out + at, job->device, job->bytes},
                               {job->device + job->bytes, job->in + at, job->bytes}};
    for (size_t i = 0; i < 2 && !job->together; i++) CUPR_MUST(cupr_copy(stream, both[i].to, both[i].from, job->bytes));
    if (job->together) CUPR_MUST(cupr_copy_batch(stream, both, 2));
  }
  CUPR_MUST(cupr_stream_sync(stream));
}

static void compare_exchanges(void) {
  unsigned char *const in = random_memory(GIB), *const out = random_memory(GIB), *device;
  CUPR_MUST(CUPR_ALLOC(stream, 256 * MIB, &device));
  CUPR_MUST(cupr_copy(stream, device, in, 256 * MIB));
  print_heading("An upload and a download in one batch", "two cupr_copy calls");
  for (size_t bytes = MIB; bytes <= 128 * MIB; bytes *= bytes < 4 * MIB ? 2 : bytes < 32 * MIB ? 8 : 4) {
    exchange jobs[] = {{false, bytes, in, out, device}, {true, bytes, in, out, device}};
    contender all[] = {{.run = run_exchange, .data = &jobs[0]}, {.run = run_exchange, .data = &jobs[1]}};
    race(all, 2, 15);
    print_row(sized("each way", bytes), &all[0], &all[1], 256.0 * MIB, GIGABYTES_PER_SECOND, 0);
  }
  free(in);
  free(out);
}

void bench_batches(void) {
  print_heading("Batches of pieces of malloc memory", "cuMemcpyBatchAsync");
  for (int upload = 1; upload >= 0; upload--) {
    compare_batches(256, upload, 10);
    compare_batches(1001, upload, 0);
    compare_batches(4 * KIB, upload, 3);
  }
  compare_exchanges();
}
