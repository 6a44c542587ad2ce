/* Buffers of any kind of memory, filled with a pattern and checked against it. The CPU never touches device memory. */
#ifndef CLI_BUFFER_H
#define CLI_BUFFER_H

#include "command.h"
#include "memory/pattern.h"

typedef struct buffer {
  cupr_stream *stream; /* of its GPU, for filling and checking it; NULL for plain memory, with no CUDA at all */
  char *memory;
  size_t bytes; /* a multiple of 8 */
  cupr_memory_kind kind;
  cupr_memory_hint hint;
} buffer;

enum { MEMORY_KINDS = CUPR_MEMORY_PAGEABLE + 1, MEMORY_HINTS = CUPR_HINT_READ_MOSTLY + 1 };
extern const char *const kind_names[MEMORY_KINDS], *const hint_names[MEMORY_HINTS];

static inline bool takes_hints(cupr_memory_kind kind) {
  return kind == CUPR_MEMORY_MANAGED || kind == CUPR_MEMORY_PAGEABLE;
}

/* One of kernels.cu. */
cupr_kernel *kernel_on(cupr_device *gpu, const char *name);
/* A config that fills the GPU, for kernels that stride, and has no more threads than `items` need. */
cupr_launch_config striding(const cupr_device *gpu, size_t items);

/* These are done on return. They leave managed and pageable pages where the hint wants them. */
void buffer_write(const buffer *to, size_t bytes, uint64_t seed);
/* NULL if the slots hold the pattern. Otherwise where they don't, in a text from say(). */
const char *buffer_check(const buffer *in, layout parts, uint64_t seed);
void buffer_settle(const buffer *moved);

#endif
