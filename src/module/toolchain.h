/* The compilers that this process has found, and running one. */
#ifndef MODULE_TOOLCHAIN_H
#define MODULE_TOOLCHAIN_H

#include "base/buffer.h"
#include "base/error.h"
#include "driver/compiler.h"

#include <cuprum/compile.h>

/* Stands for a compiler and for all that the search passed over before it. It has no padding. */
typedef struct trail {
  uint64_t places, hash;
  uint64_t headers; /* a hash of the folders of its toolkit's headers, or 0 if it takes none */
} trail;

/* Constant once made, and never freed. */
typedef struct toolchain {
  struct toolchain *next;
  compiler_wish wish;
  char *chosen; /* the user's path, or NULL */
  compiler nvrtc;
  trail trail;
  os_stamp stamp;        /* of its file */
  buffer header_folders; /* fields */
} toolchain;

/* A failed search is not remembered: the user may install NVRTC and try again. */
cupr_status toolchain_find(const char *chosen, compiler_wish wish, const toolchain **found);
/* Whether toolchain_find would give the compiler that left this trail and had this file. It loads nothing. */
bool toolchain_would_be(const char *chosen, compiler_wish wish, trail left, const char *path, const os_stamp *stamp);

/* Whether the compiler at this path would still be given the same folders of headers. */
bool toolchain_has_headers(const char *path, trail left);

/* Adds these fields: the cubin, the PTX, the log, and each name expression with its symbol. */
cupr_status toolchain_compile(const toolchain *tools, const char *source, const cupr_compile_options *options,
                              buffer *output);

#endif
