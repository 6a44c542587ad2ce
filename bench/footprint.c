/* What the allocator holds under a long random mix on 8 streams, and its time as live blocks grow to a million. */
#include "harness.h"

enum { STREAMS = 8, SLOTS = 400, STEPS = 200000, STEPS_PER_SYNC = 500, CHURN = 20000 };

static uint64_t next(uint64_t *seed) { return (*seed = *seed * 6364136223846793005 + 1442695040888963407) >> 24; }

typedef struct mix {
  bool ours;
  cupr_stream *streams[STREAMS];
  cudaStream_t handles[STREAMS];
  void *blocks[SLOTS];
  size_t bytes[SLOTS], homes[SLOTS], live, peak, held;
  double seconds;
} mix;

static void free_slot(mix *run, size_t slot) {
  if (run->blocks[slot] && run->ours) CUPR_MUST(cupr_free(run->streams[run->homes[slot]], run->blocks[slot]));
  if (run->blocks[slot] && !run->ours) MUST(cudaFreeAsync(run->blocks[slot], run->handles[run->homes[slot]]));
  run->live -= run->bytes[slot];
}

/* Each block is written, so that it is busy when it is freed. */
static void fill_slot(mix *run, size_t slot, size_t home, size_t bytes) {
  void **const block = &run->blocks[slot];
  if (run->ours) {
    CUPR_MUST(cupr_alloc(run->streams[home], bytes, nullptr, block));
    CUPR_MUST(cupr_fill(run->streams[home], *block, "", 1, bytes));
  } else {
    MUST(cudaMallocAsync(block, bytes, run->handles[home]) || cudaMemsetAsync(*block, 0, bytes, run->handles[home]));
  }
  run->homes[slot] = home;
  run->live += run->bytes[slot] = bytes;
  if (run->live > run->peak) run->peak = run->live;
}

/* Neither allocator gives memory back by itself, so what it holds at the end is its most. */
static void run_mix(mix *run, unsigned doublings) {
  cudaMemPool_t pool;
  uint64_t seed = doublings, keep = UINT64_MAX;
  cupr_memory_stats stats;
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0) || cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  MUST(cudaDeviceSynchronize() || cudaMemPoolTrimTo(pool, 0));
  CUPR_MUST(cupr_memory_trim(gpu));
  for (size_t i = 0; i < STREAMS; i++) {
    CUPR_MUST(cupr_stream_create(gpu, nullptr, &run->streams[i]));
    MUST(cudaStreamCreateWithFlags(&run->handles[i], cudaStreamNonBlocking));
  }
  const double start = wall_seconds();
  for (size_t step = 1; step <= STEPS; step++) {
    const size_t slot = next(&seed) % SLOTS, home = next(&seed) % STREAMS,
                 most = (size_t)256 << next(&seed) % (doublings + 1);
    free_slot(run, slot);
    fill_slot(run, slot, home, 1 + next(&seed) % most);
    if (step % STEPS_PER_SYNC == 0 && run->ours) CUPR_MUST(cupr_stream_sync(run->streams[home]));
    if (step % STEPS_PER_SYNC == 0 && !run->ours) MUST(cudaStreamSynchronize(run->handles[home]));
  }
  MUST(cudaDeviceSynchronize());
  run->seconds = wall_seconds() - start;
  CUPR_MUST(cupr_memory_statistics(gpu, CUPR_MEMORY_DEVICE, &stats));
  MUST(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &run->held));
  if (run->ours) run->held = stats.held_bytes;
  for (size_t slot = 0; slot < SLOTS; slot++) free_slot(run, slot);
  for (size_t i = 0; i < STREAMS; i++) {
    cupr_stream_destroy(run->streams[i]);
    MUST(cudaStreamDestroy(run->handles[i]));
  }
}

static void compare_footprints(unsigned doublings) {
  mix runs[] = {{.ours = false}, {.ours = true}};
  for (size_t i = 0; i < COUNT_OF(runs); i++) run_mix(&runs[i], doublings);
  const double peak = (double)runs[1].peak, theirs = (double)runs[0].held / peak, ours = (double)runs[1].held / peak;
  char label[64];
  snprintf(label, sizeof label, "1 B to %s, %zu MiB at the peak", size_text((size_t)256 << doublings),
           runs[1].peak / MIB);
  printf("%-40s %10.2fx in %4.1f s %10.2fx in %4.1f s  1.25x, or the baseline's%s\n", label, theirs, runs[0].seconds,
         ours, runs[1].seconds, note_target(ours <= 1.25 || ours <= theirs));
}

/* Each step replaces one of `window` blocks, which are spread evenly among `live`. */
typedef struct crowd {
  bool ours;
  void **blocks;
  size_t live, window;
  uint64_t seed;
} crowd;

static void join_crowd(crowd *all, void **block) {
  const size_t bytes = 1 + next(&all->seed) % (4 * KIB);
  MUST(all->ours ? (int)cupr_alloc(stream, bytes, nullptr, block)
                 : (int)cudaMallocAsync(block, bytes, baseline_stream));
}

static void leave_crowd(const crowd *all, void *block) {
  MUST(all->ours ? (int)cupr_free(stream, block) : (int)cudaFreeAsync(block, baseline_stream));
}

static void replace_blocks(void *data) {
  crowd *const all = data;
  for (size_t i = 0; i < CHURN; i++) {
    void **const block = &all->blocks[next(&all->seed) % all->window * (all->live / all->window)];
    leave_crowd(all, *block);
    join_crowd(all, block);
  }
}

static void time_crowds(void) {
  enum { FEW = 1000, MANY = 1000000 };
  crowd both[] = {{false, calloc(MANY, sizeof(void *)), 0, 0, 1}, {true, calloc(MANY, sizeof(void *)), 0, 0, 1}};
  contender all[] = {{.run = replace_blocks, .data = &both[0]}, {.run = replace_blocks, .data = &both[1]}};
  MUST(!both[0].blocks || !both[1].blocks);
  print_heading("Free and allocate, 1 B to 4 KiB", "cudaMallocAsync");
  static const size_t rounds[][2] = {{FEW, FEW}, {MANY / 40, FEW}, {MANY, FEW}, {MANY, MANY}};
  for (size_t round = 0; round < COUNT_OF(rounds); round++) {
    for (crowd *each = both; each < both + 2; each++)
      for (each->window = rounds[round][1]; each->live < rounds[round][0]; each->live++)
        join_crowd(each, &each->blocks[each->live]);
    race(all, 2, 11);
    char label[64];
    snprintf(label, sizeof label, "any of %zu, with %zu live", both->window, both->live);
    print_row(label, &all[0], &all[1], CHURN, NANOSECONDS, 0);
  }
  for (crowd *each = both; each < both + 2; each++) {
    for (size_t i = 0; i < MANY; i++) leave_crowd(each, each->blocks[i]);
    free(each->blocks);
  }
}

void bench_footprint(void) {
  printf("\n%-40s %21s %21s  %s\n", "Held over peak live bytes, 8 streams", "cudaMallocAsync", "cuprum", "target");
  compare_footprints(14);
  compare_footprints(17);
  compare_footprints(20);
  time_crowds();
  CUPR_MUST(cupr_memory_trim(gpu));
}
