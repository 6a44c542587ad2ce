#include "memory/texture.h"

#include "memory/array.h"
#include "memory/place.h"

#include <string.h>

/* Textures live in slabs that double in size and are never freed, so that a launch can tell one by its address. The
 * ledger guards them. */
enum { FIRST_SLAB = 64, MOST_SLABS = 20 };
static cupr_texture *slabs[MOST_SLABS], *first_spare, **last_spare = &first_spare;
static atomic_size_t slab_count;

/* To the back of the line, so that a stale pointer reads as destroyed for as long as may be. */
static void recycle(cupr_texture *spent) {
  spent->life.resource.live = false;
  spent->next_spare = nullptr;
  *last_spare = spent;
  last_spare = &spent->next_spare;
}

static cupr_texture *take_spare(void) {
  const size_t count = (size_t)FIRST_SLAB << slab_count;
  if (!first_spare) {
    cupr_texture *const slab = slab_count < MOST_SLABS ? calloc(count, sizeof *slab) : nullptr;
    if (!slab) return nullptr;
    slabs[slab_count++] = slab;
    for (size_t i = 0; i < count; i++) recycle(&slab[i]);
  }
  cupr_texture *const taken = first_spare;
  if (taken && !(first_spare = taken->next_spare)) last_spare = &first_spare;
  return taken;
}

cupr_texture *texture_at(const void *address, bool *live) {
  cupr_texture *found = nullptr;
  *live = false;
  if (!slab_count) return nullptr;
  ledger_lock();
  for (size_t i = 0; i < slab_count && !found; i++) {
    const size_t offset = (uintptr_t)address - (uintptr_t)slabs[i];
    if (offset / sizeof *found < (size_t)FIRST_SLAB << i) found = &slabs[i][offset / sizeof *found];
  }
  *live = found && found->life.resource.live;
  ledger_unlock();
  return found;
}

static void discard(cupr_texture *texture) {
  keep_drop(&texture->source, nullptr);
  ledger_lock();
  recycle(texture);
  ledger_unlock();
}

/* Kernels may have the handle from a struct, or from other code. */
static CUresult destroy(const cupr_texture *texture) {
  const CUresult result = texture->exposed ? device_drain(texture->device) : CUDA_SUCCESS;
  return result ? result : (texture->surface ? cu.cuSurfObjectDestroy : cu.cuTexObjectDestroy)(texture->handle);
}

static CUresult dispose(void *owner) {
  cupr_texture *const texture = owner;
  const CUresult result = ON_DEVICE(texture->device, destroy(texture));
  discard(texture);
  return result;
}

/* With no sampling, it is a surface. `source` is NULL for other code's memory. */
static CUresult create(cupr_device *device, const CUDA_RESOURCE_DESC *over, const CUDA_TEXTURE_DESC *sampling,
                       resource *source, cupr_texture **texture) {
  CUresult result = device_barred(device);
  if (result) return result;
  retired_keep_few(device);
  ledger_lock();
  cupr_texture *const made = take_spare();
  if (made) {
    *made = (cupr_texture){.device = device, .surface = !sampling};
    retiring_init(&made->life, device, dispose, false);
    made->life.resource.inherited = source ? source->inherited : (use){};
  }
  const bool held = made && (!source || keep_add(&made->source, source));
  ledger_unlock();
  result = !held ? RESULT_NO_HOST_MEMORY
                 : ON_DEVICE(device, sampling ? cu.cuTexObjectCreate(&made->handle, over, sampling, nullptr)
                                              : cu.cuSurfObjectCreate(&made->handle, over));
  if (!result) *texture = made;
  if (result && made) discard(made);
  return result;
}

/* CUDA would quietly ignore most of these mistakes. */
static cupr_status plan_sampling(const cupr_texture_options *options, cupr_format format, CUDA_TEXTURE_DESC *sampling) {
  static const int modes[] = {CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_BORDER, CU_TR_ADDRESS_MODE_WRAP,
                              CU_TR_ADDRESS_MODE_MIRROR};
  const bool floats = format >= CUPR_FORMAT_F16;
  if (options->normalized_values && (floats || format == CUPR_FORMAT_U32 || format == CUPR_FORMAT_S32))
    return REFUSE("normalized_values is for integers of 8 and 16 bits");
  if (options->interpolate && !floats && !options->normalized_values)
    return REFUSE("integers can be interpolated only with normalized_values");
  *sampling = (CUDA_TEXTURE_DESC){.filterMode = options->interpolate ? CU_TR_FILTER_MODE_LINEAR : 0,
                                  .flags = (floats || options->normalized_values ? 0U : CU_TRSF_READ_AS_INTEGER) |
                                           (options->normalized_coordinates ? CU_TRSF_NORMALIZED_COORDINATES : 0U)};
  for (size_t axis = 0; axis < COUNT_OF(options->edges); axis++) {
    const cupr_edge_mode edge = options->edges[axis];
    if ((unsigned)edge >= COUNT_OF(modes)) return REFUSE("%d is not a cupr_edge_mode", (int)edge);
    if (edge >= CUPR_EDGE_WRAP && !options->normalized_coordinates)
      return REFUSE("edges that wrap or mirror need normalized_coordinates");
    sampling->addressMode[axis] = modes[edge];
  }
  if (floats || options->normalized_values) memcpy(sampling->borderColor, options->border, sizeof options->border);
  return CUPR_OK;
}

static CUresult create_over_array(cupr_array *array, const CUDA_TEXTURE_DESC *sampling, cupr_texture **texture) {
  CUDA_RESOURCE_DESC over = {.resType = CU_RESOURCE_TYPE_ARRAY};
  over.res.array.hArray = array->handle;
  return create(array->device, &over, sampling, &array->life.resource, texture);
}

cupr_status cupr_texture_create(cupr_array *array, const cupr_texture_options *options, cupr_texture **texture) {
  NEED_OUTPUT(texture);
  NEED(array);
  TAKE_OPTIONS(options);
  CUDA_TEXTURE_DESC sampling;
  CUPR_TRY(plan_sampling(options, array->shape.format, &sampling));
  return CHECK(create_over_array(array, &sampling, texture), "cannot create a texture");
}

cupr_status cupr_surface_create(cupr_array *array, cupr_texture **surface) {
  NEED_OUTPUT(surface);
  NEED(array);
  const CUresult result = create_over_array(array, nullptr, surface);
  return CHECK(result, "cannot create a surface%s",
               result == CUDA_ERROR_INVALID_VALUE ? "; the array is too large for one, or was not made for one" : "");
}

static cupr_status check_memory(cupr_device *device, place *found, size_t pitch, size_t row_bytes, size_t height) {
  const int alignment = driver_attribute(device->handle, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT),
            pitch_unit = driver_attribute(device->handle, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT);
  if (height && (pitch < row_bytes || pitch > INT32_MAX || (pitch_unit && pitch % (size_t)pitch_unit)))
    return REFUSE("a texture's pitch, %zu, must hold a row of %zu bytes and be a multiple of %d", pitch, row_bytes,
                  pitch_unit);
  places_find(found, 1);
  CUPR_TRY(place_check_range(device, found, (height ? height - 1 : 0) * pitch + row_bytes, "the texture's memory"));
  if (on_host(found) || place_is_remote(found, device))
    return REFUSE("a texture's memory must be managed, or device memory of its own GPU");
  if (alignment && found->address % (size_t)alignment)
    return REFUSE("a texture's address must be a multiple of %d. Allocate with that alignment", alignment);
  return CUPR_OK;
}

cupr_status cupr_texture_over_memory(cupr_device *device, const void *memory, size_t pitch,
                                     const cupr_array_shape *shape, const cupr_texture_options *options,
                                     cupr_texture **texture) {
  NEED_OUTPUT(texture);
  NEED(device);
  NEED(shape);
  TAKE_OPTIONS(options);
  CUPR_TRY(CHECK(device_barred(device), "cannot create a texture"));
  cupr_array_shape full;
  size_t element_bytes;
  CUDA_TEXTURE_DESC sampling;
  CUPR_TRY(array_check_shape(shape, &full, &element_bytes));
  CUPR_TRY(plan_sampling(options, full.format, &sampling));
  if (full.depth) return REFUSE("a texture over memory has one or two dimensions. For more, copy it to an array");
  if (!full.height && (options->interpolate || options->normalized_coordinates))
    return REFUSE(
        "tex1Dfetch can't interpolate or normalize coordinates. Give the texture a height of 1, and use tex2D");
  const size_t row_bytes = full.width * element_bytes;
  place found = {.address = (uintptr_t)memory};
  CUPR_TRY(check_memory(device, &found, pitch = pitch ? pitch : row_bytes, row_bytes, full.height));

  CUDA_RESOURCE_DESC over = {.resType = full.height ? CU_RESOURCE_TYPE_PITCH2D : CU_RESOURCE_TYPE_LINEAR};
  if (full.height)
    over.res.pitch2D =
        (typeof(over.res.pitch2D)){found.address, (int)full.format, full.channels, full.width, full.height, pitch};
  else
    over.res.linear = (typeof(over.res.linear)){found.address, (int)full.format, full.channels, row_bytes};
  return CHECK(create(device, &over, &sampling, found.block, texture), "cannot create a texture of %zu x %zu",
               full.width, full.height);
}

unsigned long long cupr_texture_handle(cupr_texture *texture) {
  if (!texture) return 0;
  texture->exposed = true;
  return texture->handle;
}

void cupr_texture_destroy(cupr_texture *texture) {
  bool live;
  if (!texture || process_barred() || !texture_at(texture, &live) || !live) return;
  texture->life.retiree.prompt = !texture->exposed;
  retiring_end(&texture->life);
}
