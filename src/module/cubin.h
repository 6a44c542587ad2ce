/* What a cubin's symbols and .nv.info sections say of its kernels. */
#ifndef MODULE_CUBIN_H
#define MODULE_CUBIN_H

#include "module/signature.h"

/* For a cubin that format_check has passed. Completes the list's kernels, and adds those that it lacks. False only
 * without memory. */
bool cubin_add_signatures(const char *image, size_t bytes, signature **list);
bool cubin_is_relocatable(const char *image);

#endif
