#include "memory/buffer.h"

#include "machine/machine.h"

#include <string.h>

enum { BLOCK = 256 };

static const char ptx[] = {
#embed "kernels.ptx" suffix(, 0)
};
static const char source[] = {
#embed "kernels.cu" suffix(, 0)
};
static const char pattern[] = {
#embed "pattern.h" suffix(, 0)
};

/* PTX needs no NVRTC, and the simulator takes only source. */
cupr_kernel *kernel_on(cupr_device *gpu, const char *name) {
  static cupr_module *modules[MOST_GPUS];
  cupr_module **const module = &modules[cupr_device_ordinal(gpu)];
  const cupr_compile_options options = {.headers = (const cupr_header[]){{"pattern.h", pattern}, {0}}};
  cupr_kernel *kernel;
  if (!*module)
    must(simulated() ? cupr_module_compile(gpu, source, &options, module)
                     : cupr_module_load(gpu, ptx, sizeof ptx, module));
  must(cupr_module_kernel(*module, name, &kernel));
  return kernel;
}

/* Two such blocks fit a multiprocessor at once, whatever registers they use. */
cupr_launch_config striding(const cupr_device *gpu, size_t items) {
  return (cupr_launch_config){
      .threads = items < 16 ? 16 : items, .max_blocks = 2 * (unsigned)info_of(gpu).multiprocessors, .block.x = BLOCK};
}

/* A kernel would pull managed pages over to the GPU, and may not reach pageable ones. */
static bool by_kernel(const buffer *which) { return which->stream && !takes_hints(which->kind); }

void buffer_settle(const buffer *moved) {
  if (!moved->stream || !takes_hints(moved->kind) || (moved->kind == CUPR_MEMORY_PAGEABLE && !moved->hint)) return;
  const int gpu = cupr_device_ordinal(cupr_stream_device(moved->stream));
  must(cupr_memory_prefetch(moved->stream, moved->memory, moved->bytes, moved->hint > CUPR_HINT_HOST ? gpu : CUPR_HOST,
                            nullptr));
  must(cupr_stream_sync(moved->stream));
}

void buffer_write(const buffer *to, size_t bytes, uint64_t seed) {
  unsigned long long *const words = (void *)to->memory;
  const size_t count = (bytes + 7) / 8;
  if (by_kernel(to)) {
    cupr_device *const gpu = cupr_stream_device(to->stream);
    must(CUPR_LAUNCH(to->stream, kernel_on(gpu, "write_pattern"), striding(gpu, count), words, count, seed));
    must(cupr_stream_sync(to->stream));
    return;
  }
  for (size_t i = 0; i < count; i++) words[i] = pattern_word(seed, i);
  buffer_settle(to);
}

/* The index of a wrong word, or UINT64_MAX. */
static uint64_t find_wrong(const buffer *in, layout parts, uint64_t seed) {
  const unsigned long long *const words = (const void *)in->memory;
  uint64_t wrong = UINT64_MAX, *on_gpu;
  if (by_kernel(in)) {
    cupr_device *const gpu = cupr_stream_device(in->stream);
    must(CUPR_ALLOC(in->stream, 1, &on_gpu));
    must(cupr_fill(in->stream, on_gpu, &wrong, sizeof wrong, 1));
    must(CUPR_LAUNCH(in->stream, kernel_on(gpu, "check_pattern"), striding(gpu, parts.bytes / 8), words, parts, seed,
                     on_gpu));
    must(cupr_copy(in->stream, &wrong, on_gpu, sizeof wrong));
    must(cupr_free(in->stream, on_gpu));
    return wrong;
  }
  for (uint64_t slot = 0; slot < parts.slots; slot++)
    for (uint64_t nth = 0, first = slot * parts.stride / 8; 8 * nth < parts.bytes; nth++)
      if ((words[first + nth] ^ pattern_word(seed, first + nth)) & pattern_mask(parts.bytes, nth)) return first + nth;
  return wrong;
}

const char *buffer_check(const buffer *in, layout parts, uint64_t seed) {
  const uint64_t index = find_wrong(in, parts, seed), wanted = pattern_word(seed, index);
  uint64_t word;
  if (index == UINT64_MAX) return nullptr;
  if (by_kernel(in))
    must(cupr_copy(in->stream, &word, in->memory + 8 * index, sizeof word));
  else
    memcpy(&word, in->memory + 8 * index, sizeof word);
  if (word == wanted) return say("the 8 bytes at %llu read wrong once, and then right", 8 * index % parts.stride);
  const unsigned byte = (unsigned)__builtin_ctzll(word ^ wanted) / 8;
  return say("byte %llu of %llu is 0x%02x, and should be 0x%02x (at %p)", (8 * index + byte) % parts.stride,
             parts.bytes, (unsigned)(word >> 8 * byte & 0xff), (unsigned)(wanted >> 8 * byte & 0xff),
             (void *)(in->memory + 8 * index + byte));
}
