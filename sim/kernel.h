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

/* An ELF file of the host's, in malloc memory: a shared object, or else a relocatable one. */
typedef struct host_code {
  char *bytes;
  size_t size;
} host_code;

bool is_relocatable(host_code code);
/* Lets a shared object load although it lacks what other pieces define. */
void object_excuse_undefined(host_code code);
/* Takes over malloc'ed bytes, whether it succeeds or not. */
bool object_load(char *bytes, size_t size, object *loaded);
const char *object_load_error(void);
void object_unload(object *loaded);
/* The name of a kernel or variable as the linker has it, mangled or not; NULL if it has none. */
const char *object_name_at(const object *loaded, uintptr_t address);
/* 0 if there is none. */
uintptr_t object_variable(const object *loaded, const char *name, size_t *bytes);

/* The simulator's PTX is the kernels' signatures, with the name expressions and the host's code in comments; its cubin
 * wraps that text. These return malloc'ed memory, or NULL. */
char *image_write_ptx(const object *loaded, host_code carried);
char *image_write_cubin(const char *ptx, size_t *size);
char *image_read_object(const void *image, size_t *size);
char *image_read_symbol(const char *ptx, size_t expression);

typedef struct source_text {
  const char *name, *text;
} source_text;

typedef struct program_text {
  source_text source;
  const source_text *headers;
  const char *const *expressions;
  size_t header_count, expression_count;
} program_text;

/* These give PTX, and the compiler's messages in *log. Both are malloc'ed, and either can be NULL. */
nvrtcResult compile_source(const program_text *program, int count, const char *const *flags, char **ptx, char **log);
nvrtcResult link_pieces(const host_code *pieces, size_t count, char **ptx, char **log);

/* Turns preprocessed CUDA C into C++ that registers its kernels. */
bool rewrite_source(const char *text, FILE *out);

typedef struct grid_run {
  const sim_module_link *link;
  const sim_kernel *kernel;
  sim_dim grid, block, cluster; /* cluster.x is 0 if the launch gives none */
  bool cooperative;
  size_t shared_bytes;
  void *const *arguments;
  uint64_t seed;
} grid_run;

/* Runs every thread of a launch on this one. Returns the fault, if any. */
CUresult run_grid(const grid_run *launch);
extern const sim_services kernel_services;

#endif
