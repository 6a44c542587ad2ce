/* A block's life: handed out, freed, and settled back into its pool or retired. */
#include "memory/cache.h"

#include "base/settings.h"
#include "memory/index.h"
#include "memory/place.h"
#include "memory/pool.h"

constexpr size_t LARGEST_SMALL_BLOCK = 256 * KIB;
constexpr size_t MAX_ALIGNMENT = GIB;

/* A CPU that runs ahead of the GPU would fill the card with freed blocks, and a mix of sizes with gaps. The cache may
 * outgrow the program's peak by a fifth, by enough to keep a pipeline of such blocks going, or by too little to matter.
 * Its busy blocks may never be more than an eighth of the GPU. */
enum { SLACK_SHARE_OF_PEAK = 5, PIPELINE_DEPTH = 4, BACKLOG_SHARE_OF_GPU = 8 };
constexpr size_t HARMLESS_SLACK = 256 * MIB;

static cupr_status check_options(const cupr_memory_options *options) {
  if ((unsigned)options->kind >= MEMORY_KINDS) return REFUSE("%d is not a cupr_memory_kind", (int)options->kind);
  if ((unsigned)options->hint > CUPR_HINT_READ_MOSTLY)
    return REFUSE("%d is not a cupr_memory_hint", (int)options->hint);
  if (options->hint && options->kind != CUPR_MEMORY_MANAGED && options->kind != CUPR_MEMORY_PAGEABLE)
    return REFUSE("%s memory takes no hint: only managed and pageable memory can move", kind_name(options->kind));
  if (options->write_combined && options->kind != CUPR_MEMORY_PINNED)
    return REFUSE("only pinned memory can be write-combined");
  if (options->shareable && options->kind != CUPR_MEMORY_DEVICE) return REFUSE("only device memory can be shareable");
  if ((options->alignment & (options->alignment - 1)) || options->alignment > MAX_ALIGNMENT)
    return REFUSE("an alignment of %zu is not a power of two up to 1 GiB", options->alignment);
  return CUPR_OK;
}

cupr_status cache_plan(cupr_device *device, size_t bytes, const cupr_memory_options *options, cache_request *request) {
  if (options) {
    NEED_RESERVED_ZERO(options);
    CUPR_TRY(check_options(options));
  }
  const cupr_memory_kind kind = options ? options->kind : CUPR_MEMORY_DEVICE;
  if (bytes > PTRDIFF_MAX) return REFUSE("cannot allocate %zu bytes: the size has overflowed, or is negative", bytes);
  account *const owner = account_of(device, kind, true);
  if (!owner) return CHECK(RESULT_NO_HOST_MEMORY, "cannot allocate %zu bytes", bytes);
  const size_t alignment = max_size(options ? options->alignment : 0, MIN_ALIGNMENT),
               padded = bytes + alignment - MIN_ALIGNMENT;
  pool *const in = padded <= LARGEST_SMALL_BLOCK ? &owner->small : &owner->large;
  const size_t granule = (size_t)1 << in->granule_shift;
  *request = (cache_request){device,
                             owner,
                             bytes,
                             alignment,
                             (padded + granule - 1) & -granule,
                             in,
                             options ? options->hint : CUPR_HINT_NONE,
                             options && options->write_combined,
                             .shareable = options && options->shareable};
  if (request->hint || request->write_combined || request->shareable || settings.no_memory_cache)
    request->pool = nullptr;
  if (bytes > (kind == CUPR_MEMORY_DEVICE ? device->info.total_bytes : HEAP_MAX_BYTES))
    return cache_fail(request, CUDA_ERROR_OUT_OF_MEMORY);
  return CUPR_OK;
}

bool cache_switch_pool(cache_request *request) {
  pool *const large = &request->account->large;
  if (request->pool == large) return false;
  request->pool = large;
  request->bytes = round_up(request->bytes, (size_t)1 << large->granule_shift);
  return true;
}

SLOW_PATH cupr_status cache_fail(const cache_request *request, CUresult result) {
  const account *const owner = request->account;
  ledger_lock();
  const cupr_memory_stats stats = owner->stats;
  ledger_unlock();
  return CHECK(result,
               "cannot allocate %zu bytes of %s memory for GPU %d, which has %zu MiB; %zu MiB of that kind is in use "
               "through cuprum, in %zu blocks",
               request->requested, kind_name(owner->kind), owner->device->ordinal,
               owner->device->info.total_bytes / MIB, stats.used_bytes / MIB, stats.blocks);
}

static void let_go_of_block(resource *self);

void *cache_hand_out(const cache_request *request, block *given, timeline *line) {
  const use inherited = {line, line ? given->last_use : 0};
  given->resource.live = true;
  given->resource.let_go = let_go_of_block;
  given->resource.inherited = inherited;
  given->resource.uses.few[0] = inherited;
  given->resource.uses.count = !use_finished(inherited);
  given->address = (given->start + request->alignment - 1) & -request->alignment;
  given->requested = request->requested;
  given->home = line;
  index_add_block(given);
  cupr_memory_stats *const stats = &request->account->stats;
  stats->used_bytes += given->requested;
  stats->peak_bytes = max_size(stats->peak_bytes, stats->used_bytes);
  stats->blocks++;
  request->account->live_bytes += given->bytes;
  return (void *)given->address;
}

static void *take(const cache_request *request, timeline *line, bool thorough) {
  block *const found = pool_take(request->pool, line, request->bytes, thorough);
  return found ? cache_hand_out(request, found, line) : nullptr;
}

void *cache_take(const cache_request *request, timeline *line) {
  ledger_lock();
  void *const memory = take(request, line, false);
  ledger_unlock();
  return memory;
}

void *cache_take_after_polling(const cache_request *request, timeline *line, bool thorough) {
  for (timeline *each = timeline_first(); each; each = each->next) {
    ledger_lock();
    const heap *const busy = pool_heap_of(request->pool, each);
    const bool matters = request->pool->waiting.count || (busy && busy->count && each != line);
    ledger_unlock();
    if (matters) timeline_poll(each, each == line);
  }
  ledger_lock();
  pool_sweep(request->pool, line, request->bytes, thorough);
  void *const memory = take(request, line, true);
  ledger_unlock();
  return memory;
}

CUresult cache_grow(const cache_request *request, timeline *line, bool thrifty, void **memory) {
  block *grown;
  const CUresult result = pool_grow(request->pool, line, request->bytes, thrifty, &grown);
  if (result) return result;
  ledger_lock();
  *memory = cache_hand_out(request, grown, line);
  ledger_unlock();
  return CUDA_SUCCESS;
}

bool cache_outgrown(const cache_request *request, const timeline *line) {
  ledger_lock();
  const size_t busy = pool_busy_bytes(request->pool, line);
  const cupr_memory_stats stats = request->account->stats;
  ledger_unlock();
  const size_t peak = max_size(stats.peak_bytes, stats.used_bytes + request->bytes);
  const size_t slack = max_size(peak / SLACK_SHARE_OF_PEAK, max_size(PIPELINE_DEPTH * request->bytes, HARMLESS_SLACK));
  return (stats.held_bytes + request->bytes > peak + slack ||
          busy > request->device->info.total_bytes / BACKLOG_SHARE_OF_GPU) &&
         !timelines_wait_for_values();
}

void cache_blockers(const cache_request *request, const timeline *line, bool all, use_set *blockers) {
  ledger_lock();
  pool_blockers(request->pool, line, all ? 0 : request->bytes, blockers);
  ledger_unlock();
}

/* Ledger held, and released on failure. Takes the block from the user, and completes its uses: the freeing stream's,
 * if there is one, and whatever other code has queued on the stream that it was allocated on. */
static cupr_status take_back(const void *memory, timeline *line, block **taken) {
  const segment *in;
  block *const given = index_block((uintptr_t)memory, &in);
  if (!given || given->address != (uintptr_t)memory || given->segment->memory.source == BACKING_VARIABLE) {
    ledger_unlock();
    place_explain_bad_free(memory);
    return CUPR_ERR_ARGUMENT;
  }
  use_set *const uses = &given->resource.uses;
  timeline *const home = given->home == line ? nullptr : given->home;
  const use at_home = !home ? (use){} : home->exposed ? timeline_now(home) : (use){home, home->closed_exposed};
  if ((line && !uses_add(uses, timeline_now(line))) || (!use_finished(at_home) && !uses_add(uses, at_home))) {
    ledger_unlock();
    return CHECK(RESULT_NO_HOST_MEMORY, "cannot free %p", memory);
  }
  uses_close(uses);
  given->resource.live = false;
  index_remove_block(given);
  account *const owner = given->segment->account;
  owner->stats.used_bytes -= given->requested;
  owner->stats.blocks--;
  owner->live_bytes -= given->bytes;
  *taken = given;
  return CUPR_OK;
}

/* Ledger held. */
static void settle(block *freed, timeline *line) {
  if (freed->resource.holds) return;
  /* A stream keeps even its finished device blocks until someone misses: it will want the same sizes again, and
   * merging them now only to split them then is a third of the time. */
  if (!line || freed->resource.uses.count > 1 || freed->segment->kind != CUPR_MEMORY_DEVICE)
    uses_prune(&freed->resource.uses);
  if (freed->segment->pool)
    pool_settle(freed->segment->pool, freed, line);
  else
    retire(&freed->segment->retiree);
}

static void let_go_of_block(resource *self) { settle((block *)self, nullptr); }

void *cache_reuse(const cache_request *request, resource *held) {
  block *const freed = (block *)held;
  if (freed->segment->pool != request->pool || freed->bytes < request->bytes || freed->bytes / 2 > request->bytes)
    return nullptr;
  return cache_hand_out(request, freed, nullptr);
}

cupr_status cache_free(timeline *line, const void *memory, block **pooled) {
  block *freed = nullptr;
  ledger_lock();
  CUPR_TRY(take_back(memory, line, &freed));
  const backing *const from = &freed->segment->memory;
  if (from->source == BACKING_POOL && pooled && from->device == line->device && !freed->resource.holds)
    *pooled = freed;
  else
    settle(freed, line);
  ledger_unlock();
  return CUPR_OK;
}

cupr_status cupr_release(const void *memory) {
  if (!memory) return CUPR_OK;
  if (process_barred()) return process_barred_release();
  block *freed = nullptr;
  use_set uses = {};
  ledger_lock();
  CUPR_TRY(take_back(memory, nullptr, &freed));
  freed->resource.holds++; /* or a graph that is destroyed meanwhile would let go of it */
  uses_add_all(&uses, &freed->resource.uses);
  cupr_device *const device = freed->segment->memory.device;
  const bool dedicated = !freed->segment->pool;
  ledger_unlock();

  timelines_send(device);
  uses_await(&uses); /* the block keeps any that fail */
  uses_clear(&uses);
  /* Other libraries' work is waited for by the driver: when it frees a dedicated block, or in a drain. */
  CUresult result = dedicated ? CUDA_SUCCESS : ON_DEVICE(device, driver_drain());
  if (result && !device_barred(device)) result = timelines_sync(device);
  ledger_lock();
  freed->resource.holds--;
  settle(freed, nullptr);
  ledger_unlock();
  if (!result) result = retired_collect(device, false);
  return CHECK(result, "cannot release %p", memory);
}

static CUresult trim_pool(pool *in, bool wait) {
  use_set blockers = {};
  ledger_lock();
  pool_blockers(in, nullptr, 0, &blockers);
  ledger_unlock();
  if (wait)
    uses_await(&blockers); /* what can't be waited for stays cached */
  else
    uses_poll(&blockers);
  uses_clear(&blockers);
  ledger_lock();
  pool_sweep(in, nullptr, 0, true);
  ledger_unlock();
  return pool_shrink(in);
}

static CUresult trim_pools(cupr_device *device, bool wait) {
  CUresult result = CUDA_SUCCESS;
  for (unsigned kind = 0; kind < MEMORY_KINDS && !result; kind++) {
    account *const owner = account_of(device, (cupr_memory_kind)kind, false);
    if (owner && !(result = trim_pool(&owner->small, wait))) result = trim_pool(&owner->large, wait);
  }
  return result;
}

SLOW_PATH CUresult cache_trim(cupr_device *device) {
  CUresult result = device_barred(device);
  if (!result) result = retired_collect(device, true);
  if (!result) result = device_drop_anchor(device);
  return result ? result : trim_pools(device, true);
}

SLOW_PATH CUresult cache_trim_idle(cupr_device *device) { return trim_pools(device, false); }

cupr_status cupr_memory_trim(cupr_device *device) {
  NEED(device);
  return CHECK(cache_trim(device), "cannot trim the memory of GPU %d", device->ordinal);
}
