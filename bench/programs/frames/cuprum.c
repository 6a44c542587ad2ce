#include "frames.h"

#include <cuprum/cuprum.h>

static const char source[] = {
#embed "frames.cuh" suffix(, 0)
};

void frames_cuprum(const frames *job) {
  const size_t pixels = (size_t)job->width * job->height, bytes = pixels * sizeof(unsigned);
  const cupr_launch_config tiles = {.grid = {(job->width - 1) / TILE_WIDTH + 1, (job->height - 1) / TILE_HEIGHT + 1, 1},
                                    .block = {TILE_WIDTH, TILE_HEIGHT, 1}};
  cupr_device *gpu;
  cupr_stream *stream;
  cupr_module *module;
  cupr_kernel *sharpen;
  unsigned *in, *out;
  CUPR_MUST(cupr_device_get(0, &gpu));
  CUPR_MUST(cupr_stream_create(gpu, nullptr, &stream));
  CUPR_MUST(cupr_module_compile(gpu, source, nullptr, &module));
  CUPR_MUST(cupr_module_kernel(module, "sharpen", &sharpen));
  CUPR_MUST(CUPR_ALLOC(stream, pixels, &in));
  CUPR_MUST(CUPR_ALLOC(stream, pixels, &out));
  set_up_is_over();
  CUPR_MUST(cupr_copy(stream, in, job->in[0], bytes));
  for (int i = 0; i < job->count; i++) {
    const bool more = i + 1 < job->count; /* the next frame goes up while this one comes down */
    const cupr_piece both_ways[] = {{job->out[i], out, bytes}, {in, job->in[i + more], bytes}};
    CUPR_MUST(CUPR_LAUNCH(stream, sharpen, tiles, out, in, job->width, job->height));
    CUPR_MUST(cupr_copy_batch(stream, both_ways, more ? 2 : 1));
  }
  result_is_in();
  cupr_free(stream, in);
  cupr_free(stream, out);
  cupr_module_destroy(module);
  cupr_stream_destroy(stream);
}
