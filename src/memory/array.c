#include "memory/array.h"

#include "memory/cache.h"

SAME_NUMBER(CUPR_FORMAT_U8, CU_AD_FORMAT_UNSIGNED_INT8);
SAME_NUMBER(CUPR_FORMAT_U16, CU_AD_FORMAT_UNSIGNED_INT16);
SAME_NUMBER(CUPR_FORMAT_U32, CU_AD_FORMAT_UNSIGNED_INT32);
SAME_NUMBER(CUPR_FORMAT_S8, CU_AD_FORMAT_SIGNED_INT8);
SAME_NUMBER(CUPR_FORMAT_S16, CU_AD_FORMAT_SIGNED_INT16);
SAME_NUMBER(CUPR_FORMAT_S32, CU_AD_FORMAT_SIGNED_INT32);
SAME_NUMBER(CUPR_FORMAT_F16, CU_AD_FORMAT_HALF);
SAME_NUMBER(CUPR_FORMAT_F32, CU_AD_FORMAT_FLOAT);

/* 0 for a format that we don't know. */
static size_t channel_bytes(cupr_format format) {
  switch (format) {
  case CUPR_FORMAT_U8:
  case CUPR_FORMAT_S8: return 1;
  case CUPR_FORMAT_U16:
  case CUPR_FORMAT_S16:
  case CUPR_FORMAT_F16: return 2;
  case CUPR_FORMAT_U32:
  case CUPR_FORMAT_S32:
  case CUPR_FORMAT_F32: return 4;
  }
  return 0;
}

cupr_status array_check_shape(const cupr_array_shape *given, cupr_array_shape *shape, size_t *element_bytes) {
  NEED_RESERVED_ZERO(given);
  *shape = *given;
  if (!shape->channels) shape->channels = 1;
  *element_bytes = channel_bytes(shape->format) * shape->channels;
  if (!*element_bytes) return REFUSE("%d is not a cupr_format", (int)shape->format);
  if (shape->channels == 3 || shape->channels > 4)
    return REFUSE("an element has 1, 2 or 4 channels, not %u", shape->channels);
  if (!shape->width || (shape->layered ? !shape->depth : shape->depth && !shape->height))
    return REFUSE("%zu x %zu x %zu is not a shape: it needs a width, a depth if it is layered, and else a height "
                  "before it can have a depth",
                  shape->width, shape->height, shape->depth);
  if ((shape->width | shape->height | shape->depth) > INT32_MAX)
    return REFUSE("%zu x %zu x %zu is past the limits of any GPU", shape->width, shape->height, shape->depth);
  return CUPR_OK;
}

/* Other code may have queued work on the handle. */
static CUresult destroy(const cupr_array *array) {
  const CUresult result = device_drain(array->device);
  return result ? result : cu.cuArrayDestroy(array->handle);
}

static CUresult dispose(void *owner) {
  cupr_array *const array = owner;
  const CUresult result = array->borrowed ? CUDA_SUCCESS : ON_DEVICE(array->device, destroy(array));
  free(array);
  return result;
}

static CUresult wrap(const cupr_array *model, cupr_array **array) {
  if (!(*array = malloc(sizeof **array))) return RESULT_NO_HOST_MEMORY;
  **array = *model;
  retiring_init(&(*array)->life, model->device, dispose, model->borrowed);
  return CUDA_SUCCESS;
}

/* Surfaces have lower limits than textures, so an array past them is for textures alone. */
static CUresult create(cupr_array *model, cupr_array **array) {
  const cupr_array_shape *const shape = &model->shape;
  const unsigned layered = shape->layered ? CUDA_ARRAY3D_LAYERED : 0;
  CUDA_ARRAY3D_DESCRIPTOR wanted = {shape->width,       shape->height,   shape->depth,
                                    (int)shape->format, shape->channels, layered | CUDA_ARRAY3D_SURFACE_LDST};
  CUresult result = cu.cuArray3DCreate_v2(&model->handle, &wanted);
  wanted.Flags = layered;
  if (result == CUDA_ERROR_INVALID_VALUE) result = cu.cuArray3DCreate_v2(&model->handle, &wanted);
  if (!result && (result = wrap(model, array))) cu.cuArrayDestroy(model->handle);
  return result;
}

cupr_status cupr_array_create(cupr_device *device, const cupr_array_shape *shape, cupr_array **array) {
  NEED_OUTPUT(array);
  NEED(device);
  NEED(shape);
  cupr_array model = {.device = device};
  CUPR_TRY(array_check_shape(shape, &model.shape, &model.element_bytes));
  CUPR_TRY(CHECK(device_barred(device), "cannot create an array on GPU %d", device->ordinal));
  retired_keep_few(device);
  const CUresult result = WITH_ROOM(device, ON_DEVICE(device, create(&model, array)));
  return CHECK(result, "cannot create an array of %zu x %zu x %zu on GPU %d%s", shape->width, shape->height,
               shape->depth, device->ordinal,
               result == CUDA_ERROR_INVALID_VALUE ? ", which is past its limits for textures" : "");
}

cupr_status cupr_array_borrow(cupr_device *device, struct CUarray_st *handle, cupr_array **array) {
  NEED_OUTPUT(array);
  NEED(device);
  NEED(handle);
  CUDA_ARRAY3D_DESCRIPTOR found = {};
  CUPR_TRY(CHECK(IN_CONTEXT(device, cu.cuArray3DGetDescriptor_v2(&found, handle)), "cannot borrow the array"));
  const cupr_array_shape shape = {(cupr_format)found.Format,
                                  found.NumChannels,
                                  found.Width,
                                  found.Height,
                                  found.Depth,
                                  found.Flags & CUDA_ARRAY3D_LAYERED,
                                  {0}};
  cupr_array model = {.device = device, .handle = handle, .borrowed = true};
  CUPR_TRY(array_check_shape(&shape, &model.shape, &model.element_bytes));
  return CHECK(wrap(&model, array), "cannot borrow the array");
}

struct CUarray_st *cupr_array_handle(const cupr_array *array) { return array ? array->handle : nullptr; }

cupr_status cupr_array_describe(const cupr_array *array, cupr_array_shape *shape) {
  NEED_OUTPUT(shape);
  NEED(array);
  *shape = array->shape;
  return CUPR_OK;
}

void cupr_array_destroy(cupr_array *array) {
  if (array && !process_barred()) retiring_end(&array->life);
}
