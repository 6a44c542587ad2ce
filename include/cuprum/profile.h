/* Telling Nsight Systems and Nsight Compute what the program is doing, through NVTX.
 *
 * With no profiler attached, ranges, marks and names do nothing, as they do if cuprum was built without NVIDIA's NVTX
 * header. Names are copied, and a NULL name is empty. A colour is 0xRRGGBB; 0 leaves it to the profiler. */
#ifndef CUPRUM_PROFILE_H
#define CUPRUM_PROFILE_H

#include "error.h"

/** Whether cuprum was built with NVTX. */
CUPR_API bool cupr_has_nvtx(void);

/** Opens and closes a range of this thread's time. Ranges nest. Work that a replay region holds is queued later, so put
 * the range around the region. */
CUPR_API void cupr_range_push(const char *name, uint32_t colour);
CUPR_API void cupr_range_pop(void);

/** A range that may overlap others, and end on another thread. */
CUPR_API uint64_t cupr_range_start(const char *name, uint32_t colour);
CUPR_API void cupr_range_end(uint64_t range);

/** A moment. */
CUPR_API void cupr_mark(const char *name, uint32_t colour);

/** What the profiler calls it. A NULL object does nothing. This does not count as taking a handle. */
CUPR_API void cupr_device_set_name(const cupr_device *device, const char *name);
CUPR_API void cupr_stream_set_name(const cupr_stream *stream, const char *name);
CUPR_API void cupr_event_set_name(const cupr_event *event, const char *name);

/** Start and stop the collection, for `nsys profile -c cudaProfilerApi` and `ncu --profile-from-start off`. They need
 * no NVTX, and succeed with no profiler. */
CUPR_CHECKED cupr_status cupr_profiler_start(cupr_device *device);
CUPR_CHECKED cupr_status cupr_profiler_stop(cupr_device *device);

#endif
