/* usage: soak SECONDS
 * Sixteen threads play random scenarios at random sizes. Ten times on the way they pause, and the memory that is in use
 * is printed. It fails on a wrong result, or if a run of a minute or more has grown after its first fifth. */
#include "scenarios/scenario.h"

#include <malloc.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

constexpr int THREADS = 16;
constexpr int STRETCHES = 10;
constexpr int EARLY_STRETCHES = 2;
constexpr int ONE_COMPILE_IN = 200;
constexpr int LONG_RUN_SECONDS = 60;

/* What caches with fixed bounds may still add: staging rings on the host, and the driver's own on both. */
constexpr double HARMLESS_HOST_MIB = 80;
constexpr double HARMLESS_DEVICE_MIB = 32;

typedef struct player {
  pthread_t thread;
  stage *stage;
  uint64_t seed, plays;
} player;

static double deadline;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static size_t most_bytes(void) { return sim ? MIB : 16 * MIB; }

static void *play(void *own) {
  player *const self = own;
  size_t count = 1;
  while (scenario_at(count)) count++;
  do {
    const scenario *const next = scenario_at(next_random(&self->seed) % count);
    if (!scenario_can_run(next) || (next->compiles && next_random(&self->seed) % ONE_COMPILE_IN)) continue;
    self->stage->bytes = KIB + next_random(&self->seed) % ((most_bytes() - KIB) >> next_random(&self->seed) % 10);
    stage_play(self->stage, next);
    self->plays++;
  } while (now() < deadline);
  return nullptr;
}

typedef struct usage {
  double heap_mib, resident_mib, device_mib;
} usage;

/* The kernel's driver takes pages of 2 MiB for managed memory 64 at a time, and gives them back one by one as they are
 * used and freed. So free memory runs through a saw-tooth of 128 MiB, and this finds its top. */
static size_t most_free_bytes(void) {
  enum { PAGES_IN_A_BATCH = 64 };
  size_t most = 0;
  for (int i = 0; i <= (sim ? 0 : 2 * PAGES_IN_A_BATCH); i++) {
    void *page;
    size_t free_bytes;
    OK(cupr_alloc_dedicated(gpu, 2 * MIB, &(cupr_memory_options){CUPR_MEMORY_MANAGED, .hint = CUPR_HINT_DEVICE},
                            &page));
    fill_bytes(stream, page, 1, 2 * MIB);
    OK(cupr_release(page));
    OK(cupr_memory_trim(gpu));
    OK(cupr_device_free_bytes(gpu, &free_bytes));
    if (free_bytes > most) most = free_bytes;
  }
  return most;
}

static usage measure(void) {
  char text[128];
  cupr_device_info info;
  OK(cupr_device_sync(gpu));
  OK(cupr_device_describe(gpu, &info));
  const size_t free_bytes = most_free_bytes();
  malloc_trim(0);
  FILE *const pages = fopen("/proc/self/statm", "r");
  assert_true(pages && fgets(text, sizeof text, pages) && !fclose(pages));
  return (usage){(double)mallinfo2().uordblks / MIB, strtod(strchr(text, ' '), nullptr) * getpagesize() / MIB,
                 (double)(info.total_bytes - free_bytes) / MIB};
}

int main(int argc, char **argv) {
  const double seconds = argc == 2 ? strtod(argv[1], nullptr) : 0;
  if (seconds <= 0) return fputs("usage: soak SECONDS\n", stderr), 2;
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  scenarios_start();
  static player players[THREADS];
  for (size_t i = 0; i < THREADS; i++) players[i] = (player){.stage = stage_new(i, most_bytes()), .seed = i};
  usage early = {}, last = {};
  puts("stretch      plays  heap MiB  resident MiB  device MiB");
  for (int stretch = 1; stretch <= STRETCHES; stretch++) {
    unsigned long long plays = 0;
    deadline = now() + seconds / STRETCHES;
    for (player *each = players; each < players + THREADS; each++)
      assert_false(pthread_create(&each->thread, nullptr, play, each));
    for (player *each = players; each < players + THREADS; each++)
      pthread_join(each->thread, nullptr), plays += each->plays;
    last = measure();
    if (stretch <= EARLY_STRETCHES && last.resident_mib > early.resident_mib) early.resident_mib = last.resident_mib;
    if (stretch <= EARLY_STRETCHES && last.device_mib > early.device_mib) early.device_mib = last.device_mib;
    printf("%7d %10llu %9.1f %13.1f %11.1f\n", stretch, plays, last.heap_mib, last.resident_mib, last.device_mib);
    fflush(stdout);
  }
  for (size_t i = 0; i < THREADS; i++) stage_free(players[i].stage);
  test_end(nullptr);
  if (seconds < LONG_RUN_SECONDS || (last.resident_mib < early.resident_mib + HARMLESS_HOST_MIB &&
                                     last.device_mib < early.device_mib + HARMLESS_DEVICE_MIB))
    return 0;
  return fputs("soak: memory has grown\n", stderr), 1;
}
