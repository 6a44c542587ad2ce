/* What some drivers or GPUs can't do. The public list, its calls and docs/compatibility.md all come from one table. */
#ifndef DRIVER_FEATURES_H
#define DRIVER_FEATURES_H

#include "driver/driver.h"

#include <cuprum/feature.h>

enum { FEATURE_COUNT = CUPR_FEATURE_DRIVER_LOG + 1 };

typedef struct feature_facts {
  const char *name, *what;
  const char *entry_points; /* the driver must have them all */
  const char *fallback;
  const char *gpu;                  /* what the attributes stand for */
  CUdevice_attribute attributes[2]; /* the GPU must have those that are not 0 */
  int since;                        /* the survey raises it to the latest of its entry points' versions */
  const char *missing;              /* an entry point that this driver lacks, or NULL */
  bool present;                     /* in the driver */
} feature_facts;

/* Run once the table of entry points is filled. */
void features_survey(void);

const feature_facts *feature_facts_of(cupr_feature which);
static inline bool driver_has(cupr_feature which) { return feature_facts_of(which)->present; }
/* The driver and the GPU both. A symbol is not a capability. */
bool gpu_has(CUdevice device, cupr_feature which);

#endif
