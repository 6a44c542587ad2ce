/* The driver's linker, over the host's. */
#include "module.h"

#include <string.h>

enum { MOST_PIECES = 256, MOST_OPTIONS = 16 };

struct CUlinkState_st {
  unsigned option_count;
  CUjit_option options[MOST_OPTIONS];
  void *const *values;
  size_t count;
  host_code pieces[MOST_PIECES];
  char *cubin;
};

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *linker) {
  ENTER(cuLinkCreate_v2, NEEDS_CONTEXT);
  REQUIRE(count <= MOST_OPTIONS, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(*linker = calloc(1, sizeof **linker), CUDA_ERROR_OUT_OF_MEMORY);
  if (count) memcpy((*linker)->options, options, count * sizeof *options);
  (*linker)->option_count = count;
  (*linker)->values = values;
  return CUDA_SUCCESS;
}

static CUresult refuse(CUlinkState linker, const char *log, CUresult code) {
  write_jit_log(linker->option_count, linker->options, linker->values, log);
  return code;
}

CUresult cuLinkAddData_v2(CUlinkState linker, CUjitInputType type, void *image, size_t bytes, const char *name,
                          unsigned count, CUjit_option *options, void **values) {
  ENTER(cuLinkAddData_v2, NEEDS_CONTEXT);
  REQUIRE(bytes && name && !count && !options && !values && linker->count < MOST_PIECES, CUDA_ERROR_INVALID_VALUE);
  host_code *const piece = &linker->pieces[linker->count];
  if (type > CU_JIT_INPUT_PTX || !(piece->bytes = image_read_object(image, &piece->size)))
    return refuse(linker, FOREIGN_IMAGE, CUDA_ERROR_NO_BINARY_FOR_GPU);
  linker->count++;
  return is_relocatable(*piece) ? CUDA_SUCCESS
                                : refuse(linker, "error: an image is not relocatable", CUDA_ERROR_UNKNOWN);
}

CUresult cuLinkComplete(CUlinkState linker, void **cubin, size_t *bytes) {
  ENTER(cuLinkComplete, NEEDS_CONTEXT);
  char *ptx, *log;
  const CUresult result = link_pieces(linker->pieces, linker->count, &ptx, &log)
                              ? refuse(linker, log ? log : "", CUDA_ERROR_UNKNOWN)
                          : (*cubin = linker->cubin = image_write_cubin(ptx, bytes)) ? CUDA_SUCCESS
                                                                                     : CUDA_ERROR_OUT_OF_MEMORY;
  free(ptx);
  free(log);
  return result;
}

CUresult cuLinkDestroy(CUlinkState linker) {
  ENTER(cuLinkDestroy, NEEDS_NOTHING);
  for (size_t i = 0; i < linker->count; i++) free(linker->pieces[i].bytes);
  free(linker->cubin);
  free(linker);
  return CUDA_SUCCESS;
}
