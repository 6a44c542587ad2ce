/* Copies between pageable memory and the GPU, through a pinned ring. */
#ifndef TRANSFER_STAGING_H
#define TRANSFER_STAGING_H

#include "stream/stream.h"

/* Whether it would beat the driver's own copy of pageable memory. */
bool staging_pays(size_t bytes, bool upload);

/* Runs an upload or a download whose host side is pageable, and returns when that side is finished with.
 * False, with nothing done, if staging is off or no ring is to be had. */
bool staged_copy(cupr_stream *stream, const work *copy, CUresult *result);

/* memcpy, on the copy workers if it is large. */
void host_copy(void *to, const void *from, size_t bytes);

#endif
