#include "queue.h"

#include "memory.h"

#include <signal.h>
#include <string.h>
#include <time.h>

/* After this long an action counts as stuck, and a silent program as one that polls memory. */
constexpr uint64_t PATIENCE_NS = 30000000;
constexpr uint64_t TICK_NS = PATIENCE_NS / 3;
constexpr uint64_t SECOND_NS = 1000000000;
constexpr uint64_t IDLING = 1; /* as running_since: long ago */

enum { BACKLOG = 4096, MOST_STEPS_IN_A_POLL = 3 };

typedef struct waiter {
  struct waiter *next;
  point place;
} waiter;

static queue *queues;
static waiter *waiters;
static uint64_t pending, steps_granted, last_push;
static unsigned idle_runners;
static bool exclusive_running, exiting, runners_asleep;
static pthread_cond_t for_runners = PTHREAD_COND_INITIALIZER, for_callers = PTHREAD_COND_INITIALIZER;
static thread_local queue *running_here;

uint64_t sim_nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

static void wait_a_tick(pthread_cond_t *signal) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  const uint64_t nanoseconds = (uint64_t)until.tv_nsec + TICK_NS;
  until.tv_sec += (time_t)(nanoseconds / SECOND_NS);
  until.tv_nsec = (long)(nanoseconds % SECOND_NS);
  pthread_cond_timedwait(signal, &sim.lock, &until);
}

queue *queue_first(void) { return queues; }

queue *queue_open(CUcontext context, bool blocking) {
  queue *line = queues;
  while (line && (line->open || line->first || line->context != context)) line = line->next;
  if (!line) {
    if (!(line = calloc(1, sizeof *line))) return nullptr;
    line->next = queues;
    queues = line;
  }
  line->context = context;
  line->open = true;
  line->blocking = blocking;
  line->held = false;
  return line;
}

static bool runnable(const queue *line) {
  return line->first && !line->running_since && (!line->held || line->context->fault) && reached(line->first->after) &&
         !(line->first->exclusive && exclusive_running);
}

static unsigned count_runnable(void) {
  unsigned count = 0;
  for (const queue *line = queues; line; line = line->next) count += runnable(line);
  return count;
}

static bool busy(void) {
  const uint64_t time = sim_nanoseconds();
  for (const queue *line = queues; line; line = line->next)
    if (line->running_since && time - line->running_since < PATIENCE_NS) return true;
  return false;
}

static bool wanted(void) {
  for (const waiter *each = waiters; each; each = each->next)
    if (!reached(each->place)) return true;
  return steps_granted || sim_nanoseconds() - last_push > PATIENCE_NS;
}

static queue *pick(void) {
  const unsigned count = exiting || busy() || !wanted() ? 0 : count_runnable();
  if (!count) return nullptr;
  queue *line = queues;
  for (uint64_t skip = sim_random() % count; !runnable(line) || skip--;) line = line->next;
  return line;
}

static void run_first(queue *line) {
  action *const work = line->first;
  const action_type *const type = work->type;
  CUresult fault = line->context->fault;
  if (!fault && type->check) fault = type->check(work);
  if (type->run && (!fault || work->survives_fault)) {
    work->seed = sim_random();
    line->running_since = sim_nanoseconds();
    exclusive_running |= work->exclusive;
    running_here = line;
    pthread_mutex_unlock(&sim.lock);
    const CUresult result = type->run(work);
    pthread_mutex_lock(&sim.lock);
    if (!fault) fault = result;
    if (work->exclusive) exclusive_running = false;
    line->running_since = 0;
  }
  if (!line->context->fault) line->context->fault = fault;
  line->inserted = work;
  if (type->finish) type->finish(work, fault);
  line->first = work->next;
  line->done += !work->uncounted;
  pending--;
  free(work);
}

static void start_runner(void);

/* One runner always stands by, to take over if an action gets stuck. */
static void *run_forever(void *) {
  forbid_calls_on_this_thread();
  pthread_mutex_lock(&sim.lock);
  for (;;) {
    queue *line = pick();
    if (line) {
      if (!--idle_runners) start_runner();
      memory_unprotect();
      do {
        steps_granted -= steps_granted > 0;
        run_first(line);
        for (const waiter *each = waiters; each; each = each->next)
          if (reached(each->place)) pthread_cond_broadcast(&for_callers);
      } while ((line = pick()));
      memory_protect();
      idle_runners++;
      pthread_cond_broadcast(&for_callers);
    }
    runners_asleep |= !pending;
    if (pending)
      wait_a_tick(&for_runners);
    else
      pthread_cond_wait(&for_runners, &sim.lock);
  }
  return nullptr;
}

/* Queued work must not run into what exit tears down. */
static void stop_at_exit(void) {
  if (pthread_mutex_trylock(&sim.lock) != 0) return; /* in a forked child it may be held for good */
  exiting = true;
  pthread_mutex_unlock(&sim.lock);
}

static void start_runner(void) {
  static bool hooked;
  if (!hooked) hooked = atexit(stop_at_exit) == 0;
  sigset_t blocked, before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  sigdelset(&blocked, SIGILL);
  sigdelset(&blocked, SIGTRAP);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread;
  if (pthread_create(&thread, nullptr, run_forever, nullptr) == 0) {
    pthread_detach(thread);
    idle_runners++;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

static void rouse(void) {
  if (!idle_runners) start_runner();
  pthread_cond_broadcast(&for_runners);
  runners_asleep = false;
}

void queue_hold(queue *line, bool held) {
  if (line) line->held = held;
  if (pending) rouse();
}

static void grant_steps(uint64_t steps) {
  steps_granted += steps;
  exiting = false;
  rouse();
  while ((steps_granted && count_runnable()) || busy()) wait_a_tick(&for_callers);
  steps_granted = 0;
}

action *action_copy(const action *work) {
  action *const copy = malloc(work->bytes);
  return copy ? memcpy(copy, work, work->bytes) : nullptr;
}

action *action_waiting_for(point after) {
  static const action_type nothing = {};
  return action_copy(&(action){.type = &nothing, .bytes = sizeof(action), .after = after});
}

CUresult queue_push(queue *line, action *work) {
  REQUIRE(work, CUDA_ERROR_OUT_OF_MEMORY);
  work->next = nullptr;
  *(line->first ? &line->last->next : &line->first) = work;
  line->last = work;
  line->queued++;
  pending++;
  last_push = sim_nanoseconds();
  if (runners_asleep || !idle_runners) rouse();
  return CUDA_SUCCESS;
}

CUresult queue_push_next(queue *line, action *work) {
  REQUIRE(work, CUDA_ERROR_OUT_OF_MEMORY);
  work->uncounted = true;
  work->next = line->inserted->next;
  if (line->last == line->inserted) line->last = work;
  line->inserted->next = work;
  line->inserted = work;
  pending++;
  return CUDA_SUCCESS;
}

void queue_limit_backlog(void) {
  if (pending > BACKLOG && count_runnable()) grant_steps(BACKLOG / 2);
}

void point_await(point place) {
  if (reached(place)) return;
  waiter self = {waiters, place};
  waiters = &self;
  exiting = false; /* an exit handler that waits still gets its work done */
  rouse();
  while (!reached(place)) pthread_cond_wait(&for_callers, &sim.lock);
  waiter **link = &waiters;
  while (*link != &self) link = &(*link)->next;
  *link = self.next;
}

CUresult point_settle(point place, bool wait) {
  if (wait) point_await(place);
  if (!reached(place)) grant_steps(sim_random() % MOST_STEPS_IN_A_POLL);
  REQUIRE(reached(place), CUDA_ERROR_NOT_READY);
  return place.queue ? place.queue->context->fault : CUDA_SUCCESS;
}

CUresult context_await(CUcontext context) {
  for (queue *line = queues; line; line = line->next)
    if (line->context == context) point_await((point){line, line->queued});
  return context->fault;
}

void action_is_idling(void) {
  pthread_mutex_lock(&sim.lock);
  if (running_here->running_since != IDLING) {
    running_here->running_since = IDLING;
    rouse();
    pthread_cond_broadcast(&for_callers);
  }
  pthread_mutex_unlock(&sim.lock);
}
