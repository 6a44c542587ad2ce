/* Finding an NVRTC that suits the driver and the GPU. */
#ifndef DRIVER_COMPILER_H
#define DRIVER_COMPILER_H

#include "driver/driver.h"
#include "os/folder.h"

/* It has no padding. */
typedef struct compiler_wish {
  int architecture;   /* 90 for sm_90 */
  int driver_version; /* 0 when it is for no GPU: any NVRTC that knows that very architecture will then do */
} compiler_wish;

typedef struct compiler {
  COMPILER_ENTRY_POINTS(DRIVER_MEMBER)
  const char *path;
  int version;
  int architecture; /* the best that it can give */
  bool cubin;       /* otherwise PTX, which the driver finishes */
  bool own_headers; /* it takes none of the toolkit's */
  size_t places;    /* how many the search tried, its own included */
} compiler;

/* Gets each thing that could change what a search finds. */
typedef void compiler_witness(void *data, const void *bytes, size_t size);

/* `path` is the user's choice, or NULL to search. On failure `why` names the cause and the cure. */
bool compiler_find(const char *path, compiler_wish wish, compiler_witness *witness, void *data, compiler *found,
                   char why[DRIVER_MESSAGE_BYTES]);
/* Shows the witness what a search that tried this many places would now show it, but loads nothing. */
void compiler_retrace(const char *path, compiler_wish wish, size_t places, compiler_witness *witness, void *data);

/* Visits the folders of the toolkit's headers that go with it. */
void compiler_headers(const compiler *nvrtc, void (*visit)(const char *folder, void *data), void *data);

/* Its own cache would call cuInit, and can swallow the log. NULL if this version has none. */
const char *compiler_no_cache_flag(const compiler *nvrtc);

#endif
