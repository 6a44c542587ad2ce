/* The calls on devices, streams, events and memory that no other part times, beside the driver's. */
#include "calls.h"

#include <unistd.h>

static void nothing(void *) {}

static void time_devices(void) {
  int number;
  size_t bytes, total;
  char name[256];
  cupr_device_info info;
  CUcontext context;
  CUPR_MUST(cupr_device_context(gpu, &context));
  COMPARE("device_get", 2000, CALL(cuDeviceGet, &number, 0), CUPR_MUST(cupr_device_get(0, &gpu)));
  COMPARE("device_describe", 200, CALL(cuDeviceGetName, name, sizeof name, 0),
          CUPR_MUST(cupr_device_describe(gpu, &info)));
  COMPARE("device_find", 200, CALL(cuDeviceGetByPCIBusId, &number, info.pci_address),
          CUPR_MUST(cupr_device_find(info.pci_address, &gpu)));
  COMPARE("device_attribute", 2000, CALL(cuDeviceGetAttribute, &number, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0),
          CUPR_MUST(cupr_device_attribute(gpu, CU_DEVICE_ATTRIBUTE_WARP_SIZE, &number)));
  COMPARE("device_free_bytes", 20, CALL(cuMemGetInfo, &bytes, &total), CUPR_MUST(cupr_device_free_bytes(gpu, &bytes)));
  COMPARE("device_sync, idle", 500, MUST(DRIVER(cuCtxSynchronize)()), CUPR_MUST(cupr_device_sync(gpu)));
  COMPARE("device_push and pop", 2000, CALL(cuCtxPushCurrent, context);
          CALL(cuCtxPopCurrent, &context), CUPR_MUST(cupr_device_push(gpu)); CUPR_MUST(cupr_device_pop(gpu)));
  ALONE("device_has", 2000, MUST(!cupr_device_has(gpu, CUPR_FEATURE_POOLS)));
  ALONE("range_push and pop, with no profiler", 2000, cupr_range_push("range", 0); cupr_range_pop());
}

static void time_streams(void) {
  CUstream theirs;
  cupr_stream *ours;
  bool done;
  COMPARE("stream_create and destroy", 100, CALL(cuStreamCreate, &theirs, CU_STREAM_NON_BLOCKING);
          CALL(cuStreamDestroy, theirs), CUPR_MUST(cupr_stream_create(gpu, nullptr, &ours)); cupr_stream_destroy(ours));
  ALONE("stream_borrow and destroy", 100, CUPR_MUST(cupr_stream_borrow(gpu, baseline_stream, &ours));
        cupr_stream_destroy(ours));
  COMPARE("stream_sync, idle", 500, CALL(cuStreamSynchronize, baseline_stream), CUPR_MUST(cupr_stream_sync(stream)));
  COMPARE("stream_done", 500, CALL(cuStreamQuery, baseline_stream), CUPR_MUST(cupr_stream_done(stream, &done)));
  COMPARE("stream_call", 50, CALL(cuLaunchHostFunc, baseline_stream, nothing, nullptr),
          CUPR_MUST(cupr_stream_call(stream, nothing, nullptr)));
  COMPARE("stream_call_owning", 50, CALL(cuLaunchHostFunc, baseline_stream, nothing, nullptr),
          CUPR_MUST(cupr_stream_call_owning(stream, nothing, nullptr, nothing)));
  unsigned *word;
  CUPR_MUST(CUPR_ALLOC(stream, 1, &word));
  COMPARE("stream_write_value and wait_value", 100, CALL(cuStreamWriteValue32, baseline_stream, AT(word), 1, 0);
          CALL(cuStreamWaitValue32, baseline_stream, AT(word), 1, CU_STREAM_WAIT_VALUE_EQ),
          CUPR_MUST(cupr_stream_write_value(stream, word, sizeof *word, 1));
          CUPR_MUST(cupr_stream_wait_value(stream, word, sizeof *word, CUPR_EQUAL, 1)));
  cupr_free(stream, word);
}

static void time_events(void) {
  CUevent theirs, their_timer;
  cupr_event *ours, *our_timer;
  CUstream their_other;
  cupr_stream *our_other;
  bool done;
  float milliseconds;
  double seconds;
  COMPARE("event_create and destroy", 500, CALL(cuEventCreate, &theirs, CU_EVENT_DISABLE_TIMING);
          CALL(cuEventDestroy, theirs), CUPR_MUST(cupr_event_create(gpu, nullptr, &ours)); cupr_event_destroy(ours));
  CALL(cuEventCreate, &theirs, CU_EVENT_DISABLE_TIMING);
  CALL(cuEventCreate, &their_timer, 0);
  CALL(cuStreamCreate, &their_other, CU_STREAM_NON_BLOCKING);
  CUPR_MUST(cupr_event_create(gpu, nullptr, &ours));
  CUPR_MUST(cupr_event_create(gpu, &(cupr_event_options){.timing = true}, &our_timer));
  CUPR_MUST(cupr_stream_create(gpu, nullptr, &our_other));
  COMPARE("event_record", 500, CALL(cuEventRecord, theirs, baseline_stream),
          CUPR_MUST(cupr_event_record(ours, stream)));
  COMPARE("event_record, with timing", 200, CALL(cuEventRecord, their_timer, baseline_stream),
          CUPR_MUST(cupr_event_record(our_timer, stream)));
  COMPARE("stream_wait", 500, CALL(cuStreamWaitEvent, their_other, theirs, 0),
          CUPR_MUST(cupr_stream_wait(our_other, ours)));
  COMPARE("event_done", 500, CALL(cuEventQuery, theirs), CUPR_MUST(cupr_event_done(ours, &done)));
  COMPARE("event_sync", 500, CALL(cuEventSynchronize, theirs), CUPR_MUST(cupr_event_sync(ours)));
  COMPARE("event_elapsed", 500, CALL(cuEventSynchronize, their_timer);
          CALL(cuEventElapsedTime, &milliseconds, their_timer, their_timer),
          CUPR_MUST(cupr_event_elapsed(our_timer, our_timer, &seconds)));
  cupr_stream_destroy(our_other);
}

static void time_blocks(size_t bytes, int repeats) {
  CUdeviceptr theirs;
  void *ours;
  COMPARE(sized("alloc_dedicated and release", bytes), repeats, CALL(cuMemAlloc, &theirs, bytes);
          CALL(cuMemFree, theirs), CUPR_MUST(cupr_alloc_dedicated(gpu, bytes, nullptr, &ours));
          CUPR_MUST(cupr_release(ours)));
  COMPARE(sized("alloc, free and trim", bytes), repeats, CALL(cuMemAlloc, &theirs, bytes);
          CALL(cuMemFree, theirs), CUPR_MUST(cupr_alloc(stream, bytes, nullptr, &ours)); cupr_free(stream, ours);
          CUPR_MUST(cupr_memory_trim(gpu)));
  COMPARE(sized("alloc_growable and release", bytes), repeats, CALL(cuMemAlloc, &theirs, bytes);
          CALL(cuMemFree, theirs), CUPR_MUST(cupr_alloc_growable(gpu, bytes, 4 * GIB, &ours));
          CUPR_MUST(cupr_release(ours)));
  COMPARE(sized("alloc and free, managed", bytes), repeats,
          CALL(cuMemAllocManaged, &theirs, bytes, CU_MEM_ATTACH_GLOBAL);
          CALL(cuMemFree, theirs),
          CUPR_MUST(cupr_alloc(stream, bytes, &(cupr_memory_options){.kind = CUPR_MEMORY_MANAGED}, &ours));
          cupr_free(stream, ours));
  cupr_pool *pool;
  CUPR_MUST(cupr_pool_create(gpu, nullptr, &pool));
  COMPARE(sized("pool_alloc and free", bytes), 200,
          CALL(cuMemAllocFromPoolAsync, &theirs, bytes, cupr_pool_handle(pool), baseline_stream);
          CALL(cuMemFreeAsync, theirs, baseline_stream), CUPR_MUST(cupr_pool_alloc(stream, pool, bytes, &ours));
          cupr_free(stream, ours));
  cupr_pool_destroy(pool);
  unsigned char *const plain = random_memory(bytes);
  COMPARE(sized("memory_register, and back", bytes), repeats,
          CALL(cuMemHostRegister, plain, bytes, CU_MEMHOSTREGISTER_PORTABLE);
          CALL(cuMemHostUnregister, plain), CUPR_MUST(cupr_memory_register(gpu, plain, bytes));
          CUPR_MUST(cupr_memory_unregister(plain)));
  free(plain);
  CUPR_MUST(cupr_memory_trim(gpu));
}

static void time_queries(void) {
  enum { LIVE = 10000 };
  static void *blocks[LIVE];
  static cupr_pointer_info listed[LIVE + 1];
  CUdeviceptr foreign, base;
  size_t bytes;
  unsigned type;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                 CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void *answers[] = {&type, &base, &bytes};
  cupr_memory_stats stats;
  CALL(cuMemAlloc, &foreign, KIB);
  for (size_t i = 0; i < LIVE; i++) CUPR_MUST(cupr_alloc(stream, KIB, nullptr, &blocks[i]));
  COMPARE("pointer_describe, cuprum's", 2000, CALL(cuPointerGetAttributes, 3, asked, answers, AT(blocks[0])),
          CUPR_MUST(cupr_pointer_describe(blocks[0], listed)));
  COMPARE("pointer_describe, other code's", 2000, CALL(cuPointerGetAttributes, 3, asked, answers, foreign),
          CUPR_MUST(cupr_pointer_describe((void *)foreign, listed)));
  ALONE("memory_use", 2000, CUPR_MUST(cupr_memory_use(stream, blocks[0])));
  ALONE("memory_statistics", 2000, CUPR_MUST(cupr_memory_statistics(gpu, CUPR_MEMORY_DEVICE, &stats)));
  ALONE("memory_list, of 10000 blocks", 1, CUPR_MUST(cupr_memory_list(gpu, listed, COUNT_OF(listed), &bytes)));
  for (size_t i = 0; i < LIVE; i++) cupr_free(stream, blocks[i]);
  CALL(cuMemFree, foreign);
}

static void time_the_rest(void) {
  const CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemoryPool theirs;
  cupr_pool *ours;
  cupr_pool_stats stats;
  cupr_peer_info peer;
  cuuint64_t used;
  cupr_function function;
  void *growing;
  COMPARE("pool_create and destroy", 20, CALL(cuMemPoolCreate, &theirs, &properties);
          CALL(cuMemPoolDestroy, theirs), CUPR_MUST(cupr_pool_create(gpu, nullptr, &ours)); cupr_pool_destroy(ours));
  CUPR_MUST(cupr_pool_create(gpu, nullptr, &ours));
  theirs = cupr_pool_handle(ours);
  COMPARE("pool_trim", 200, CALL(cuMemPoolTrimTo, theirs, 0), CUPR_MUST(cupr_pool_trim(ours, 0)));
  COMPARE("pool_statistics, beside one of its four", 200,
          CALL(cuMemPoolGetAttribute, theirs, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &used),
          CUPR_MUST(cupr_pool_statistics(ours, &stats)));
  cupr_pool_destroy(ours);
  ALONE("peer_describe, of the same GPU", 2000, CUPR_MUST(cupr_peer_describe(gpu, gpu, &peer)));
  ALONE("driver_symbol", 200, CUPR_MUST(cupr_driver_symbol("cuInit", &function)));
  ALONE("profiler_start and stop, with none", 20, CUPR_MUST(cupr_profiler_start(gpu));
        CUPR_MUST(cupr_profiler_stop(gpu)));
  cupr_event *shared;
  cupr_ticket ticket;
  CUPR_MUST(cupr_event_create(gpu, &(cupr_event_options){.shareable = true}, &shared));
  ALONE("event_export", 100, CUPR_MUST(cupr_event_export(shared, &ticket)));
  cupr_event_destroy(shared);
  CUPR_MUST(cupr_alloc_growable(gpu, 0, GIB, &growing));
  ALONE("memory_resize, by 2 MiB and back", 5, CUPR_MUST(cupr_memory_resize(growing, 2 * MIB));
        CUPR_MUST(cupr_memory_resize(growing, 0)));
  CUPR_MUST(cupr_release(growing));
}

static void time_sharing(void) {
  void *block;
  CUipcMemHandle handle;
  cupr_ticket ticket;
  struct DLManagedTensor *managed;
  int file;
  size_t offset;
  CUPR_MUST(cupr_alloc_dedicated(gpu, 64 * MIB, &(cupr_memory_options){.shareable = true}, &block));
  COMPARE("memory_export", 100, CALL(cuIpcGetMemHandle, &handle, AT(block)),
          CUPR_MUST(cupr_memory_export(block, &ticket)));
  if (cupr_device_has(gpu, CUPR_FEATURE_DMA_BUF)) {
    COMPARE("memory_export_dma_buf, 64 MiB", 5,
            CALL(cuMemGetHandleForAddressRange, &file, AT(block), 64 * MIB, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
            close(file), CUPR_MUST(cupr_memory_export_dma_buf(block, nullptr, &file, &offset)); close(file));
  }
  cupr_tensor tensor = {block, CUPR_TYPE_FLOAT, 32, .rank = 2, .shape = (int64_t[]){1024, 1024}}, back;
  ALONE("dlpack_export, import and release", 50, CUPR_MUST(cupr_dlpack_export(stream, &tensor, &managed));
        CUPR_MUST(cupr_dlpack_import(managed, &back)); CUPR_MUST(cupr_dlpack_release(stream, managed)));
  CUPR_MUST(cupr_release(block));
}

void bench_objects(void) {
  print_heading("Devices, streams, events and memory", "the driver");
  time_devices();
  time_streams();
  time_events();
  time_blocks(4 * KIB, 5);
  time_blocks(256 * MIB, 1);
  time_queries();
  time_sharing();
  time_the_rest();
}
