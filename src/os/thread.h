/* Threads, locks and time. */
#ifndef OS_THREAD_H
#define OS_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { OS_CACHE_LINE = 64 };

typedef pthread_mutex_t os_mutex;
#define OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
static inline void os_mutex_init(os_mutex *mutex) { pthread_mutex_init(mutex, nullptr); }
static inline void os_mutex_lock(os_mutex *mutex) { pthread_mutex_lock(mutex); }
static inline void os_mutex_unlock(os_mutex *mutex) { pthread_mutex_unlock(mutex); }

/* One step of waiting for another thread: a pause at first, then yields, then short sleeps. Start *steps at 0. */
void os_backoff(unsigned *steps);
void os_pause(void);

/* For sections that are short, or seldom contended. It takes one atomic instruction where a mutex takes two and two
 * calls, which would be a third of a warm allocation's time. */
typedef struct os_spinlock {
  atomic_bool held;
} os_spinlock;

static inline void os_spin_lock(os_spinlock *lock) {
  unsigned steps = 0;
  while (atomic_exchange_explicit(&lock->held, true, memory_order_acquire))
    while (atomic_load_explicit(&lock->held, memory_order_relaxed)) os_backoff(&steps);
}
static inline void os_spin_unlock(os_spinlock *lock) {
  atomic_store_explicit(&lock->held, false, memory_order_release);
}

/* Sleeps while *word is `seen`. May return early. */
void os_sleep_on(atomic_uint *word, unsigned seen);
void os_wake(atomic_uint *word, int threads);

/* A detached thread that takes no signals and may run wherever the process may. */
bool os_thread_start(void *(*function)(void *), const char *name);

/* Never 0, and never the same for two threads, dead or alive. */
uint64_t os_thread_id(void);

/* This thread's one growable buffer, freed when the thread ends. Its contents are lost. NULL without memory. */
char *os_thread_buffer(size_t bytes);

uint64_t os_nanoseconds(void);

#endif
