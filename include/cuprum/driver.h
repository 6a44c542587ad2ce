/* Choosing the driver, and reaching past the wrapper to it. */
#ifndef CUPRUM_DRIVER_H
#define CUPRUM_DRIVER_H

#include "error.h"

/** Settings for the whole process. A field that is set wins over its environment variable. */
typedef struct cupr_settings {
  const char *driver;      /* CUPRUM_DRIVER: "sim", or the path of a driver library */
  const char *nvrtc;       /* CUPRUM_NVRTC: the path of libnvrtc, when the search does not find the right one */
  const char *max_cuda;    /* CUPRUM_MAX_CUDA: use nothing newer than this version, such as "9.1" */
  int copy_threads;        /* CUPRUM_COPY_THREADS: the most threads on a pageable copy; negative turns staging off */
  const char *sim_cuda;    /* CUPRUM_SIM_CUDA: the version that the simulator plays */
  int sim_devices;         /* CUPRUM_SIM_DEVICES */
  uint64_t sim_memory_mib; /* CUPRUM_SIM_MEMORY_MIB, for each device */
  uint64_t sim_seed;       /* CUPRUM_SIM_SEED: picks the order in which streams interleave */
  bool no_memory_cache;    /* CUPRUM_MEMORY_CACHE=0: each block is a driver allocation, as compute-sanitizer needs */
  const char *cache_dir;   /* CUPRUM_CACHE_DIR: where compiled kernels are kept */
  int cache_mib;           /* CUPRUM_CACHE_MIB: the most that they may take there; negative turns that cache off */
  uint64_t reserved[6];
} cupr_settings;

/** Replaces the settings, copying the strings. It is CUPR_ERR_ARGUMENT once a driver has started, but works after a
 * start has failed, so a program can turn to the simulator when it finds no GPU. */
CUPR_CHECKED cupr_status cupr_configure(const cupr_settings *settings);

typedef struct cupr_driver_info {
  int version;     /* in use, as 1000 * major + 10 * minor: the driver's own, or max_cuda if that is lower */
  int own_version; /* the driver's own */
  bool simulated;
  const char *path; /* of the library that was loaded; valid as long as the process */
  uint64_t reserved[4];
} cupr_driver_info;

/** Starts the driver if need be, and says which one it is. */
CUPR_CHECKED cupr_status cupr_driver_describe(cupr_driver_info *info);

/** Stands for any function: cast it to the real type before the call. */
typedef void (*cupr_function)(void);

/** Looks up any driver function by its exact exported name, such as "cuMemAlloc_v2" (the bare "cuMemAlloc" is the
 * 32-bit one). Most need cupr_device_push around the call. CUPR_ERR_NOT_FOUND if this driver lacks it. */
CUPR_CHECKED cupr_status cupr_driver_symbol(const char *name, cupr_function *function);

#endif
