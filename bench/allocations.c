/* Warm allocations: cupr_alloc beside cudaMallocAsync from a pool that keeps its memory. And large pinned blocks. */
#include "harness.h"

enum { PAIRS = 4096, MOST_LIVE = 64 };

/* Each step frees the oldest of `live` blocks and allocates another. */
typedef struct churn {
  bool ours;
  size_t live, sizes[PAIRS];
} churn;

static void run_churn(void *data) {
  const churn *const plan = data;
  void *blocks[MOST_LIVE] = {};
  for (size_t i = 0; i < PAIRS + plan->live; i++) {
    void **const block = &blocks[i & (plan->live - 1)];
    if (plan->ours) {
      if (i >= plan->live) CUPR_MUST(cupr_free(stream, *block));
      if (i < PAIRS) CUPR_MUST(cupr_alloc(stream, plan->sizes[i], nullptr, block));
    } else {
      if (i >= plan->live) MUST(cudaFreeAsync(*block, baseline_stream));
      if (i < PAIRS) MUST(cudaMallocAsync(block, plan->sizes[i], baseline_stream));
    }
  }
}

/* A size of 0 asks for a mix from 1 byte to 16 MiB. */
static void compare(size_t bytes, size_t live) {
  static churn plans[2];
  uint32_t *const random = (void *)random_memory(sizeof *random * 2 * PAIRS);
  for (size_t i = 0; i < PAIRS; i++)
    plans[0].sizes[i] = plans[1].sizes[i] = bytes ? bytes : 1 + random[2 * i] % (256U << random[2 * i + 1] % 17);
  free(random);
  plans[0].live = plans[1].live = live;
  plans[1].ours = true;
  contender all[] = {{.run = run_churn, .data = &plans[0]}, {.run = run_churn, .data = &plans[1]}};
  race(all, 2, 31);
  char label[64];
  snprintf(label, sizeof label, "%s, %zu live", bytes ? size_text(bytes) : "mixed sizes", live);
  print_row(label, &all[0], &all[1], PAIRS, NANOSECONDS, 10);
}

void bench_allocations(void) {
  cudaMemPool_t pool;
  uint64_t keep = UINT64_MAX;
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
  MUST(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  print_heading("Allocate and free, warm", "cudaMallocAsync");
  compare(KIB, 1);
  compare(MIB, 1);
  compare(64 * MIB, 1);
  compare(0, MOST_LIVE);
}

static void pin_by_runtime(void *) {
  char *memory;
  MUST(cudaMallocHost((void **)&memory, GIB));
  memory[GIB - 1] = 1;
  MUST(cudaFreeHost(memory));
}

static void pin_by_cuprum(void *cached) {
  const cupr_memory_options pinned = {.kind = CUPR_MEMORY_PINNED};
  char *memory;
  CUPR_MUST(cached ? cupr_alloc(stream, GIB, &pinned, (void **)&memory)
                   : cupr_alloc_dedicated(gpu, GIB, &pinned, (void **)&memory));
  memory[GIB - 1] = 1;
  CUPR_MUST(cached ? cupr_free(stream, memory) : cupr_release(memory));
}

void bench_pinning(void) {
  contender all[] = {{.run = pin_by_runtime}, {.run = pin_by_cuprum}, {.run = pin_by_cuprum, .data = stream}};
  race(all, COUNT_OF(all), 5);
  print_heading("Get and release pinned memory", "cudaMallocHost");
  print_row("1 GiB, from the system", &all[0], &all[1], 1, MILLISECONDS, 4);
  print_row("1 GiB, from the cache", &all[0], &all[2], 1, MICROSECONDS, 100);
  CUPR_MUST(cupr_memory_trim(gpu));
}
