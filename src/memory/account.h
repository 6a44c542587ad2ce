/* How much memory of one kind a device holds, and how much it may. */
#ifndef MEMORY_ACCOUNT_H
#define MEMORY_ACCOUNT_H

#include "memory/block.h"

typedef struct account account;

/* Needs no lock. NULL if it does not exist and `create` is false, or without memory. */
account *account_of(cupr_device *device, cupr_memory_kind kind, bool create);

/* Ledger not held. Counts bytes as held before the driver is asked for them. False if they would pass the limit. */
bool account_charge(account *owner, size_t bytes);
void account_refund(account *owner, size_t bytes);

#endif
