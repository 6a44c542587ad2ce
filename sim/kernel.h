/* Compiled kernels, and running them. */
#ifndef SIM_KERNEL_H
#define SIM_KERNEL_H

#include "device/link.h"
#include "sim.h"

enum {
  MAX_THREADS = 1024,
  MAX_BLOCK_Z = 64,
  DEFAULT_SHARED_BYTES = 48 * 1024,
  MULTIPROCESSORS = 4,
  RESIDENT_THREADS = 2048
};

/* A shared object that the host's compiler made from CUDA C, loaded into this process. */
typedef struct object {
  int file;
  void *library;
  sim_module_link *link;
  char *bytes;
  size_t size;
} object;

/* Takes over malloc'ed bytes, whether it succeeds or not. */
bool object_load(char *bytes, size_t size, object *loaded);
void object_unload(object *loaded);

/* A kernel's name as the linker has it, mangled or not; NULL if it has none. */
const char *object_name_of(const object *loaded, const sim_kernel *kernel);

/* The simulator's PTX is the kernels' signatures, with the shared object in a comment; its cubin wraps that text.
 * These return malloc'ed memory, or NULL. */
char *image_write_ptx(const object *loaded);
char *image_write_cubin(const char *ptx, size_t *size);
char *image_read_object(const void *image, size_t *size);

/* Compiles CUDA C to PTX. *log gets the compiler's messages. Both are malloc'ed, and either can be NULL. */
nvrtcResult compile_source(const char *source, const char *name, int count, const char *const *flags, char **ptx,
                           char **log);

/* Turns preprocessed CUDA C into C++ that registers its kernels. */
bool rewrite_source(const char *text, FILE *out);

typedef struct grid_run {
  const sim_module_link *link;
  const sim_kernel *kernel;
  sim_dim grid, block;
  size_t shared_bytes;
  void *const *arguments;
  uint64_t seed;
} grid_run;

/* Runs every thread of a launch on this one. Returns the fault, if any. */
CUresult run_grid(const grid_run *launch);
extern const sim_services kernel_services;

#endif
