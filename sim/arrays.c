/* Arrays, textures and surfaces. Destroying one does not wait, so queued work that uses it faults. */
#include "arrays.h"

#include "capture.h"
#include "device/link.h"
#include "memory.h"

#include <string.h>

enum { LARGEST_SIDE = 1 << 17, LARGEST_SURFACE_SIDE = 1 << 15 };

static unsigned channel_bytes(int format) {
  return format == CU_AD_FORMAT_FLOAT ? 4
         : format == CU_AD_FORMAT_HALF
             ? 2
             : 1U << (format >= CU_AD_FORMAT_SIGNED_INT8 ? format - CU_AD_FORMAT_SIGNED_INT8 : format - 1);
}

static size_t bytes_of(const struct CUarray_st *array) { return array->row_bytes * array->rows * array->slices; }

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
  ENTER(cuArray3DCreate_v2, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  const size_t element = (size_t)channel_bytes(shape->Format) * shape->NumChannels;
  const size_t limit = shape->Flags & CUDA_ARRAY3D_SURFACE_LDST && !shape->Height ? LARGEST_SURFACE_SIDE : LARGEST_SIDE;
  REQUIRE(element && shape->Width && max_size(shape->Width, max_size(shape->Height, shape->Depth)) <= limit,
          CUDA_ERROR_INVALID_VALUE);
  struct CUarray_st model = {
      current_context(),         *shape, element, element * shape->Width, max_size(shape->Height, 1),
      max_size(shape->Depth, 1), nullptr};
  PASS(memory_charge(model.context, bytes_of(&model)));
  if (!(*array = new_handle(sizeof model)) || !(model.data = malloc(bytes_of(&model))))
    return memory_refund(model.context, bytes_of(&model)), CUDA_ERROR_OUT_OF_MEMORY;
  memset(model.data, GARBAGE, bytes_of(&model));
  **array = model;
  sim.census.arrays++;
  return CUDA_SUCCESS;
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array) {
  ENTER(cuArray3DGetDescriptor_v2, NEEDS_CONTEXT);
  REQUIRE(array && array->data, CUDA_ERROR_INVALID_HANDLE);
  *shape = array->shape;
  return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray array) {
  ENTER(cuArrayDestroy, NEEDS_CONTEXT);
  PASS(capture_check_unsafe());
  REQUIRE(array && array->data, CUDA_ERROR_INVALID_HANDLE);
  memory_refund(array->context, bytes_of(array));
  free(memset(array->data, GARBAGE, bytes_of(array)));
  array->data = nullptr;
  sim.census.arrays--;
  return CUDA_SUCCESS;
}

static CUresult describe(const CUDA_RESOURCE_DESC *source, sim_texture *made) {
  if (source->resType == CU_RESOURCE_TYPE_ARRAY) {
    const struct CUarray_st *const array = source->res.array.hArray;
    REQUIRE(array && array->data && array->context == current_context(), CUDA_ERROR_INVALID_HANDLE);
    *made = (sim_texture){array->data,         {array->shape.Width, array->rows, array->slices},
                          array->row_bytes,    array->row_bytes * array->rows,
                          array->shape.Format, .channels = array->shape.NumChannels};
  } else {
    const typeof(source->res.pitch2D) *const rows = &source->res.pitch2D; /* it starts as `linear` does */
    const bool linear = source->resType == CU_RESOURCE_TYPE_LINEAR;
    const size_t alignment = (size_t)sim_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
    const size_t width =
        linear ? source->res.linear.sizeInBytes / channel_bytes(rows->format) / rows->numChannels : rows->width;
    REQUIRE(range_valid(rows->devPtr, 1) && rows->devPtr % alignment == 0, CUDA_ERROR_INVALID_VALUE);
    *made = (sim_texture){(char *)rows->devPtr, {width, linear ? 1 : rows->height, 1}, rows->pitchInBytes, 0,
                          rows->format,         .channels = rows->numChannels};
  }
  made->channel_bytes = channel_bytes(made->format);
  return CUDA_SUCCESS;
}

static CUresult create(unsigned long long *handle, const CUDA_RESOURCE_DESC *source,
                       const CUDA_TEXTURE_DESC *sampling) {
  sim_texture *const made = new_handle(sizeof *made);
  REQUIRE(made, CUDA_ERROR_OUT_OF_MEMORY);
  PASS(capture_check_unsafe());
  PASS(describe(source, made));
  memcpy(made->edges, sampling->addressMode, sizeof made->edges);
  memcpy(made->border, sampling->borderColor, sizeof made->border);
  made->interpolate = sampling->filterMode == CU_TR_FILTER_MODE_LINEAR;
  made->flags = sampling->flags;
  *handle = (uintptr_t)made;
  sim.census.textures++;
  return CUDA_SUCCESS;
}

static CUresult destroy(unsigned long long handle) {
  sim_texture *const spent = (sim_texture *)handle;
  REQUIRE(spent && spent->data, CUDA_ERROR_INVALID_VALUE);
  spent->data = nullptr;
  sim.census.textures--;
  return CUDA_SUCCESS;
}

CUresult cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *source, const CUDA_TEXTURE_DESC *sampling,
                           const CUDA_RESOURCE_VIEW_DESC *view) {
  ENTER(cuTexObjectCreate, NEEDS_CONTEXT);
  return view ? CUDA_ERROR_NOT_SUPPORTED : create(texture, source, sampling);
}

CUresult cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *source) {
  ENTER(cuSurfObjectCreate, NEEDS_CONTEXT);
  REQUIRE(source->resType == CU_RESOURCE_TYPE_ARRAY &&
              source->res.array.hArray->shape.Flags & CUDA_ARRAY3D_SURFACE_LDST,
          CUDA_ERROR_INVALID_VALUE);
  return create(surface, source, &(CUDA_TEXTURE_DESC){});
}

CUresult cuTexObjectDestroy(CUtexObject texture) {
  ENTER(cuTexObjectDestroy, NEEDS_CONTEXT);
  return destroy(texture);
}

CUresult cuSurfObjectDestroy(CUsurfObject surface) {
  ENTER(cuSurfObjectDestroy, NEEDS_CONTEXT);
  return destroy(surface);
}
