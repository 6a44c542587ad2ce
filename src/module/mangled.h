/* What a C++ kernel's mangled name tells. */
#ifndef MODULE_MANGLED_H
#define MODULE_MANGLED_H

#include "module/signature.h"

/* Finds the part of a symbol that the user wrote: "saxpy" in _Z5saxpyif and in _ZN4blas5saxpyEif. A symbol that is not
 * mangled is all of it. */
const char *plain_name(const char *symbol, size_t *length);

/* For a name such as "blas::saxpy" or "::saxpy". */
bool mangled_is_named(const char *symbol, const char *qualified);

enum { MOST_MANGLED_PARAMETERS = 64 };

/* The kinds and sizes of its parameters; a struct and an enum come out untyped, with no size. False if
 * the symbol is not mangled, or uses a form that is not read here. */
bool mangled_parameters(const char *symbol, parameter parameters[MOST_MANGLED_PARAMETERS], uint32_t *count);

#endif
