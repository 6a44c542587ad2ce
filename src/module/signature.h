/* Kernels' parameters, as PTX declares them. */
#ifndef MODULE_SIGNATURE_H
#define MODULE_SIGNATURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* CUDA's limit on all of a kernel's arguments together. */
enum { MAX_ARGUMENT_BYTES = 32764 };

/* PTX does not tell int from unsigned, or a pointer from a 64-bit integer. */
typedef enum parameter_kind { PARAMETER_UNTYPED, PARAMETER_INTEGER, PARAMETER_FLOAT, PARAMETER_STRUCT } parameter_kind;

typedef struct parameter {
  uint32_t bytes;
  parameter_kind kind;
} parameter;

typedef struct signature {
  struct signature *next;
  const char *name;
  bool understood; /* otherwise only the name is */
  uint32_t count;
  parameter parameters[];
} signature;

/* Lists the kernels of any text, in order. False only without memory. */
bool signatures_parse(const char *ptx, signature **list);
void signatures_free(signature *list);

/* Finds the part of a mangled name that the user wrote: "saxpy" in _Z5saxpyif and in _ZN4blas5saxpyEif. A name that is
 * not mangled is all of it. */
const char *plain_name(const char *name, size_t *length);

#endif
