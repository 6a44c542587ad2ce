/* Taking samples. */
#include "bench/bench.h"

#include <pthread.h>
#include <string.h>

/* Two or more seconds, at any GPU's clock. */
static const long long GATE_CYCLES = 4000000000;

static void copy_by_driver(const lane *one, char *to, const char *from) {
  static cupr_function copy;
  if (!copy) must(cupr_driver_symbol("cuMemcpyAsync", &copy));
  const int result = ((int (*)(unsigned long long, unsigned long long, size_t, struct CUstream_st *))copy)(
      (uintptr_t)to, (uintptr_t)from, one->parts.bytes, cupr_stream_handle(one->stream));
  if (result) fail("cuMemcpyAsync failed with CUresult %d", result);
}

/* Copies that only keep the link busy go to the target's second half, so that they can't mend what the timed ones left.
 */
typedef enum purpose { TIMED, FILLER } purpose;

static void queue_copies(const lane *one, purpose why, size_t first_slot, size_t slots) {
  const size_t stride = one->parts.stride, start = first_slot * stride;
  char *const to = one->target.memory + (why == FILLER ? one->source.bytes : 0) + start;
  const char *const from = one->source.memory + start;
  if (one->trial->test->engine == COPY_KERNEL) {
    const layout parts = {one->parts.bytes, stride, slots};
    must(CUPR_LAUNCH(one->stream, one->kernel, one->config, to, from, parts));
    return;
  }
  if (one->trial->drivers_way) must(cupr_device_push(one->flow.worker));
  for (size_t offset = 0; offset < slots * stride; offset += stride)
    if (one->trial->drivers_way)
      copy_by_driver(one, to + offset, from + offset);
    else
      must(cupr_copy(one->stream, to + offset, from + offset, one->parts.bytes));
  if (one->trial->drivers_way) must(cupr_device_pop(one->flow.worker));
}

/* Where lanes compete, each goes round once more, untimed, so that the slowest never has the link to itself. */
static void time_on_the_gpu(lane *lanes, size_t count, size_t sample, bool warming) {
  static volatile unsigned *gate;
  if (!gate)
    must(cupr_alloc_dedicated(lanes->flow.worker, 2 * sizeof *gate, &(cupr_memory_options){.kind = CUPR_MEMORY_PINNED},
                              (void **)(uintptr_t)&gate));
  gate[0] = warming; /* a first use may load a kernel or enable a peer, which waits for the GPU */
  gate[1] = 0;
  for (const lane *one = lanes; one < lanes + count; one++) {
    must(CUPR_LAUNCH(one->stream, kernel_on(one->flow.worker, "await_gate"), CUPR_GRID(1, 1), gate, GATE_CYCLES));
    must(cupr_event_record(one->start, one->stream));
    queue_copies(one, TIMED, 0, one->parts.slots);
    must(cupr_event_record(one->end, one->stream));
    if (count > 1 && !warming) queue_copies(one, FILLER, 0, one->parts.slots);
  }
  gate[0] = 1;
  for (lane *one = lanes; one < lanes + count; one++) {
    must(cupr_event_elapsed(one->start, one->end, &one->samples[sample]));
    must(cupr_stream_sync(one->stream));
    one->late |= gate[1];
  }
}

typedef struct runner {
  pthread_t thread;
  lane *lane;
  size_t sample;
  pthread_barrier_t *start;
  _Atomic size_t *unfinished;
} runner;

static void *run_lane(void *data) {
  const runner *const self = data;
  const lane *const one = self->lane;
  pthread_barrier_wait(self->start);
  const double start = seconds_now();
  queue_copies(one, TIMED, 0, one->parts.slots);
  must(cupr_stream_sync(one->stream));
  one->samples[self->sample] = seconds_now() - start;
  for (--*self->unfinished; *self->unfinished; must(cupr_stream_sync(one->stream))) queue_copies(one, FILLER, 0, 1);
  return nullptr;
}

/* For copies that the calling thread may wait for, as the driver's of pageable and managed memory do. The first lane
 * runs on this thread. */
static void time_on_the_host(lane *lanes, size_t count, size_t sample) {
  runner runners[2 * MOST_GPUS];
  pthread_barrier_t start;
  _Atomic size_t unfinished = count;
  pthread_barrier_init(&start, nullptr, (unsigned)count);
  runners[0] = (runner){.lane = lanes, .sample = sample, .start = &start, .unfinished = &unfinished};
  for (size_t i = 1; i < count; i++) {
    runners[i] = runners[0], runners[i].lane = &lanes[i];
    const int error = pthread_create(&runners[i].thread, nullptr, run_lane, &runners[i]);
    if (error) fail("cannot start a thread: %s", strerror(error));
  }
  run_lane(&runners[0]);
  for (size_t i = 1; i < count; i++) pthread_join(runners[i].thread, nullptr);
  pthread_barrier_destroy(&start);
}

void time_copies(lane *lanes, size_t count, size_t sample, bool warming) {
  const trial *const which = lanes->trial;
  const bool by_cpu =
      which->test->engine == COPY_ENGINE && (through_the_host(&lanes->flow) || takes_hints(which->kind));
  if (by_cpu && warming) /* one at a time, so that what is looked up once is there */
    for (size_t i = 0; i < count; i++) time_on_the_host(&lanes[i], 1, sample);
  else if (by_cpu)
    time_on_the_host(lanes, count, sample);
  else
    time_on_the_gpu(lanes, count, sample, warming);
}

void time_latencies(lane *lanes, size_t count, size_t first_sample, size_t samples) {
  for (size_t slot = 0; slot < samples; slot++)
    for (lane *timed = lanes; timed < lanes + count; timed++) {
      for (const lane *other = lanes; other < lanes + count; other++)
        if (other != timed) queue_copies(other, FILLER, slot, 1);
      const double start = seconds_now();
      queue_copies(timed, TIMED, slot, 1);
      must(cupr_stream_sync(timed->stream));
      timed->samples[first_sample + slot] = seconds_now() - start;
      for (const lane *other = lanes; other < lanes + count; other++) must(cupr_stream_sync(other->stream));
    }
}

/* The links make one cycle in a scattered order, so each is read once and no read can be foreseen. */
static unsigned link_after(unsigned at) { return (at * 4093 + 1) % CHASE_LINKS; }

const char *time_chase(lane *one) {
  enum { WORDS_APART = CHASE_STRIDE / sizeof(unsigned) };
  static unsigned links[CHASE_LINKS][WORDS_APART], read[2][CHASE_LINKS];
  unsigned *const cycles = (void *)one->target.memory;
  double seconds, total = 0;
  for (unsigned at = 0; at < CHASE_LINKS; at++) links[at][0] = link_after(at);
  must(cupr_copy(one->source.stream, one->source.memory, links, sizeof links));
  must(cupr_stream_sync(one->source.stream));
  buffer_settle(&one->source);
  must(cupr_fill(one->stream, cycles, "", 1, sizeof read));
  for (unsigned reads = 0; reads <= CHASE_LINKS; reads += CHASE_LINKS) { /* a first use may enable a peer */
    must(cupr_event_record(one->start, one->stream));
    must(CUPR_LAUNCH(one->stream, one->kernel, CUPR_GRID(1, 1), one->source.memory, WORDS_APART, reads, cycles,
                     cycles + CHASE_LINKS));
  }
  must(cupr_event_record(one->end, one->stream));
  must(cupr_copy(one->stream, read, cycles, sizeof read));
  must(cupr_event_elapsed(one->start, one->end, &seconds));
  for (unsigned i = 0, at = 0; i < CHASE_LINKS; total += read[0][i++], at = link_after(at))
    if (read[1][i] != link_after(at)) return say("the word at byte %u was read wrong", at * CHASE_STRIDE);
  for (size_t i = 0; i < CHASE_LINKS; i++) one->samples[i] = read[0][i] * seconds / total;
  return nullptr;
}
