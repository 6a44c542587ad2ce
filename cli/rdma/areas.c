/* A test's memory: getting it, filling it and checking what arrived. */
#include "machine/machine.h"
#include "rdma/session.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

void areas_choose_gpu(session *self) {
  const settings *const set = &self->set;
  if (!uses_cuda(set)) return;
  self->gpu = device_from(set->gpu_by_address  ? set->gpu_by_address
                          : set->gpu_of_branch ? set->gpu_of_branch
                          : *set->gpu          ? set->gpu
                                               : "0");
  /* An mlx5 card would put small messages in the completion, for the CPU to copy out. */
  if (cpu_keeps_off(set)) setenv("MLX5_SCATTER_TO_CQE", "0", 1);
  if (set->touch != UNSET && set->kind == CUPR_MEMORY_PAGEABLE && !attribute_of(self->gpu, GPU_REACHES_PAGEABLE))
    fail("--gpu_touch can't be used: this GPU's kernels can't reach pageable memory");
  if (set->touch == TOUCH_INFINITE && !attribute_of(self->gpu, GPU_CONCURRENT_MANAGED))
    fail("--gpu_touch infinite needs a GPU with concurrent managed access");
}

/* What the queues and the samples take, at most. A card rounds a queue up to a power of two, and each entry has room
 * for what is inline. */
static uint64_t bookkeeping_bytes(const session *self) {
  const settings *const set = &self->set;
  const uint64_t entry = 128 + (set->inline_bytes == UNSET ? 256 * set->latency : set->inline_bytes);
  const uint64_t queues =
      2 * (set->tx_depth * entry + set->rx_depth * 128) + 256 * (set->post_list + self->page / self->cache_line);
  return set->qps * (queues + (set->tcp ? 2 * self->area_bytes : 0)) + 32 * marks_for_a_peak(set) +
         (set->latency ? set->iterations * sizeof(double) : 0);
}

static void check_room(const session *self) {
  const settings *const set = &self->set;
  const uint64_t bytes = self->block.bytes, asked = bytes + bookkeeping_bytes(self);
  size_t room = free_host_bytes();
  if (!set->server && asked > set->most_memory)
    fail("the test needs %" PRIu64 " MiB of the server, whose --max_memory is %" PRIu64 " MiB", (asked >> 20) + 1,
         set->most_memory >> 20);
  if (cpu_keeps_off(set) || set->hint > CUPR_HINT_HOST) must(cupr_device_free_bytes(self->gpu, &room));
  if (bytes > room)
    fail("the test needs %" PRIu64 " MiB, and %zu MiB are free. Give a smaller -s or -q", bytes >> 20, room >> 20);
}

void areas_allocate(session *self) {
  const settings *const set = &self->set;
  buffer *const block = &self->block;
  /* A UD message comes with a header, which lands in the gap before its area. */
  self->area_bytes = rounded_up(set->bytes + (set->connection == CONNECTION_UD ? UD_HEADER : 0), self->page);
  *block = (buffer){.bytes = rounded_up(2 * set->qps * self->area_bytes, set->huge_pages ? HUGE_PAGE : self->page),
                    .kind = (cupr_memory_kind)set->kind,
                    .hint = (cupr_memory_hint)set->hint};
  check_room(self);
  if (!self->gpu) {
    block->memory = mmap(nullptr, block->bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | (set->huge_pages ? MAP_HUGETLB : 0), -1, 0);
    if (block->memory == MAP_FAILED)
      fail("cannot get %zu bytes: %s%s", block->bytes, strerror(errno),
           set->huge_pages ? ". Reserve huge pages in /proc/sys/vm/nr_hugepages" : "");
    return;
  }
  const cupr_memory_options options = {block->kind, .hint = block->hint,
                                       .shareable = block->kind == CUPR_MEMORY_DEVICE};
  cupr_pointer_info found;
  must(cupr_stream_create(self->gpu, nullptr, &block->stream));
  must(cupr_alloc_dedicated(self->gpu, block->bytes, &options, (void **)&block->memory));
  must(cupr_fill(block->stream, block->memory, "", 1, block->bytes));
  must(cupr_stream_sync(block->stream));
  buffer_settle(block);
  must(cupr_pointer_describe(block->memory, &found));
  if (found.hint_skipped)
    warn("this machine can't honour the hint \"%s\" on %s memory", hint_names[block->hint], kind_names[block->kind]);
}

void areas_free(session *self) {
  if (self->invalidated) return;
  self->invalidated = true;
  if (!self->gpu && munmap(self->block.memory, self->block.bytes)) fail("cannot free the buffer: %s", strerror(errno));
  if (!self->gpu) return;
  if (cupr_release(self->block.memory) || cupr_memory_trim(self->gpu))
    fail("cannot free the buffer: %s", cupr_error_message());
  cupr_stream_destroy(self->block.stream);
}

char *area_of(const session *self, size_t pair_index, bool exposed) {
  return self->block.memory + (pair_index + (exposed ? self->set.qps : 0)) * self->area_bytes;
}

layout areas_layout(const session *self) {
  const settings *const set = &self->set;
  const uint64_t stride = rounded_up(self->bytes, self->cache_line);
  const bool goes_round = !set->latency && set->verb != VERB_SEND && set->connection == CONNECTION_RC;
  return (layout){self->bytes, stride, goes_round ? larger(1, self->page / stride) : 1};
}

static buffer view_of(const session *self, size_t pair_index, bool exposed) {
  buffer view = self->block;
  view.memory = area_of(self, pair_index, exposed), view.bytes = self->area_bytes;
  return view;
}

static uint64_t seed_of(uint64_t round, bool by_client, size_t pair_index) {
  return round | (uint64_t)by_client << 8 | pair_index << 9;
}

/* Atomics start from zero, and reads take from the exposed area. */
void areas_fill(const session *self, uint64_t round) {
  const settings *const set = &self->set;
  const layout parts = areas_layout(self);
  for (size_t i = 0; i < set->qps && !self->invalidated; i++) {
    const buffer source = view_of(self, i, set->verb >= VERB_READ);
    if (set->verb != VERB_ATOMIC)
      buffer_write(&source, (parts.slots - 1) * parts.stride + parts.bytes, seed_of(round, set->server, i));
    else if (self->gpu)
      must(cupr_fill(source.stream, source.memory, "", 1, source.bytes)), must(cupr_stream_sync(source.stream));
    else
      memset(source.memory, 0, source.bytes);
  }
}

static void check_atomics(const session *self, const tally *theirs) {
  const layout parts = areas_layout(self);
  uint64_t *const words = checked(malloc(self->page)), sum = 0;
  for (size_t i = 0; i < self->set.qps; i++) {
    if (self->gpu) must(cupr_copy(self->block.stream, words, area_of(self, i, true), self->page));
    if (!self->gpu) memcpy(words, area_of(self, i, true), self->page);
    for (size_t slot = 0; slot < (self->set.adds ? parts.slots : smaller(parts.slots, theirs->fewest_sent)); slot++)
      sum += words[slot * parts.stride / 8];
  }
  free(words);
  const uint64_t wanted = self->set.adds ? theirs->sent : self->set.qps * smaller(parts.slots, theirs->fewest_sent);
  if (sum != wanted) fail("the data arrived wrong: the atomics add up to %" PRIu64 ", not %" PRIu64, sum, wanted);
}

void areas_check(const session *self, uint64_t round, const tally *mine, const tally *theirs) {
  const settings *const set = &self->set;
  const bool reads = set->verb == VERB_READ;
  if (!(reads ? posts(set) : peer_posts(set))) return;
  if (set->verb == VERB_ATOMIC) {
    check_atomics(self, theirs);
    return;
  }
  layout parts = areas_layout(self);
  parts.slots = smaller(parts.slots, reads               ? mine->fewest_sent
                                     : has_receives(set) ? mine->fewest_received
                                                         : theirs->fewest_sent);
  parts.bytes -= polls_memory(set);
  if (!parts.slots) fail("no message arrived on one of the queue pairs");
  if (set->connection == CONNECTION_UC) usleep(20000); /* nothing tells when its last write has landed */
  for (size_t i = 0; i < set->qps; i++) {
    const buffer target = view_of(self, i, !reads);
    const char *const fault = buffer_check(&target, parts, seed_of(round, !set->server, i));
    if (fault) fail("the data arrived wrong on queue pair %zu: %s", i, fault);
  }
}

void areas_touch(session *self, bool starting) {
  const buffer *const block = &self->block;
  const bool goes_on = self->set.touch == TOUCH_INFINITE;
  if (self->set.touch == UNSET) return;
  if (goes_on && !self->stop_touching)
    must(cupr_alloc_dedicated(self->gpu, sizeof(unsigned), &(cupr_memory_options){.kind = CUPR_MEMORY_PINNED},
                              (void **)(uintptr_t)&self->stop_touching));
  if (goes_on) *self->stop_touching = !starting;
  if (starting)
    must(CUPR_LAUNCH(block->stream, kernel_on(self->gpu, "touch_pages"), CUPR_GRID(1, 32), block->memory, block->bytes,
                     self->stop_touching));
  if (!starting || !goes_on) must(cupr_stream_sync(block->stream));
}
