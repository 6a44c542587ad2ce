/* Host calls whose data the library owns. */
#ifndef STREAM_HOST_CALL_H
#define STREAM_HOST_CALL_H

#include "stream/work.h"

/* Makes the call's work and gives it to the taker. With a release function, the work touches a resource that runs it.
 */
CUresult host_call_build(cupr_device *device, void (*function)(void *), void *data, void (*release)(void *),
                         work_taker *take, void *taker);

#endif
