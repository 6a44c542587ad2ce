/* A block's threads as fibers on one host thread. A thread keeps a fiber only while it waits, so a kernel without
 * barriers runs as a plain loop. The seed picks the order, which shows up a missing __syncthreads. The blocks of a
 * cluster, or of a cooperative grid, are a *gang*: they take turns too, and each has its shared memory put aside
 * between its turns. */
#include "kernel.h"
#include "queue.h"
#include "sanitizers.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

constexpr size_t STACK_BYTES = 256 * KIB;
constexpr size_t GUARD_BYTES = 64 * KIB;
constexpr size_t ASIDE_BYTES = 16 * MIB;

enum { LONGEST_SLEEP_NS = 1000000 };

typedef struct fiber {
  ucontext_t context;
  struct fiber *next_spare;
  const void *stack;
  size_t stack_bytes;
} fiber;

typedef enum thread_state { READY, AT_BARRIER, AT_EXCHANGE, AT_CLUSTER, AT_GRID, ENDED } thread_state;

typedef struct thread {
  thread_state state;
  fiber *fiber;
  unsigned mask;
  unsigned long long value, *values;
} thread;

typedef struct block_run {
  sim_position position;
  unsigned count, started, living, at_barrier, votes, last_votes, last_living, current;
  unsigned at_meeting[2]; /* of the cluster, and of the grid */
  char *aside;            /* its dynamic shared memory, and then its variables */
  thread threads[MAX_THREADS];
} block_run;

typedef struct machine {
  const grid_run *launch;
  sim_dim cluster;
  block_run *gang, *block;
  size_t gang_size, gang_capacity;
  unsigned sleep_ns;
  CUresult fault;
  fiber scheduler, *running, *spare;
} machine;

static thread_local machine *here;

static void switch_to(fiber *next) {
  fiber *const own = here->running;
  void *saved = nullptr;
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(&saved, next->stack, next->stack_bytes);
  here->running = next;
  swapcontext(&own->context, &next->context);
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
}

static void wait_as(thread_state state) {
  here->block->threads[here->block->current].state = state;
  switch_to(&here->scheduler);
}

/* The nth of `count` things in the seed's order: from a random one, upwards or downwards. */
static uint64_t in_order(uint64_t nth, uint64_t count) {
  const uint64_t seed = here->launch->seed;
  return ((seed >> 1) % count + (seed & 1 ? count - 1 - nth : nth)) % count;
}

static sim_dim unflatten(uint64_t index, sim_dim size) {
  if (index < size.x) return (sim_dim){(unsigned)index, 0, 0};
  return (sim_dim){(unsigned)(index % size.x), (unsigned)(index / size.x % size.y),
                   (unsigned)(index / size.x / size.y)};
}

static void run_threads(void) {
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(nullptr, &here->scheduler.stack, &here->scheduler.stack_bytes);
  for (fiber *const own = here->running;;) {
    for (block_run *const block = here->block; block->started < block->count; block->living--) {
      const unsigned index = block->current = (unsigned)in_order(block->started++, block->count);
      block->threads[index].fiber = own;
      block->position.thread = unflatten(index, here->launch->block);
      here->launch->kernel->run_thread(&block->position, here->launch->arguments);
      block->threads[index].state = ENDED;
    }
    own->next_spare = here->spare;
    here->spare = own;
    switch_to(&here->scheduler);
  }
}

static fiber *take_fiber(void) {
  fiber *const spare = here->spare;
  if (spare) return here->spare = spare->next_spare, spare;
  char *const mapped = mmap(nullptr, GUARD_BYTES + STACK_BYTES + sizeof(fiber), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  mprotect(mapped, GUARD_BYTES, PROT_NONE);
  fiber *volatile const made = (void *)(mapped + GUARD_BYTES + STACK_BYTES);
  getcontext(&made->context);
  made->stack = made->context.uc_stack.ss_sp = mapped + GUARD_BYTES;
  made->stack_bytes = made->context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&made->context, run_threads, 0);
  made->context.uc_stack.ss_size = 0; /* or AddressSanitizer would clear the stack's red zones at each switch */
  return made;
}

static void release_barrier(block_run *block) {
  if (!block->at_barrier || block->at_barrier < block->living) return;
  for (unsigned i = 0; i < block->count; i++)
    if (block->threads[i].state == AT_BARRIER) block->threads[i].state = READY;
  block->last_votes = block->votes;
  block->last_living = block->living;
  block->at_barrier = block->votes = 0;
}

static void release_exchange(block_run *block, unsigned index) {
  thread *const warp = &block->threads[index - index % SIM_WARP];
  const unsigned lanes = (unsigned)min_size(SIM_WARP, block->count - (index - index % SIM_WARP));
  const unsigned mask = block->threads[index].mask;
  unsigned met = 0;
  unsigned long long values[SIM_WARP];
  memset(values, GARBAGE, sizeof values);
  for (unsigned lane = 0; lane < lanes; lane++) {
    if (!(mask >> lane & 1) || warp[lane].state == ENDED) continue;
    if (warp[lane].state != AT_EXCHANGE || warp[lane].mask != mask) return;
    met |= 1U << lane;
    values[lane] = warp[lane].value;
  }
  for (unsigned lane = 0; lane < lanes; lane++)
    if (met >> lane & 1) {
      memcpy(warp[lane].values, values, sizeof values);
      warp[lane].mask = met;
      warp[lane].state = READY;
    }
}

/* Gives each thread that can go on one turn. Returns whether there was any. */
static bool run_round(block_run *block) {
  bool ran = false;
  release_barrier(block);
  for (unsigned nth = 0; nth < block->count && !here->fault; nth++) {
    const unsigned index = (unsigned)in_order(nth, block->count);
    if (block->threads[index].state == AT_EXCHANGE) release_exchange(block, index);
    if (block->threads[index].state != READY) continue;
    block->current = index;
    switch_to(block->threads[index].fiber);
    ran = true;
  }
  return ran;
}

static void start_threads(block_run *block) {
  while (block->started < block->count && !here->fault) {
    fiber *const fresh = take_fiber();
    if (fresh)
      switch_to(fresh);
    else
      here->fault = CUDA_ERROR_HARDWARE_STACK_ERROR;
  }
}

static size_t cluster_blocks(void) { return (size_t)here->cluster.x * here->cluster.y * here->cluster.z; }

static void swap_part(void *live, char *aside, size_t bytes, bool in) {
  memcpy(in ? live : aside, in ? aside : live, bytes);
}

static void swap_shared(const block_run *block, bool in) {
  const grid_run *const launch = here->launch;
  if (!block->aside) return;
  swap_part(launch->link->dynamic_shared, block->aside, launch->shared_bytes, in);
  for (const sim_place *each = launch->link->shared; each; each = each->next)
    if (SIM_SHARED_BYTES + each->number + each->bytes <= ASIDE_BYTES)
      swap_part((void *)(uintptr_t)each->address, block->aside + SIM_SHARED_BYTES + each->number, each->bytes, in);
}

/* A cluster's blocks are side by side in the gang. */
static void release_meetings(bool of_grid) {
  const size_t size = of_grid ? here->gang_size : cluster_blocks();
  for (block_run *first = here->gang; first < here->gang + here->gang_size; first += size) {
    unsigned waiting = 0, living = 0;
    for (const block_run *each = first; each < first + size; each++)
      waiting += each->at_meeting[of_grid], living += each->living;
    for (block_run *each = first; waiting && waiting == living && each < first + size; each++) {
      each->at_meeting[of_grid] = 0;
      for (unsigned i = 0; i < each->count; i++)
        if (each->threads[i].state != ENDED) each->threads[i].state = READY;
    }
  }
}

/* Gives each block a turn. Returns whether any thread is left. Threads that all wait for each other would hang a GPU.
 */
static bool run_turns(void) {
  bool ran = false, living = false;
  release_meetings(false);
  release_meetings(true);
  for (size_t nth = 0; nth < here->gang_size && !here->fault; nth++) {
    block_run *const block = here->block = &here->gang[in_order(nth, here->gang_size)];
    const bool fresh = !block->started;
    if (!block->living) continue;
    if (fresh && here->launch->kernel->uses_shared)
      memset(here->launch->link->dynamic_shared, GARBAGE, here->launch->shared_bytes);
    if (!fresh) swap_shared(block, true);
    if (fresh) start_threads(block);
    ran |= fresh || run_round(block);
    living |= block->living != 0;
    swap_shared(block, false);
  }
  if (here->sleep_ns) {
    action_is_idling();
    nanosleep(&(struct timespec){.tv_nsec = (long)min_size(here->sleep_ns, LONGEST_SLEEP_NS)}, nullptr);
    here->sleep_ns = 0;
  }
  if (living && !ran && !here->fault) here->fault = CUDA_ERROR_LAUNCH_TIMEOUT;
  return living && !here->fault;
}

/* Blocks are counted cluster by cluster. */
static void run_gang(uint64_t first_block) {
  const grid_run *const launch = here->launch;
  const sim_dim size = here->cluster,
                clusters = {launch->grid.x / size.x, launch->grid.y / size.y, launch->grid.z / size.z};
  for (size_t i = 0; i < here->gang_size; i++) {
    block_run *const block = &here->gang[i];
    const sim_dim outer = unflatten((first_block + i) / cluster_blocks(), clusters),
                  inner = unflatten(i % cluster_blocks(), size);
    block->position =
        (sim_position){.block = {outer.x * size.x + inner.x, outer.y * size.y + inner.y, outer.z * size.z + inner.z},
                       launch->block,
                       launch->grid};
    block->living = block->count = launch->block.x * launch->block.y * launch->block.z;
    block->started = block->at_barrier = block->votes = block->at_meeting[0] = block->at_meeting[1] = 0;
  }
  while (run_turns()) continue;
}

static unsigned barrier(int vote, unsigned *living) {
  here->block->at_barrier++;
  here->block->votes += vote != 0;
  wait_as(AT_BARRIER);
  *living = here->block->last_living;
  return here->block->last_votes;
}

static unsigned exchange(unsigned mask, unsigned long long value, unsigned long long values[SIM_WARP]) {
  thread *const own = &here->block->threads[here->block->current];
  own->mask = mask;
  own->value = value;
  own->values = values;
  wait_as(AT_EXCHANGE);
  return own->mask;
}

static void sleep_for(unsigned nanoseconds) {
  if (nanoseconds > here->sleep_ns) here->sleep_ns = nanoseconds;
  wait_as(READY);
}

/* The context is dead after a fault, so the fibers that were under way are simply left. */
static void trap(int assertion) {
  here->fault = assertion ? CUDA_ERROR_ASSERT : CUDA_ERROR_LAUNCH_FAILED;
  wait_as(ENDED);
}

/* As on a GPU, a grid that was not launched as cooperative traps here. */
static void meet(int whole_grid) {
  if (whole_grid && !here->launch->cooperative) trap(0);
  here->block->at_meeting[whole_grid]++;
  wait_as(whole_grid ? AT_GRID : AT_CLUSTER);
}

static sim_dim cluster_size(void) { return here->cluster; }

static void *shared_of(const volatile void *address, unsigned rank) {
  const size_t index = (size_t)(here->block - here->gang),
               dynamic = (uintptr_t)address - (uintptr_t)here->launch->link->dynamic_shared;
  if (rank >= cluster_blocks()) trap(0);
  const block_run *const other = &here->gang[index - index % cluster_blocks() + rank];
  if (other == here->block) return (void *)(uintptr_t)address;
  if (dynamic <= here->launch->shared_bytes) return other->aside + dynamic;
  const sim_place *each = here->launch->link->shared;
  while (each && (uintptr_t)address - (uintptr_t)each->address >= each->bytes) each = each->next;
  return each ? other->aside + SIM_SHARED_BYTES + each->number + ((uintptr_t)address - (uintptr_t)each->address)
              : nullptr;
}

static unsigned long long nanoseconds(void) { return sim_nanoseconds(); }

const sim_services kernel_services = {barrier, exchange, meet, cluster_size, shared_of, sleep_for, trap, nanoseconds};

/* A wild access, and the traps that the compilers put on a misaligned one. */
static const int FAULT_SIGNALS[] = {SIGSEGV, SIGILL, SIGTRAP};
static struct sigaction program_handlers[COUNT_OF(FAULT_SIGNALS)];

static void handle_faults_with(const struct sigaction *handler) {
  for (size_t i = 0; i < COUNT_OF(FAULT_SIGNALS); i++)
    sigaction(FAULT_SIGNALS[i], handler ? handler : &program_handlers[i], handler ? &program_handlers[i] : nullptr);
}

/* A kernel's fault is the GPU's, and not the process's. Any other happens again, in the program's handler. */
static void on_fault(int signal) {
  if (here && here->running != &here->scheduler) {
    here->fault = signal == SIGSEGV ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_MISALIGNED_ADDRESS;
    wait_as(ENDED);
  }
  handle_faults_with(nullptr);
}

/* A sanitizer's own report says more than the error code would. */
static void catch_faults(bool begin) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the count and the handlers */
  static unsigned kernels_running;
  if (__asan_poison_memory_region || __tsan_init) return;
  pthread_mutex_lock(&lock);
  if (begin && !kernels_running++) handle_faults_with(&(struct sigaction){.sa_handler = on_fault});
  if (!begin && !--kernels_running) handle_faults_with(nullptr);
  pthread_mutex_unlock(&lock);
}

static bool prepare(const grid_run *launch, uint64_t blocks) {
  if (!here && !(here = calloc(1, sizeof *here))) return false;
  here->launch = launch;
  here->running = &here->scheduler;
  here->fault = CUDA_SUCCESS;
  here->cluster = launch->cluster.x ? launch->cluster : (sim_dim){1, 1, 1};
  here->gang_size = launch->cooperative ? blocks : cluster_blocks();
  if (here->gang_size <= here->gang_capacity) return true;
  free(here->gang);
  here->gang = calloc(here->gang_size, sizeof *here->gang);
  return (here->gang_capacity = here->gang ? here->gang_size : 0);
}

CUresult run_grid(const grid_run *launch) {
  const uint64_t blocks = (uint64_t)launch->grid.x * launch->grid.y * launch->grid.z;
  if (!prepare(launch, blocks)) return CUDA_ERROR_HARDWARE_STACK_ERROR;
  const size_t aside_bytes = launch->kernel->uses_shared && here->gang_size > 1 ? here->gang_size * ASIDE_BYTES : 0;
  char *const aside = aside_bytes ? mmap(nullptr, aside_bytes, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                                  : nullptr;
  if (aside == MAP_FAILED) return CUDA_ERROR_HARDWARE_STACK_ERROR;
  for (size_t i = 0; i < here->gang_size; i++) here->gang[i].aside = aside ? aside + i * ASIDE_BYTES : nullptr;
  unsigned char *const unused = launch->link->dynamic_shared + launch->shared_bytes;
  const bool poison = __asan_poison_memory_region && launch->kernel->uses_shared;
  if (poison) __asan_poison_memory_region(unused, SIM_SHARED_BYTES - launch->shared_bytes);

  catch_faults(true);
  const uint64_t gangs = blocks / here->gang_size; // NOLINT(clang-analyzer-core.DivideZero): at least 1
  for (uint64_t nth = 0; nth < gangs && !here->fault; nth++) run_gang(in_order(nth, gangs) * here->gang_size);
  catch_faults(false);
  if (poison) __asan_unpoison_memory_region(unused, SIM_SHARED_BYTES - launch->shared_bytes);
  if (aside) munmap(aside, aside_bytes);
  fflush(stdout);
  return here->fault;
}
