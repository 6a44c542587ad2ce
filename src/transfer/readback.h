/* Downloads that are too small to have anything to overlap, and so need no fence and no job. */
#ifndef TRANSFER_READBACK_H
#define TRANSFER_READBACK_H

#include "stream/stream.h"
#include "transfer/ring.h"

/* Through the ring's first slot. The pageable destination has the bytes on return. */
CUresult read_back(cupr_stream *stream, const work *download, ring *leased);

#endif
