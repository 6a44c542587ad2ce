/* Our ABI declarations as numbers. facts.c is compiled twice: against our headers, and against NVIDIA's. */
#ifndef TESTS_ABI_FACTS_H
#define TESTS_ABI_FACTS_H

typedef struct fact {
  const char *text; /* NULL ends the list */
  long long value;
} fact;

const fact *our_facts(void);
const fact *nvidias_facts(void);

#endif
