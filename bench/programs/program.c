/* Times a program's three ways in turns. */
#include "program.h"

#include "../harness.h"

enum { ROUNDS = 5 };

typedef struct attempt {
  const program *subject;
  int way;
  double start, set_up, seconds, cpu;
  unsigned long long digest;
} attempt;

static attempt *current;

void set_up_is_over(void) { current->set_up = wall_seconds() - current->start; }

void result_is_in(void) {
  current->seconds = wall_seconds() - current->start;
  current->cpu += cpu_seconds();
}

static void run_once(void *) {
  if (current->subject->prepare) current->subject->prepare();
  MUST(cudaFree(nullptr));
  current->cpu = -cpu_seconds();
  current->start = wall_seconds();
  current->subject->run(current->way);
  current->digest = current->subject->check();
}

static attempt run(const program *subject, int way) {
  *current = (attempt){.subject = subject, .way = way};
  in_new_process(run_once, nullptr);
  return *current;
}

void compare_ways(const program *subject) {
  static contender whole[WAYS], rest[WAYS];
  current = shared_memory(sizeof *current);
  const unsigned long long digest = run(subject, CUPRUM).digest; /* this fills the kernel cache */
  for (size_t round = 0; round < ROUNDS; round++)
    for (size_t turn = 0; turn < WAYS; turn++) {
      const size_t way = (round + turn) % WAYS;
      const attempt one = run(subject, (int)way);
      MUST(one.digest != digest);
      whole[way].times[round] = one.seconds;
      whole[way].cpu += one.cpu;
      rest[way].times[round] = one.seconds - one.set_up;
    }
  summarise(whole, WAYS, ROUNDS);
  summarise(rest, WAYS, ROUNDS);
  print_heading(subject->title, "the runtime");
  print_row("beside the plain version", &whole[PLAIN], &whole[CUPRUM], 1, MILLISECONDS, 2);
  print_row("  after setting up", &rest[PLAIN], &rest[CUPRUM], 1, MILLISECONDS, 0);
  print_row("beside the hand-tuned version", &whole[TUNED], &whole[CUPRUM], 1, MILLISECONDS, 0.95);
  print_row("  after setting up", &rest[TUNED], &rest[CUPRUM], 1, MILLISECONDS, 0);
}
