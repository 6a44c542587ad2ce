/* Compiling CUDA C with NVRTC, and images: GPU code that is not loaded on any GPU yet.
 *
 * Results are cached on disk. A hit does not load NVRTC, and is never stale: it depends on the source, every header
 * that the source could include, the options, the target and the compiler. A source whose
 * #include is a macro, as some of CUB's and Thrust's are, is compiled each time. */
#ifndef CUPRUM_COMPILE_H
#define CUPRUM_COMPILE_H

#include "kernel.h"

typedef struct cupr_header {
  const char *name, *text; /* the name as #include gives it */
} cupr_header;

/** Each list ends with NULL, or with a header whose name is. The toolkit's headers, such as cuda_fp16.h, need no
 * folder. */
typedef struct cupr_compile_options {
  const char *const *flags; /* NVRTC's; the target is the GPU's unless a flag names one */
  const char *name;         /* of the source, in the compiler's messages; quoted includes are sought beside it */
  const cupr_header *headers;
  const char *const *include_folders;
  const char *const *name_expressions; /* "scale<float>", "&table<3>": made to exist, and found by the same text */
  const char *architecture;            /* "sm_90" or "sm_90a" for a cubin, "compute_75" for PTX; NULL for the GPU's */
  bool relocatable;                    /* for cupr_module_link */
  bool no_cache;
  uint64_t reserved[3];
} cupr_compile_options;

/** An image of a source of up to 256 MiB, to be ended with cupr_image_destroy. With a NULL device it needs an
 * architecture, and no GPU or driver. CUPR_ERR_COMPILE has the compiler's log as its message; CUPR_ERR_UNSUPPORTED
 * means that no NVRTC fits, and says how to get one. */
CUPR_CHECKED cupr_status cupr_compile(cupr_device *device, const char *source, const cupr_compile_options *options,
                                      cupr_image **image);

/** The same for a file of up to 256 MiB, whose path is the default name. */
CUPR_CHECKED cupr_status cupr_compile_file(cupr_device *device, const char *path, const cupr_compile_options *options,
                                           cupr_image **image);

typedef struct cupr_compiler_info {
  int version;       /* as 1000 * major + 10 * minor */
  const char *path;  /* valid as long as the process */
  bool makes_cubins; /* for this GPU; otherwise PTX, which the driver finishes */
  uint64_t reserved[4];
} cupr_compiler_info;

/** Finds and loads the NVRTC that cupr_compile would use for the GPU, and fails as that would. */
CUPR_CHECKED cupr_status cupr_compiler_describe(const cupr_device *device, cupr_compiler_info *info);

/** A checked copy of PTX (with or without a final NUL), a cubin, a fatbin or a static library, of at most 2 GiB.
 * Anything foreign, and a truncated binary, is CUPR_ERR_ARGUMENT; faulty PTX fails when it is loaded. A library, such
 * as libcudadevrt.a, can only be linked. */
CUPR_CHECKED cupr_status cupr_image_read(const void *code, size_t bytes, cupr_image **image);

/** The same for a file. CUPR_ERR_NOT_FOUND if it is missing, CUPR_ERR_IO if it can't be read. */
CUPR_CHECKED cupr_status cupr_image_read_file(const char *path, cupr_image **image);

typedef enum cupr_image_format {
  CUPR_IMAGE_PTX,
  CUPR_IMAGE_CUBIN,
  CUPR_IMAGE_FATBIN,
  CUPR_IMAGE_LIBRARY
} cupr_image_format;

/** The pointers last as long as the image. */
typedef struct cupr_image_info {
  cupr_image_format format;
  const void *code; /* what to save, and give to cupr_module_load later */
  size_t bytes;
  const char *ptx; /* NULL if there is none */
  const char *log; /* the compiler's warnings; never NULL */
  bool cached;     /* it came from the disk cache */
  uint64_t reserved[4];
} cupr_image_info;

/** The image's format, its code, and what the compiler said. */
CUPR_CHECKED cupr_status cupr_image_describe(const cupr_image *image, cupr_image_info *info);

/** The symbol that a name expression stands for. It lasts as long as the image. */
CUPR_CHECKED cupr_status cupr_image_symbol(const cupr_image *image, const char *name_expression, const char **symbol);

/** What a cubin says of its kernels, with no GPU. Fills in up to `capacity` entries, and sets *count to how many there
 * are in all. Other formats have no registers yet, or several sets, and are CUPR_ERR_UNSUPPORTED. */
CUPR_CHECKED cupr_status cupr_image_kernels(const cupr_image *image, cupr_kernel_info *kernels, size_t capacity,
                                            size_t *count);

/** Accepts NULL. Modules do not need their image. */
CUPR_API void cupr_image_destroy(cupr_image *image);

#endif
