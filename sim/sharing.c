#include "sharing.h"

#include "queue.h"
#include "regions.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct file_name {
  pid_t process;
  int file;
  ino_t inode; /* the descriptor may have been reused since */
} file_name;

static struct stat status_of(int file) {
  struct stat status = {};
  fstat(file, &status);
  return status;
}

static CUresult take_file(int opened, int *file) {
  *file = opened < 0 ? -1 : fcntl(opened, F_DUPFD_CLOEXEC, 1);
  if (opened >= 0) close(opened);
  return *file < 0 ? CUDA_ERROR_MAP_FAILED : CUDA_SUCCESS;
}

CUresult shared_file_create(size_t bytes, int *file) {
  PASS(take_file(memfd_create("cuprum-shared", MFD_CLOEXEC), file));
  return ftruncate(*file, (off_t)bytes) == 0 ? CUDA_SUCCESS : (close(*file), CUDA_ERROR_OUT_OF_MEMORY);
}

CUipcMemHandle shared_file_handle(int file) {
  CUipcMemHandle handle = {{0}};
  memcpy(&handle, &(file_name){getpid(), file, status_of(file).st_ino}, sizeof(file_name));
  return handle;
}

CUresult shared_file_open(CUipcMemHandle handle, int *file) {
  file_name name;
  char path[64];
  memcpy(&name, &handle, sizeof name);
  REQUIRE(name.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)name.process, name.file);
  PASS(take_file(open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK), file));
  return status_of(*file).st_ino == name.inode ? CUDA_SUCCESS : (close(*file), CUDA_ERROR_MAP_FAILED);
}

/* Moves an allocation of whole large pages into a file. No work may write it meanwhile. */
static CUresult share(uintptr_t address, int *file) {
  const region *found = starting_at(&regions, address, REGION_DEVICE);
  REQUIRE(found && found->bytes % LARGE_PAGE == 0, CUDA_ERROR_INVALID_VALUE);
  if ((*file = found->file)) return CUDA_SUCCESS;
  const size_t bytes = found->bytes;
  PASS(context_await(found->context));
  PASS(shared_file_create(bytes, file));
  char *const copy = mmap(nullptr, bytes, PROT_WRITE, MAP_SHARED, *file, 0);
  if (copy == MAP_FAILED) return close(*file), CUDA_ERROR_OUT_OF_MEMORY;
  memory_unprotect();
  munmap(memcpy(copy, (const void *)address, bytes), bytes);
  memory_protect();
  region_at(address)->file = *file;
  return memory_remap(address, bytes, *file) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
  ENTER(cuIpcGetMemHandle, NEEDS_CONTEXT);
  int file;
  PASS(share(address, &file));
  *handle = shared_file_handle(file);
  return CUDA_SUCCESS;
}

/* An import's `readers` counts how often it is open. */
static CUresult open_memory(CUdeviceptr *address, CUipcMemHandle handle, bool may_repeat) {
  int file;
  PASS(shared_file_open(handle, &file));
  region *found = regions.items;
  while (found < regions.items + regions.count &&
         !(found->file && status_of(found->file).st_ino == status_of(file).st_ino))
    found++;
  if (found < regions.items + regions.count) {
    close(file);
    REQUIRE(may_repeat, CUDA_ERROR_ALREADY_MAPPED);
  } else {
    const CUresult result = device_alloc((size_t)status_of(file).st_size, REGION_IMPORTED, &found);
    if (result) return close(file), result;
    found->file = file;
    if (!memory_remap(found->base, found->bytes, file)) return device_free(found->base), CUDA_ERROR_MAP_FAILED;
  }
  found->readers++;
  *address = found->base;
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
  ENTER(cuIpcOpenMemHandle, NEEDS_CONTEXT);
  return flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS ? open_memory(address, handle, false) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
  ENTER(cuIpcOpenMemHandle_v2, NEEDS_CONTEXT);
  return flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS ? open_memory(address, handle, true) : CUDA_ERROR_INVALID_VALUE;
}

/* Nothing promises that this waits, so it does not. */
CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  ENTER(cuIpcCloseMemHandle, NEEDS_CONTEXT);
  region *const found = starting_at(&regions, address, REGION_IMPORTED);
  REQUIRE(found, CUDA_ERROR_INVALID_VALUE);
  if (!--found->readers) device_free(address);
  return CUDA_SUCCESS;
}

/* The file can be mapped as a dma-buf can, but no device will take it for one. */
CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t bytes, CUmemRangeHandleType type,
                                       unsigned long long flags) {
  ENTER(cuMemGetHandleForAddressRange, NEEDS_CONTEXT);
  REQUIRE(type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && flags <= (sim.version >= 12080) && range_valid(address, bytes),
          CUDA_ERROR_INVALID_VALUE);
  int file;
  PASS(share(address, &file));
  return take_file(dup(file), handle);
}
