/* The kernels that a stream may still be running, for naming them after a fault.
 *
 * Names are copied, since a kernel or graph may be destroyed while its launch is still queued. */
#ifndef BASE_SUSPECTS_H
#define BASE_SUSPECTS_H

#include <stddef.h>
#include <stdint.h>

/* The name of a kernel, or those of a graph's kernels with commas between. The zero label is empty. */
typedef struct label {
  uint64_t serial; /* changes with the text */
  char text[112];
} label;

/* Adds those names of the list that it lacks. What does not fit becomes "...". */
void label_add(label *to, const char *names);

enum { SUSPECT_SLOTS = 64 };

/* Guarded by the ledger. The numbers are those of the stream's timeline. */
typedef struct suspect_list {
  struct suspect {
    uint64_t number; /* of its latest launch */
    label label;
  } slots[SUSPECT_SLOTS];
  uint64_t forgotten; /* the latest launch whose slot was taken */
} suspect_list;

static inline void suspects_note(suspect_list *list, const label *launched, uint64_t number) {
  struct suspect *const slot = &list->slots[launched->serial % SUSPECT_SLOTS];
  if (slot->label.serial != launched->serial) {
    if (slot->number > list->forgotten) list->forgotten = slot->number;
    slot->label = *launched;
  }
  slot->number = number;
}

/* Ledger not held. A sentence for each GPU that has had a fault. */
void suspects_describe(char *text, size_t bytes);

#endif
