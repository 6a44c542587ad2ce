#include "occupancy/kernels.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATH_BYTES = 4096 };

/* The child can open it as /dev/fd/N. */
static int scratch_file(char path[PATH_BYTES]) {
  const int file = memfd_create("cuprum", 0);
  if (file < 0) fail("cannot make a scratch file: %s", strerror(errno));
  snprintf(path, PATH_BYTES, "/dev/fd/%d", file);
  return file;
}

static char *contents_of(int file) {
  const off_t bytes = lseek(file, 0, SEEK_END);
  char *const text = bytes < 0 ? nullptr : checked(calloc(1, (size_t)bytes + 1));
  if (!text || pread(file, text, (size_t)bytes, 0) < 0) fail("cannot read a scratch file: %s", strerror(errno));
  return text;
}

static int run_ptxas(const char *const *arguments, int log) {
  const char *const homes[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO);
  pid_t child;
  char *const *const list = (char *const *)(uintptr_t)arguments;
  int error = posix_spawnp(&child, "ptxas", &actions, nullptr, list, environ), status = 0;
  for (size_t i = 0; error && i < COUNT_OF(homes); i++) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/bin/ptxas", homes[i] ? homes[i] : "");
    if (homes[i]) error = posix_spawn(&child, path, &actions, nullptr, list, environ);
  }
  posix_spawn_file_actions_destroy(&actions);
  if (error)
    fail("PTX has no registers until ptxas has assembled it, and no ptxas was found. Put the CUDA toolkit's bin folder "
         "on "
         "PATH, or give the source or a cubin");
  waitpid(child, &status, 0);
  return status;
}

/* Replaces the image with its cubin, and returns the assembler's log. */
static char *assemble(cupr_image **image, const char *path, const char *target) {
  char input[PATH_BYTES], output[PATH_BYTES], unused[PATH_BYTES];
  const int files[] = {scratch_file(input), scratch_file(output), scratch_file(unused)};
  cupr_image_info info;
  must(cupr_image_describe(*image, &info));
  if (dprintf(files[0], "%s", info.ptx) < 0) fail("cannot write a scratch file: %s", strerror(errno));
  const int status =
      run_ptxas((const char *const[]){"ptxas", "-v", "-arch", target, input, "-o", output, nullptr}, files[2]);
  char *const log = contents_of(files[2]);
  if (status) fail("ptxas refused %s, which it calls %s, for %s:\n%s", path, input, target, log);
  cupr_image_destroy(*image);
  must(cupr_image_read_file(output, image));
  for (size_t i = 0; i < COUNT_OF(files); i++) close(files[i]);
  return log;
}

static size_t number_before(const char *text, const char *words) {
  const char *at = strstr(text, words);
  while (at && at > text && at[-1] >= '0' && at[-1] <= '9') at--;
  return at ? strtoull(at, nullptr, 10) : 0;
}

static void find_spills(kernel_needs *kernel, const char *log) {
  char *heading;
  if (asprintf(&heading, "Function properties for %s\n", kernel->info.symbol) < 0) fail("out of memory");
  const char *const properties = strstr(log, heading);
  kernel->spills_known = properties || !kernel->info.local_bytes;
  kernel->spill_store_bytes = properties ? number_before(properties, " bytes spill stores") : 0;
  kernel->spill_load_bytes = properties ? number_before(properties, " bytes spill loads") : 0;
  free(heading);
}

static bool is_source(const char *path) {
  const char *const dot = strrchr(path, '.');
  return dot && (!strcasecmp(dot, ".cu") || !strcasecmp(dot, ".cuh"));
}

static int by_name(const void *a, const void *b) {
  const cupr_kernel_info *const first = a, *const second = b;
  const int order = strcmp(first->name, second->name);
  return order ? order : strcmp(first->symbol, second->symbol);
}

static kernel_list list_kernels(cupr_image *image, const char *log) {
  kernel_list list = {.image = image};
  must(cupr_image_kernels(image, nullptr, 0, &list.count));
  cupr_kernel_info *const infos = checked(calloc(list.count + 1, sizeof *infos));
  list.kernels = checked(calloc(list.count + 1, sizeof *list.kernels));
  must(cupr_image_kernels(image, infos, list.count, &list.count));
  qsort(infos, list.count, sizeof *infos, by_name);
  for (size_t i = 0; i < list.count; i++) {
    list.kernels[i].info = infos[i];
    find_spills(&list.kernels[i], log);
  }
  free(infos);
  return list;
}

kernel_list read_kernels(const char *path, const char *(*target)(void), const char **flags,
                         const char *const *name_expressions) {
  cupr_image *image = nullptr;
  cupr_image_info info;
  const cupr_status status = is_source(path) ? CUPR_OK : cupr_image_read_file(path, &image);
  if (!status && image && (*flags || *name_expressions))
    fail_usage("%s is compiled already, so it takes no flags or templates", path);
  if (status != CUPR_ERR_ARGUMENT || !strstr(cupr_error_message(), "CUDA C source")) must(status);
  if (!image) {
    const char **last = flags;
    while (*last) last++;
    *last = "--ptxas-options=-v";
    const cupr_compile_options options = {flags, .name_expressions = name_expressions, .architecture = target()};
    const cupr_status compiled = cupr_compile_file(nullptr, path, &options, &image);
    if (compiled == CUPR_ERR_COMPILE)
      fail("%s\nNVRTC takes device code only. For a file with host code or system headers, run nvcc -cubin, and give "
           "the cubin.",
           cupr_error_message());
    must(compiled);
  }
  must(cupr_image_describe(image, &info));
  if (info.format > CUPR_IMAGE_CUBIN)
    fail("%s may hold code for several GPUs. Take one cubin out with cuobjdump -xelf, or build with nvcc -cubin", path);
  char *const log = info.format == CUPR_IMAGE_PTX ? assemble(&image, path, target()) : nullptr;
  const kernel_list list = list_kernels(image, log ? log : info.log);
  free(log);
  return list;
}
