/* cuprum bench beside nvbandwidth's method, done here on the runtime: cudaHostAlloc memory, four copies to warm up,
 * then sixteen between two events. The warm-up keeps the GPU busy while the rest is queued. */
#include "harness.h"

#include <limits.h>
#include <string.h>

constexpr size_t BYTES = 512 * MIB;
constexpr int WARM_COPIES = 4;
constexpr int COPIES = 16;
constexpr int ROUNDS = 3;
constexpr int PATHS = 3;

static double baseline_seconds(void *to, const void *from) {
  cudaEvent_t start, end;
  float milliseconds = 0;
  MUST(cudaEventCreate(&start) || cudaEventCreate(&end));
  for (int i = -WARM_COPIES; i < COPIES; i++)
    MUST((!i && cudaEventRecord(start, baseline_stream)) ||
         cudaMemcpyAsync(to, from, BYTES, cudaMemcpyDefault, baseline_stream));
  MUST(cudaEventRecord(end, baseline_stream) || cudaEventSynchronize(end) ||
       cudaEventElapsedTime(&milliseconds, start, end));
  MUST(cudaEventDestroy(start) || cudaEventDestroy(end));
  return milliseconds / 1e3 / COPIES;
}

/* The command lies beside this program. */
static void find_command(void) {
  char folder[PATH_MAX];
  MUST(!realpath("/proc/self/exe", folder));
  *strrchr(folder, '/') = '\0';
  MUST(setenv("BENCH_FOLDER", folder, 1));
}

static void run_quietly(void *line) {
  char quiet[256];
  snprintf(quiet, sizeof quiet, "PATH=\"$BENCH_FOLDER:$PATH\" %s >/dev/null", (const char *)line);
  MUST(system(quiet)); // NOLINT(cert-env33-c,bugprone-command-processor)
}

static void time_short_commands(void) {
  static char lines[][64] = {"nvidia-smi -q", "cuprum info", "cuprum occupancy --arch sm_90 --registers 64",
                             "cuprum --help"};
  static contender all[COUNT_OF(lines)];
  for (size_t i = 0; i < COUNT_OF(lines); i++) all[i] = (contender){.run = run_quietly, .data = lines[i]};
  race(all, COUNT_OF(all), 3);
  print_heading("Other commands, start to end", lines[0]);
  print_row("info", &all[0], &all[1], 1, MILLISECONDS, 0);
  print_row("occupancy, from bare numbers", nullptr, &all[2], 1, MILLISECONDS, 0);
  print_row("--help", nullptr, &all[3], 1, MILLISECONDS, 0);
}

/* Takes the first figures of cuprum bench as seconds for a copy. */
static void run_command(const char *tests, double seconds[PATHS]) {
  char line[PATH_MAX];
  snprintf(line, sizeof line, "\"$BENCH_FOLDER/cuprum\" bench --gpu 0 --json %s", tests);
  FILE *const output = popen(line, "r"); // NOLINT(cert-env33-c,bugprone-command-processor)
  MUST(!output);
  for (size_t found = 0; fgets(line, sizeof line, output);)
    if (strstr(line, "\"gb_per_s\":") && found < PATHS)
      seconds[found++] = (double)BYTES / 1e9 / strtod(strchr(line, ':') + 1, nullptr);
  MUST(pclose(output));
}

void bench_command(void) {
  static const char *const labels[PATHS] = {"host to device", "device to host", "within the device"};
  static contender all[PATHS][2];
  void *host = nullptr, *device[2] = {};
  unsigned char *const contents = random_memory(BYTES);
  double seconds[PATHS] = {};
  find_command();
  MUST(cudaHostAlloc(&host, BYTES, cudaHostAllocPortable) || cudaMalloc(&device[0], BYTES) ||
       cudaMalloc(&device[1], BYTES));
  memcpy(host, contents, BYTES);
  void *const ends[PATHS][2] = {{device[0], host}, {host, device[0]}, {device[1], device[0]}};
  for (size_t round = 0; round < ROUNDS; round++) {
    run_command("0 1 34", seconds);
    for (size_t path = 0; path < PATHS; path++) {
      all[path][0].times[round] = baseline_seconds(ends[path][0], ends[path][1]);
      all[path][1].times[round] = seconds[path];
    }
  }
  print_heading("cuprum bench, 512 MiB", "nvbandwidth's way");
  for (size_t path = 0; path < PATHS; path++) {
    summarise(all[path], 2, ROUNDS);
    print_row(labels[path], &all[path][0], &all[path][1], (double)BYTES, GIGABYTES_PER_SECOND, 0.97);
  }
  const double start = wall_seconds();
  run_command("0 1 2 3 8 9 10 11 16 17 18 19 24 25 26 27 32 34", seconds);
  printf("nvbandwidth's 18 cases for one GPU took %.1f s\n", wall_seconds() - start);
  MUST(cudaFreeHost(host) || cudaFree(device[0]) || cudaFree(device[1]));
  free(contents);
  time_short_commands();
}
