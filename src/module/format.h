/* Checking code before the driver sees it. The driver takes no size, and reads wherever the headers point. */
#ifndef MODULE_FORMAT_H
#define MODULE_FORMAT_H

#include <cuprum/compile.h>

#define MAX_IMAGE_BYTES ((size_t)2 << 30)
#define LARGEST_SOURCE ((size_t)256 << 20) /* and header */

/* These give NULL if all is well, else what is wrong. A NUL follows the bytes. */
const char *format_check(const char *image, size_t bytes, cupr_image_format *format);
const char *format_check_text(const char *text, size_t bytes);

/* Editors on Windows start a text file with a byte-order mark. */
const char *skip_byte_order_mark(const char *text);

#endif
