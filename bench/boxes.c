/* Part of an image in malloc memory, to and from a pitched block: cupr_copy_2d beside cudaMemcpy2DAsync. */
#include "harness.h"

#include <string.h>

typedef struct image_copy {
  bool ours, upload;
  unsigned char *host;
  void *device;
  size_t row_bytes, rows, host_pitch, device_pitch, turn, turns;
} image_copy;

static void run_copy(void *data) {
  image_copy *const job = data;
  unsigned char *const host = job->host + job->turn++ % job->turns * job->rows * job->host_pitch;
  void *const to = job->upload ? job->device : host, *const from = job->upload ? host : job->device;
  const size_t to_pitch = job->upload ? job->device_pitch : job->host_pitch,
               from_pitch = job->upload ? job->host_pitch : job->device_pitch;
  if (job->ours) {
    CUPR_MUST(cupr_copy_2d(stream, to, to_pitch, from, from_pitch, job->row_bytes, job->rows));
    CUPR_MUST(cupr_stream_sync(stream));
  } else {
    MUST(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, job->row_bytes, job->rows, cudaMemcpyDefault,
                           baseline_stream) ||
         cudaStreamSynchronize(baseline_stream));
  }
}

static void compare(unsigned char *host, size_t row_bytes, size_t rows, bool upload) {
  image_copy jobs[2];
  contender all[] = {{.run = run_copy, .data = &jobs[0]}, {.run = run_copy, .data = &jobs[1]}};
  for (size_t i = 0; i < 2; i++) {
    const size_t pitch = row_bytes + 24;
    jobs[i] =
        (image_copy){i, upload, host + i * GIB / 2, nullptr, row_bytes, rows, pitch, 0, 0, GIB / 2 / (pitch * rows)};
    CUPR_MUST(cupr_alloc_pitched(stream, row_bytes, rows, nullptr, &jobs[i].device, &jobs[i].device_pitch));
    CUPR_MUST(cupr_copy_2d(stream, jobs[i].device, jobs[i].device_pitch, jobs[i].host, pitch, row_bytes, rows));
  }
  CUPR_MUST(cupr_stream_sync(stream));
  race(all, 2, 15);
  const image_copy *const ours = &jobs[1];
  unsigned char *const last_row = malloc(row_bytes);
  CUPR_MUST(cupr_copy(stream, last_row, (char *)ours->device + (rows - 1) * ours->device_pitch, row_bytes));
  MUST(!last_row || memcmp(last_row, ours->host + (((ours->turn - 1) % ours->turns + 1) * rows - 1) * ours->host_pitch,
                           row_bytes) != 0);
  char label[64];
  snprintf(label, sizeof label, "%s %zu rows of %zu B", upload ? "upload" : "download", rows, row_bytes);
  print_row(label, &all[0], &all[1], (double)(row_bytes * rows), GIGABYTES_PER_SECOND, 0);
  for (size_t i = 0; i < 2; i++) cupr_free(stream, jobs[i].device);
  free(last_row);
}

void bench_boxes(void) {
  unsigned char *const host = random_memory(GIB);
  print_heading("Pitched copies of malloc memory", "cudaMemcpy2DAsync");
  for (int upload = 1; upload >= 0; upload--) {
    compare(host, 100, 100, upload);
    compare(host, 1920, 1080, upload);
    compare(host, 12, 500000, upload);
    compare(host, 30720, 4320, upload);
  }
  free(host);
}
