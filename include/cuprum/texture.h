/* Textures and surfaces: how kernels sample and write arrays.
 *
 * Give the cupr_texture pointer itself to CUPR_LAUNCH, for a parameter of type cudaTextureObject_t or
 * cudaSurfaceObject_t. The launch then keeps it alive, and it keeps its array or block alive. */
#ifndef CUPRUM_TEXTURE_H
#define CUPRUM_TEXTURE_H

#include "array.h"

/** What a read outside the texture gives. */
typedef enum cupr_edge_mode {
  CUPR_EDGE_CLAMP,  /* the nearest element */
  CUPR_EDGE_BORDER, /* the border's value */
  CUPR_EDGE_WRAP,   /* these two need normalized coordinates */
  CUPR_EDGE_MIRROR
} cupr_edge_mode;

typedef struct cupr_texture_options {
  cupr_edge_mode edges[3];     /* along x, y and z */
  float border[4];             /* for each channel, of reads that give floats */
  bool normalized_coordinates; /* from 0 to 1, and not in elements */
  bool normalized_values;      /* integers of 8 and 16 bits read as floats, from 0 or -1 to 1 */
  bool interpolate;            /* linearly between elements, for reads that give floats */
  uint64_t reserved[4];
} cupr_texture_options;

/** For tex1D, tex2D, tex3D and their layered forms. To be ended with cupr_texture_destroy, as the next two are. */
CUPR_CHECKED cupr_status cupr_texture_create(cupr_array *array, const cupr_texture_options *options,
                                             cupr_texture **texture);

/** A texture over device or managed memory. With a height it is for tex2D, and its rows are `pitch` bytes apart, as
 * from cupr_alloc_pitched. With none it is for tex1Dfetch, which takes only normalized_values of the options. The
 * address must be a multiple of 512, so allocate with that alignment. */
CUPR_CHECKED cupr_status cupr_texture_over_memory(cupr_device *device, const void *memory, size_t pitch,
                                                  const cupr_array_shape *shape, const cupr_texture_options *options,
                                                  cupr_texture **texture);

/** For surf2Dread, surf2Dwrite and the like. */
CUPR_CHECKED cupr_status cupr_surface_create(cupr_array *array, cupr_texture **surface);

/** The CUtexObject or CUsurfObject, for a field of a struct or for other code. It stays the texture's. */
CUPR_API unsigned long long cupr_texture_handle(cupr_texture *texture);

/** Declares a use by that handle, as cupr_memory_use does. A graph keeps only the textures that it is told of. */
CUPR_CHECKED cupr_status cupr_texture_use(cupr_stream *stream, cupr_texture *texture);

/** Accepts NULL and never waits. */
CUPR_API void cupr_texture_destroy(cupr_texture *texture);

#endif
