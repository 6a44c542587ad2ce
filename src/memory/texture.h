/* Textures and surfaces. */
#ifndef MEMORY_TEXTURE_H
#define MEMORY_TEXTURE_H

#include "base/keep.h"
#include "base/retired.h"

#include <cuprum/texture.h>

struct cupr_texture {
  retiring life;
  cupr_device *device;
  CUtexObject handle;
  bool surface;
  atomic_bool exposed; /* its handle has been taken */
  keep source;
  cupr_texture *next_spare;
};

/* Ledger not held. The texture at an address that could be anything, or NULL. It may have been destroyed. */
cupr_texture *texture_at(const void *address, bool *live);

#endif
