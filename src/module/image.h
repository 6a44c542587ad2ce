/* Checking an image before the driver sees it. The driver takes no size, and reads wherever the headers point. */
#ifndef MODULE_IMAGE_H
#define MODULE_IMAGE_H

#include <stddef.h>

#define MAX_IMAGE_BYTES ((size_t)2 << 30)

typedef enum image_format { IMAGE_PTX, IMAGE_CUBIN, IMAGE_FATBIN } image_format;

/* NULL if the image is whole, else what is wrong with it. A NUL follows the bytes. */
const char *image_check(const char *image, size_t bytes, image_format *format);

/* Editors on Windows start a text file with a byte-order mark. */
const char *skip_byte_order_mark(const char *text);

#endif
