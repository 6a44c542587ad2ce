/* What is known of a kernel before it is loaded, and reading that from PTX. */
#ifndef MODULE_SIGNATURE_H
#define MODULE_SIGNATURE_H

#include <cuprum/kernel.h>

/* CUDA's limit on all of a kernel's arguments together. */
enum { MAX_ARGUMENT_BYTES = 32764 };

/* Only a mangled name tells a pointer from a 64-bit integer. Signs are not kept. */
typedef enum parameter_kind {
  PARAMETER_UNTYPED,
  PARAMETER_INTEGER,
  PARAMETER_FLOAT,
  PARAMETER_STRUCT,
  PARAMETER_POINTER
} parameter_kind;

typedef struct parameter {
  uint32_t bytes;
  parameter_kind kind;
} parameter;

typedef struct signature {
  struct signature *next;
  cupr_kernel_info facts; /* its names, and what a cubin has told */
  bool understood;        /* its parameters are */
  uint32_t count;
  parameter *parameters;
} signature;

/* With no parameters. NULL without memory. */
signature *signature_new(const char *symbol, size_t length);
/* A new one goes at the end. NULL without memory. */
signature *signature_find_or_add(signature **list, const char *symbol);
/* New parameters are zero. False without memory. */
bool signature_resize(signature *kernel, uint32_t count);
void signatures_free(signature *list);

/* Lists the kernels of any text, in order. False only without memory, and then the list has some of them. */
bool signatures_parse(const char *ptx, signature **list);

#endif
