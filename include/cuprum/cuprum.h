/* cuprum: CUDA for C. This header reaches all the others but sim.h.
 *
 * Conventions:
 * - Options are NULL, or a struct whose zero fields are the defaults. `reserved` fields must be zero.
 * - Outputs come last, and are set to NULL or zero on failure.
 * - Any call may be the first call of any thread, and leaves the thread's current context as it found it. */
#ifndef CUPRUM_CUPRUM_H
#define CUPRUM_CUPRUM_H

#include "advice.h"
#include "array.h"
#include "capture.h"
#include "compile.h"
#include "device.h"
#include "dlpack.h"
#include "driver.h"
#include "error.h"
#include "event.h"
#include "feature.h"
#include "graph.h"
#include "kernel.h"
#include "launch.h"
#include "memory.h"
#include "module.h"
#include "occupancy.h"
#include "peer.h"
#include "pitched.h"
#include "pointer.h"
#include "pool.h"
#include "profile.h"
#include "replay.h"
#include "share.h"
#include "stream.h"
#include "texture.h"
#include "transfer.h"
#include "value.h"

#endif
