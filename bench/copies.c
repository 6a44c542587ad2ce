/* Copies of malloc memory: cupr_copy beside cudaMemcpyAsync, and beside the link's limit, a copy of pinned memory. */
#include "harness.h"

#include <string.h>
#include <unistd.h>

constexpr size_t SPAN = GIB; /* each copy moves on through this much, which is far more than the CPU's cache */

enum { PAUSE_US = 2000 }; /* long enough for the workers to be asleep */

static unsigned char *source, *target, *pinned, *device;

typedef struct series {
  bool ours, upload, sync_each;
  unsigned char *host;
  size_t bytes, count, next, last;
} series;

static void wait_for(const series *copies) {
  if (copies->ours)
    CUPR_MUST(cupr_stream_sync(stream));
  else
    MUST(cudaStreamSynchronize(baseline_stream));
}

/* A download by cuprum is complete on return, so the runtime's gets the sync that promises the same. */
static void run_series(void *data) {
  series *const copies = data;
  for (size_t i = 0; i < copies->count; i++) {
    if (copies->next + copies->bytes > SPAN) copies->next = 0;
    const size_t at = copies->last = copies->next;
    copies->next += copies->bytes < 4 * KIB ? 4 * KIB + 64 : copies->bytes;
    void *const to = (copies->upload ? device : copies->host) + at;
    const void *const from = (copies->upload ? copies->host : device) + at;
    if (copies->ours)
      CUPR_MUST(cupr_copy(stream, to, from, copies->bytes));
    else
      MUST(cudaMemcpyAsync(to, from, copies->bytes, copies->upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost,
                           baseline_stream));
    if (copies->sync_each || !copies->upload || i + 1 == copies->count) wait_for(copies);
  }
}

/* Wipes the destination and copies once more, so that the bytes found there can only be cuprum's. */
static void verify(series copies) {
  copies.count = 1;
  copies.next = copies.last;
  if (copies.upload) MUST(cudaMemset(device + copies.last, 0, copies.bytes) || cudaDeviceSynchronize());
  memset(target + copies.last, 0, copies.bytes);
  run_series(&copies);
  if (copies.upload) MUST(cudaMemcpy(target + copies.last, device + copies.last, copies.bytes, cudaMemcpyDeviceToHost));
  MUST(memcmp(target + copies.last, source + copies.last, copies.bytes));
}

static void pause_first(void *) { usleep(PAUSE_US); }

typedef enum pace { BACK_TO_BACK, SYNC_EACH, AFTER_A_PAUSE } pace;

static void compare(bool upload, size_t bytes, pace how, unit shown_as, double target_ratio, double share_of_pinned) {
  static const char *const paces[] = {"", ", synced each", ", after a pause"};
  const size_t count = how == AFTER_A_PAUSE || bytes > 64 * MIB ? 1
                       : bytes < MIB                            ? 100
                       : bytes < 32 * MIB                       ? 128 * MIB / bytes
                                                                : 4;
  const series model = {.upload = upload,
                        .sync_each = how == SYNC_EACH,
                        .host = upload ? source : target,
                        .bytes = bytes,
                        .count = count};
  series each[] = {model, model, model};
  each[1].ours = true;
  each[1].next = SPAN / 2; /* far from what the baseline has just touched */
  each[2].host = pinned;
  contender all[3];
  for (size_t i = 0; i < 3; i++)
    all[i] = (contender){.run = run_series, .data = &each[i], .prepare = how == AFTER_A_PAUSE ? pause_first : nullptr};
  race(all, share_of_pinned > 0 ? 3 : 2, how == AFTER_A_PAUSE ? 301 : bytes < MIB ? 21 : 9);
  verify(each[1]);
  char label[64];
  snprintf(label, sizeof label, "%s %s%s", upload ? "upload" : "download", size_text(bytes), paces[how]);
  const double amount = (double)count * (shown_as == GIGABYTES_PER_SECOND ? (double)bytes : 1);
  print_row(label, &all[0], &all[1], amount, shown_as, target_ratio);
  if (share_of_pinned > 0) print_row("  beside pinned memory", &all[2], &all[1], amount, shown_as, share_of_pinned);
}

static void get_untouched(void *data) {
  series *const copies = data;
  free(copies->host);
  MUST(!(copies->host = malloc(copies->bytes)));
  copies->next = 0;
}

static void compare_untouched(size_t bytes) {
  series each[] = {{.bytes = bytes, .count = 1}, {.ours = true, .bytes = bytes, .count = 1}};
  contender all[] = {{.run = run_series, .data = &each[0], .prepare = get_untouched},
                     {.run = run_series, .data = &each[1], .prepare = get_untouched}};
  race(all, 2, 5);
  MUST(memcmp(each[1].host, source, bytes));
  char label[64];
  snprintf(label, sizeof label, "download %s, untouched memory", size_text(bytes));
  print_row(label, &all[0], &all[1], (double)bytes, GIGABYTES_PER_SECOND, 4);
  free(each[0].host);
  free(each[1].host);
}

static void set_up(void) {
  if (source) return;
  source = random_memory(SPAN);
  MUST(!(target = malloc(SPAN)));
  MUST(cudaMallocHost((void **)&pinned, SPAN));
  memset(target, 1, SPAN);
  memcpy(pinned, source, SPAN);
  CUPR_MUST(cupr_alloc_dedicated(gpu, SPAN, nullptr, (void **)&device));
  MUST(cudaMemcpy(device, pinned, SPAN, cudaMemcpyHostToDevice));
}

void bench_copies(void) {
  static const size_t sizes[] = {MIB, 1500007, 4 * MIB, 11 * MIB + 4099, 16 * MIB, 64 * MIB};
  set_up();
  print_heading("Large copies of malloc memory", "cudaMemcpyAsync");
  compare(true, 512 * MIB, BACK_TO_BACK, GIGABYTES_PER_SECOND, 5, 0.85);
  compare(false, 512 * MIB, BACK_TO_BACK, GIGABYTES_PER_SECOND, 3.5, 0.85);
  for (size_t i = 0; i < COUNT_OF(sizes); i++) compare(true, sizes[i], BACK_TO_BACK, GIGABYTES_PER_SECOND, 3, 0);
  for (size_t i = 0; i < COUNT_OF(sizes); i++) compare(true, sizes[i], SYNC_EACH, GIGABYTES_PER_SECOND, 0, 0);
  for (size_t i = 0; i < COUNT_OF(sizes); i++) compare(false, sizes[i], BACK_TO_BACK, GIGABYTES_PER_SECOND, 2, 0);
  compare_untouched(512 * MIB);
}

void bench_small_copies(void) {
  static const size_t sizes[] = {1, 1000, 4 * KIB, 20001, 64 * KIB, 100003, 256 * KIB, 600001, MIB, 4 * MIB};
  set_up();
  print_heading("Small copies of malloc memory", "cudaMemcpyAsync");
  for (int upload = 1; upload >= 0; upload--)
    for (int how = BACK_TO_BACK; how <= AFTER_A_PAUSE; how++)
      for (size_t i = 0; i < COUNT_OF(sizes) && (upload || how != SYNC_EACH); i++)
        if (sizes[i] < MIB || how == AFTER_A_PAUSE) compare(upload, sizes[i], (pace)how, MICROSECONDS, 0.95, 0);
}
