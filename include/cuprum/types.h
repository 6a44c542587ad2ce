/* The object types, and the macros that the other headers share. */
#ifndef CUPRUM_TYPES_H
#define CUPRUM_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define CUPR_EXTERN extern "C"
#else
#define CUPR_EXTERN extern
#endif

#ifdef __GNUC__
#define CUPR_API CUPR_EXTERN __attribute__((visibility("default")))
#define CUPR_CHECKED CUPR_API __attribute__((warn_unused_result))
#else
#define CUPR_API CUPR_EXTERN
#define CUPR_CHECKED CUPR_API
#endif

struct CUctx_st;           /* what a CUcontext points to */
struct CUstream_st;        /* what a CUstream and a cudaStream_t point to */
struct CUevent_st;         /* what a CUevent and a cudaEvent_t point to */
struct CUmod_st;           /* what a CUmodule points to */
struct CUfunc_st;          /* what a CUfunction points to */
struct CUarray_st;         /* what a CUarray points to */
struct CUmemPoolHandle_st; /* what a CUmemoryPool and a cudaMemPool_t point to */
struct CUgraph_st;         /* what a CUgraph and a cudaGraph_t point to */

typedef struct cupr_device cupr_device;
typedef struct cupr_stream cupr_stream;
typedef struct cupr_event cupr_event;
typedef struct cupr_image cupr_image;
typedef struct cupr_module cupr_module;
typedef struct cupr_kernel cupr_kernel;
typedef struct cupr_graph cupr_graph;
typedef struct cupr_replay cupr_replay;
typedef struct cupr_pool cupr_pool;
typedef struct cupr_array cupr_array;
typedef struct cupr_texture cupr_texture;

#endif
