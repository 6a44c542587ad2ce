/* Counts how often each byte value occurs in a file, on the GPU, and checks the counts against the CPU's. */
#include <cuprum/cuprum.h>

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { VALUES = 256, CHUNK = 64 << 20, MAX_BLOCKS = 1024, BYTES_PER_THREAD = 64, BARS = 8, BAR_WIDTH = 40 };

static const char usage[] =
    "usage: histogram [--all] [--or-simulate] FILE\n"
    "Counts the bytes of FILE (- for standard input) on the GPU, and checks the counts on the CPU.\n"
    "  --all          print all 256 counts, as \"value count\" lines\n"
    "  --or-simulate  use the simulated driver if there is no GPU\n";

/* Each block counts into shared memory, where atomics are cheap, and adds to the totals once at its end. */
static const char source[] =
    "__global__ void histogram(const unsigned char *data, unsigned bytes, unsigned long long *totals) {\n"
    "  __shared__ unsigned counts[256];\n"
    "  for (unsigned i = threadIdx.x; i < 256; i += blockDim.x) counts[i] = 0;\n"
    "  __syncthreads();\n"
    "  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < bytes; i += gridDim.x * blockDim.x)\n"
    "    atomicAdd(&counts[data[i]], 1u);\n"
    "  __syncthreads();\n"
    "  for (unsigned i = threadIdx.x; i < 256; i += blockDim.x)\n"
    "    if (counts[i]) atomicAdd(&totals[i], (unsigned long long)counts[i]);\n"
    "}\n";

/* The file goes by in chunks, so it may be larger than the GPU's memory, or a pipe. */
static void count(cupr_device *gpu, FILE *file, uint64_t on_gpu[VALUES], uint64_t on_cpu[VALUES]) {
  static unsigned char chunk[CHUNK];
  cupr_stream *stream;
  cupr_module *module;
  cupr_kernel *histogram;
  uint64_t *totals;
  CUPR_MUST(cupr_stream_create(gpu, NULL, &stream));
  CUPR_MUST(cupr_module_compile(gpu, source, NULL, &module));
  CUPR_MUST(cupr_module_kernel(module, "histogram", &histogram));
  CUPR_MUST(CUPR_ALLOC(stream, VALUES, &totals));
  CUPR_MUST(cupr_fill(stream, totals, &(uint64_t){0}, sizeof *totals, VALUES));

  for (size_t bytes; !feof(file) && !ferror(file) && (bytes = fread(chunk, 1, CHUNK, file));) {
    const cupr_launch_config config = {.threads = bytes / BYTES_PER_THREAD + 1, .max_blocks = MAX_BLOCKS};
    unsigned char *data;
    CUPR_MUST(CUPR_ALLOC(stream, bytes, &data));
    CUPR_MUST(cupr_copy(stream, data, chunk, bytes));
    CUPR_MUST(CUPR_LAUNCH(stream, histogram, config, data, bytes, totals));
    cupr_free(stream, data); /* safe at once: the block is not reused under the kernel */
    for (size_t i = 0; i < bytes; i++) on_cpu[chunk[i]]++;
  }

  CUPR_MUST(cupr_copy(stream, on_gpu, totals, VALUES * sizeof *totals));
  cupr_free(stream, totals);
  cupr_module_destroy(module);
  cupr_stream_destroy(stream);
}

static void print_commonest(const uint64_t counts[VALUES]) {
  bool shown[VALUES] = {false};
  uint64_t most = 0;
  for (int row = 0; row < BARS; row++) {
    int best = -1;
    for (int value = 0; value < VALUES; value++)
      if (!shown[value] && counts[value] > (best < 0 ? 0 : counts[best])) best = value;
    if (best < 0) return;
    shown[best] = true;
    if (!most) most = counts[best];
    printf("  0x%02x %c %12" PRIu64 " ", (unsigned)best, isgraph(best) ? best : ' ', counts[best]);
    for (uint64_t i = 0; i < counts[best] * BAR_WIDTH / most; i++) putchar('#');
    putchar('\n');
  }
}

static cupr_device *first_gpu(bool or_simulate) {
  cupr_device *gpu;
  const cupr_status status = cupr_device_get(0, &gpu);
  if (or_simulate && (status == CUPR_ERR_NO_DRIVER || status == CUPR_ERR_NO_DEVICE)) {
    fprintf(stderr, "There is no GPU to use: %s\nUsing the simulator instead.\n", cupr_error_message());
    CUPR_MUST(cupr_configure(&(cupr_settings){.driver = "sim", .sim_devices = 1}));
  }
  CUPR_MUST(cupr_device_get(0, &gpu));
  return gpu;
}

static int report(const char *path, const cupr_device *gpu, const uint64_t on_gpu[VALUES],
                  const uint64_t on_cpu[VALUES], bool all) {
  uint64_t total = 0;
  for (int value = 0; value < VALUES; value++) {
    total += on_gpu[value];
    if (on_gpu[value] == on_cpu[value]) continue;
    fprintf(stderr, "histogram: for byte %d the GPU counted %" PRIu64 " and the CPU %" PRIu64 "\n", value,
            on_gpu[value], on_cpu[value]);
    return 1;
  }
  cupr_device_info info;
  CUPR_MUST(cupr_device_describe(gpu, &info));
  printf("%s: %" PRIu64 " byte%s, counted on %s\n", path, total, total == 1 ? "" : "s", info.name);
  for (int value = 0; all && value < VALUES; value++) printf("%d %" PRIu64 "\n", value, on_gpu[value]);
  if (!all) print_commonest(on_gpu);
  puts("The counts match the CPU's.");
  return 0;
}

int main(int argc, char **argv) {
  bool all = false, or_simulate = false;
  const char *path = NULL;
  for (int i = 1; i < argc; i++) {
    if (strcmp(argv[i], "--help") == 0) return fputs(usage, stdout) < 0;
    if (strcmp(argv[i], "--all") == 0)
      all = true;
    else if (strcmp(argv[i], "--or-simulate") == 0)
      or_simulate = true;
    else if (!path && strncmp(argv[i], "--", 2) != 0)
      path = argv[i];
    else
      return fputs(usage, stderr), 2;
  }
  if (!path) return fputs(usage, stderr), 2;

  FILE *const file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
  if (!file || (ungetc(getc(file), file) == EOF && ferror(file))) {
    fprintf(stderr, "histogram: cannot read %s: %s. Name a file that exists and that you may read.\n", path,
            strerror(errno));
    return 1;
  }
  cupr_device *const gpu = first_gpu(or_simulate);
  uint64_t on_gpu[VALUES], on_cpu[VALUES] = {0};
  count(gpu, file, on_gpu, on_cpu);
  if (ferror(file) || fclose(file) != 0) {
    fprintf(stderr, "histogram: reading %s failed part of the way through\n", path);
    return 1;
  }
  return report(path, gpu, on_gpu, on_cpu, all);
}
