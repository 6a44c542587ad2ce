/* A block's threads as fibers on one host thread. A thread keeps a fiber only while it waits, so a kernel without
 * barriers runs as a plain loop. The seed picks the order, which shows up a missing __syncthreads. */
#include "kernel.h"
#include "queue.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

static const size_t STACK_BYTES = 256 * KIB, GUARD_BYTES = 64 * KIB;

enum { GARBAGE = 0xd7, LONGEST_SLEEP_NS = 1000000 };

/* The sanitizers', if the program has them. */
// NOLINTBEGIN
void __sanitizer_start_switch_fiber(void **save, const void *bottom, size_t bytes) __attribute__((weak));
void __sanitizer_finish_switch_fiber(void *save, const void **bottom, size_t *bytes) __attribute__((weak));
void __asan_poison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));
void __asan_unpoison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));
void __tsan_init(void) __attribute__((weak));
// NOLINTEND

typedef struct fiber {
  ucontext_t context;
  struct fiber *next_spare;
  const void *stack;
  size_t stack_bytes;
} fiber;

typedef enum thread_state { READY, AT_BARRIER, AT_EXCHANGE, ENDED } thread_state;

typedef struct thread {
  thread_state state;
  fiber *fiber;
  unsigned mask;
  unsigned long long value, *values;
} thread;

typedef struct machine {
  const grid_run *launch;
  sim_position position;
  unsigned count, started, living, at_barrier, votes, last_votes, last_living;
  unsigned current, sleep_ns;
  CUresult fault;
  fiber scheduler, *running, *spare;
  thread threads[MAX_THREADS];
} machine;

static _Thread_local machine *here;

static void switch_to(fiber *next) {
  fiber *const own = here->running;
  void *saved = NULL;
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(&saved, next->stack, next->stack_bytes);
  here->running = next;
  swapcontext(&own->context, &next->context);
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(saved, NULL, NULL);
}

static void wait_as(thread_state state) {
  here->threads[here->current].state = state;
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
  machine *const block = here;
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(NULL, &block->scheduler.stack, &block->scheduler.stack_bytes);
  for (fiber *const own = block->running;;) {
    while (block->started < block->count) {
      const unsigned index = block->current = (unsigned)in_order(block->started++, block->count);
      block->threads[index].fiber = own;
      block->position.thread = unflatten(index, block->launch->block);
      block->launch->kernel->run_thread(&block->position, block->launch->arguments);
      block->threads[index].state = ENDED;
      block->living--;
    }
    own->next_spare = block->spare;
    block->spare = own;
    switch_to(&block->scheduler);
  }
}

static fiber *take_fiber(void) {
  fiber *const spare = here->spare;
  if (spare) return here->spare = spare->next_spare, spare;
  char *const mapped = mmap(NULL, GUARD_BYTES + STACK_BYTES + sizeof(fiber), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  mprotect(mapped, GUARD_BYTES, PROT_NONE);
  fiber *volatile const made = (void *)(mapped + GUARD_BYTES + STACK_BYTES);
  getcontext(&made->context);
  made->stack = made->context.uc_stack.ss_sp = mapped + GUARD_BYTES;
  made->stack_bytes = made->context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&made->context, run_threads, 0);
  made->context.uc_stack.ss_size = 0; /* or AddressSanitizer would clear the stack's red zones at each switch */
  return made;
}

static void release_barrier(machine *block) {
  if (!block->at_barrier || block->at_barrier < block->living) return;
  for (unsigned i = 0; i < block->count; i++)
    if (block->threads[i].state == AT_BARRIER) block->threads[i].state = READY;
  block->last_votes = block->votes;
  block->last_living = block->living;
  block->at_barrier = block->votes = 0;
}

static void release_exchange(machine *block, unsigned index) {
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
static bool run_round(machine *block) {
  bool ran = false;
  release_barrier(block);
  for (unsigned nth = 0; nth < block->count && !block->fault; nth++) {
    const unsigned index = (unsigned)in_order(nth, block->count);
    if (block->threads[index].state == AT_EXCHANGE) release_exchange(block, index);
    if (block->threads[index].state != READY) continue;
    block->current = index;
    switch_to(block->threads[index].fiber);
    ran = true;
  }
  if (block->sleep_ns) {
    action_is_idling();
    nanosleep(&(struct timespec){.tv_nsec = (long)min_size(block->sleep_ns, LONGEST_SLEEP_NS)}, NULL);
    block->sleep_ns = 0;
  }
  return ran;
}

static void run_block(machine *block) {
  block->started = block->at_barrier = block->votes = 0;
  block->living = block->count;
  if (block->launch->kernel->uses_shared)
    memset(block->launch->link->dynamic_shared, GARBAGE, block->launch->shared_bytes);
  while (block->started < block->count && !block->fault) {
    fiber *const fresh = take_fiber();
    if (fresh)
      switch_to(fresh);
    else
      block->fault = CUDA_ERROR_HARDWARE_STACK_ERROR;
  }
  /* Threads that all wait for each other would hang a GPU. */
  while (block->living && !block->fault)
    if (!run_round(block)) block->fault = CUDA_ERROR_LAUNCH_TIMEOUT;
}

static unsigned barrier(int vote, unsigned *living) {
  here->at_barrier++;
  here->votes += vote != 0;
  wait_as(AT_BARRIER);
  *living = here->last_living;
  return here->last_votes;
}

static unsigned exchange(unsigned mask, unsigned long long value, unsigned long long values[SIM_WARP]) {
  thread *const own = &here->threads[here->current];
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

static unsigned long long nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (unsigned long long)now.tv_sec * 1000000000 + (unsigned long long)now.tv_nsec;
}

const sim_services kernel_services = {barrier, exchange, sleep_for, trap, nanoseconds};

/* A wild access, and the traps that the compilers put on a misaligned one. */
static const int FAULT_SIGNALS[] = {SIGSEGV, SIGILL, SIGTRAP};
static struct sigaction program_handlers[COUNT_OF(FAULT_SIGNALS)];

static void handle_faults_with(const struct sigaction *handler) {
  for (size_t i = 0; i < COUNT_OF(FAULT_SIGNALS); i++)
    sigaction(FAULT_SIGNALS[i], handler ? handler : &program_handlers[i], handler ? &program_handlers[i] : NULL);
}

/* A kernel's fault is the GPU's, and not the process's. Any other happens again, in the program's handler. */
static void on_fault(int signal) {
  if (here && here->running != &here->scheduler) {
    here->fault = signal == SIGSEGV ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_MISALIGNED_ADDRESS;
    wait_as(ENDED);
  }
  handle_faults_with(NULL);
}

/* A sanitizer's own report says more than the error code would. */
static void catch_faults(bool begin) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the count and the handlers */
  static unsigned kernels_running;
  if (__asan_poison_memory_region || __tsan_init) return;
  pthread_mutex_lock(&lock);
  if (begin && !kernels_running++) handle_faults_with(&(struct sigaction){.sa_handler = on_fault});
  if (!begin && !--kernels_running) handle_faults_with(NULL);
  pthread_mutex_unlock(&lock);
}

CUresult run_grid(const grid_run *launch) {
  if (!here && !(here = calloc(1, sizeof *here))) return CUDA_ERROR_HARDWARE_STACK_ERROR;
  machine *const block = here;
  block->launch = launch;
  block->running = &block->scheduler;
  block->fault = CUDA_SUCCESS;
  block->position = (sim_position){.block_size = launch->block, .grid_size = launch->grid};
  block->count = launch->block.x * launch->block.y * launch->block.z;
  unsigned char *const unused = launch->link->dynamic_shared + launch->shared_bytes;
  const bool poison = __asan_poison_memory_region && launch->kernel->uses_shared;
  if (poison) __asan_poison_memory_region(unused, SIM_SHARED_BYTES - launch->shared_bytes);
  catch_faults(true);
  const uint64_t blocks = (uint64_t)launch->grid.x * launch->grid.y * launch->grid.z;
  for (uint64_t nth = 0; nth < blocks && !block->fault; nth++) {
    block->position.block = unflatten(in_order(nth, blocks), launch->grid);
    run_block(block);
  }
  catch_faults(false);
  if (poison) __asan_unpoison_memory_region(unused, SIM_SHARED_BYTES - launch->shared_bytes);
  fflush(stdout);
  return block->fault;
}
