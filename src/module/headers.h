/* Which files a compilation could depend on.
 *
 * NVRTC does not say what it read. So every #include and __has_include is followed, whatever #if surrounds it, to every
 * place where it could be found. A manifest lists what is at each of those places, be it a file or nothing. */
#ifndef MODULE_HEADERS_H
#define MODULE_HEADERS_H

#include "base/buffer.h"

/* The zero survey is empty. */
typedef struct survey {
  buffer manifest;
  buffer folders; /* the caller's to fill first: a field for each in which headers are sought */
  buffer pending; /* paths of files that have not been read yet */
  void *seen;
  size_t files;
  bool uncertain; /* what it includes, or the result, can't be known by looking */
} survey;

/* `text` is not in a file. */
void survey_text(survey *found, const char *text);
void survey_include(survey *found, const char *name);
/* Reads all that has been included. Frees all but the manifest, and returns whether that can be trusted. */
bool survey_finish(survey *found);

/* Whether each place still has the same bytes; if `strictly`, also whether nothing has touched them. */
bool manifest_holds(reader manifest, bool strictly);

#endif
