#include "os/thread.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PAUSE_STEPS = 2000, YIELD_STEPS = 2200, NAP_NS = 50000 };

void os_pause(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

/* The sleep lets a holder of lower real-time priority run, which a yield does not. */
__attribute__((noinline)) void os_backoff(unsigned *steps) {
  if (*steps >= YIELD_STEPS)
    nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, nullptr);
  else if (++*steps > PAUSE_STEPS)
    sched_yield();
  else
    os_pause();
}

void os_sleep_on(atomic_uint *word, unsigned seen) { syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, nullptr); }

void os_wake(atomic_uint *word, int threads) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads); }

bool os_thread_start(void *(*function)(void *), const char *name) {
  /* Faults stay unblocked: a blocked one would kill the process without running its handler. */
  sigset_t blocked, before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread;
  const bool started = pthread_create(&thread, nullptr, function, nullptr) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) return false;
  cpu_set_t cpus;
  if (sched_getaffinity(getpid(), sizeof cpus, &cpus) == 0) pthread_setaffinity_np(thread, sizeof cpus, &cpus);
  pthread_setname_np(thread, name);
  pthread_detach(thread);
  return true;
}

uint64_t os_thread_id(void) {
  static _Atomic uint64_t last;
  static thread_local uint64_t id;
  if (!id) id = ++last;
  return id;
}

static pthread_key_t buffer_key;
static bool have_buffer_key;
static void make_buffer_key(void) { have_buffer_key = pthread_key_create(&buffer_key, free) == 0; }

char *os_thread_buffer(size_t bytes) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_buffer_key);
  if (!have_buffer_key) return nullptr;
  void *const old = pthread_getspecific(buffer_key);
  char *const buffer = malloc(bytes);
  if (!buffer || pthread_setspecific(buffer_key, buffer) != 0) {
    free(buffer);
    return nullptr;
  }
  free(old);
  return buffer;
}

uint64_t os_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
