/* A file in the page cache: cupr_copy_from_file beside mmap with cudaMemcpy, and beside cuFile. */
#include "harness.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef HAVE_CUFILE
#include <cufile.h>
#endif

typedef struct file_copy {
  int file;
  void *device, *cufile;
} file_copy;

static void run_mapped(void *data) {
  const file_copy *const job = data;
  void *const mapped = mmap(nullptr, GIB, PROT_READ, MAP_PRIVATE | MAP_POPULATE, job->file, 0);
  MUST(mapped == MAP_FAILED || cudaMemcpyAsync(job->device, mapped, GIB, cudaMemcpyHostToDevice, baseline_stream) ||
       cudaStreamSynchronize(baseline_stream));
  munmap(mapped, GIB);
}

static void run_from_file(void *data) {
  const file_copy *const job = data;
  CUPR_MUST(cupr_copy_from_file(stream, job->device, job->file, 0, GIB));
  CUPR_MUST(cupr_stream_sync(stream));
}

#ifdef HAVE_CUFILE
static void run_cufile(void *data) {
  const file_copy *const job = data;
  MUST(cuFileRead(job->cufile, job->device, GIB, 0, 0) != (ssize_t)GIB);
}

static void compare_with_cufile(contender all[2]) {
  file_copy *const job = all[0].data;
  CUfileDescr_t file = {.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD, .handle.fd = job->file};
  setenv("CUFILE_FORCE_COMPAT_MODE", "true", 0); /* its other modes pass the page cache by */
  setenv("CUFILE_EXPERIMENTAL_FS", "true", 0);   /* these two let it start in a container */
  setenv("CUFILE_SKIP_TOPOLOGY_DETECTION", "true", 0);
  CUfileError_t status = cuFileDriverOpen();
  if (!status.err) status = cuFileHandleRegister(&job->cufile, &file);
  if (status.err) {
    printf("cuFile did not start here: %s\n", cufileop_status_error(status.err));
    return;
  }
  all[0].run = run_cufile;
  race(all, 2, 7);
  print_heading("The same file", "cuFileRead");
  print_row("1 GiB to the GPU", &all[0], &all[1], (double)GIB, GIGABYTES_PER_SECOND, 4);
  cuFileHandleDeregister(job->cufile);
  MUST(cuFileDriverClose().err);
}
#else
static void compare_with_cufile(contender[2]) { puts("cuFile was not found when this was built, so it is not timed."); }
#endif

void bench_files(void) {
  unsigned char *const contents = random_memory(GIB), *const back = malloc(GIB);
  const char *path; /* cuFile refuses the flags of a tmpfile */
  FILE *const file = fdopen(scratch_file(&path), "r+");
  MUST(!back || !file || fwrite(contents, 1, GIB, file) != GIB || fflush(file) || fsync(fileno(file)));
  file_copy jobs[] = {{.file = fileno(file)}, {.file = fileno(file)}};
  for (size_t i = 0; i < 2; i++) CUPR_MUST(cupr_alloc_dedicated(gpu, GIB, nullptr, &jobs[i].device));
  contender all[] = {{.run = run_mapped, .data = &jobs[0]}, {.run = run_from_file, .data = &jobs[1]}};
  race(all, 2, 7);
  CUPR_MUST(cupr_copy(stream, back, jobs[1].device, GIB));
  MUST(!back || memcmp(back, contents, GIB) != 0);
  print_heading("A file in the page cache", "mmap and cudaMemcpy");
  print_row("1 GiB to the GPU", &all[0], &all[1], (double)GIB, GIGABYTES_PER_SECOND, 4);
  compare_with_cufile(all);
  for (size_t i = 0; i < 2; i++) CUPR_MUST(cupr_release(jobs[i].device));
  fclose(file);
  unlink(path);
  free(contents);
  free(back);
}
