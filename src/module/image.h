/* Images: checked code, and what is known of it. */
#ifndef MODULE_IMAGE_H
#define MODULE_IMAGE_H

#include "base/buffer.h"
#include "base/error.h"
#include "module/signature.h"

#include <cuprum/compile.h>

/* Constant once made. */
struct cupr_image {
  cupr_image_info info;
  char *what;         /* names it in messages */
  char *code;         /* aligned, with a NUL after it */
  char *record;       /* what the PTX, log and names point into, if it was compiled */
  reader names;       /* pairs of fields: a name expression and its symbol */
  signature *kernels; /* from its PTX, its cubin, or both */
};

/* Lists the image's kernels once more, onto the end of a list. False without memory. */
bool image_add_signatures(const cupr_image *image, signature **list);
/* The symbol for a name expression, however it is spaced and with or without its ampersand. NULL if it is not listed.
 */
const char *names_look_up(reader names, const char *expression);
/* os_read_file, with a message. */
cupr_status read_users_file(const char *path, size_t limit, char **contents, size_t *bytes);

/* From the fields of toolchain_compile. Takes over the record, into which `output` points. */
cupr_status image_from_output(char *record, reader output, const char *what, cupr_image **image);

#endif
