/* The benchmark's parts. Each has a process of its own, so that none meets what another has cached or left behind. */
#include "harness.h"

#include <string.h>

static struct part {
  const char *name;
  void (*run)(void);
  bool forks; /* so its own process must not start CUDA */
} parts[] = {{"fit", bench_fit, true},
             {"frames", bench_frames, true},
             {"decode", bench_decode, true},
             {"copies", bench_copies, false},
             {"small-copies", bench_small_copies, false},
             {"allocations", bench_allocations, false},
             {"launches", bench_launches, false},
             {"loops", bench_loops, false},
             {"pinning", bench_pinning, false},
             {"footprint", bench_footprint, false},
             {"boxes", bench_boxes, false},
             {"batches", bench_batches, false},
             {"files", bench_files, false},
             {"compiles", bench_compiles, true},
             {"objects", bench_objects, false},
             {"transfers", bench_transfers, false},
             {"kernels", bench_kernels, false},
             {"command", bench_command, false}};

static struct part *part_named(const char *name) {
  for (size_t i = 0; i < COUNT_OF(parts); i++)
    if (strcmp(parts[i].name, name) == 0) return &parts[i];
  fputs("usage: benchmark [PART...]\nTimes cuprum beside the CUDA runtime on GPU 0. The parts are:", stderr);
  for (size_t i = 0; i < COUNT_OF(parts); i++) fprintf(stderr, " %s", parts[i].name);
  fputc('\n', stderr);
  exit(2);
}

static void introduce(void *) {
  cupr_driver_info driver;
  cupr_device_info device;
  CUPR_MUST(cupr_driver_describe(&driver));
  if (driver.simulated)
    fputs("benchmark: the simulator is for correctness alone. Run this on a GPU.\n", stderr), exit(1);
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_device_describe(gpu, &device));
  printf("%s, CUDA %d.%d. Medians, with half the distance between the quartiles. CPU time is cuprum's over the "
         "baseline's.\n",
         device.name, driver.version / 1000, driver.version % 1000 / 10);
}

static void run_part(void *data) {
  const struct part *const part = data;
  if (!part->forks) start_gpu();
  part->run();
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) part_named(argv[i]);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  missed = shared_memory(sizeof *missed);
  in_new_process(introduce, nullptr);
  for (size_t i = 0; i < (argc > 1 ? (size_t)argc - 1 : COUNT_OF(parts)); i++)
    in_new_process(run_part, argc > 1 ? part_named(argv[i + 1]) : &parts[i]);
  printf("\nTargets missed: %d\n", *missed);
  return 0;
}
