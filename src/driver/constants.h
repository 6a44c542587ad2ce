/* CUDA's numbers, as lists, so that one line yields the constant, its text and its check against cuda.h. */
#ifndef DRIVER_CONSTANTS_H
#define DRIVER_CONSTANTS_H

/* X(name, value, the cupr_status that it becomes, what it means to the user). A stub driver has no texts to give. */
// clang-format off
#define DRIVER_RESULTS(X) \
  X(CUDA_SUCCESS, 0, OK, "no error") \
  X(CUDA_ERROR_INVALID_VALUE, 1, ERR_ARGUMENT, "the driver refused an argument") \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2, ERR_OUT_OF_MEMORY, "out of memory") \
  X(CUDA_ERROR_NOT_INITIALIZED, 3, ERR_DRIVER, "the driver is not initialised, as in a fork of a process that used CUDA") \
  X(CUDA_ERROR_DEINITIALIZED, 4, ERR_DRIVER, "the process is exiting") \
  X(CUDA_ERROR_STUB_LIBRARY, 34, ERR_NO_DRIVER, "it is the toolkit's stub, which is only for linking. Take the stubs folder out of LD_LIBRARY_PATH, and install NVIDIA's driver") \
  X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46, ERR_DRIVER, "the GPU is busy or barred. See its compute mode in nvidia-smi") \
  X(CUDA_ERROR_NO_DEVICE, 100, ERR_NO_DEVICE, "it finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, and start a container with --gpus all") \
  X(CUDA_ERROR_INVALID_DEVICE, 101, ERR_NO_DEVICE, "the driver has no such GPU") \
  X(CUDA_ERROR_INVALID_IMAGE, 200, ERR_ARGUMENT, "the image is damaged, or is not for this driver") \
  X(CUDA_ERROR_INVALID_CONTEXT, 201, ERR_DRIVER, "the context is not valid; other code may have reset the device") \
  X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209, ERR_UNSUPPORTED, "the image has no code for this GPU. Build it for this architecture, or include PTX") \
  X(CUDA_ERROR_ECC_UNCORRECTABLE, 214, ERR_DEVICE_LOST, "the GPU's memory had an uncorrectable error") \
  X(CUDA_ERROR_INVALID_PTX, 218, ERR_COMPILE, "the driver could not compile the PTX") \
  X(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221, ERR_UNSUPPORTED, "the driver's PTX compiler is missing. Install libnvidia-ptxjitcompiler") \
  X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222, ERR_UNSUPPORTED, "the PTX is newer than the driver. Update the driver, or load a cubin") \
  X(CUDA_ERROR_JIT_COMPILATION_DISABLED, 223, ERR_UNSUPPORTED, "compiling PTX is switched off. Unset CUDA_DISABLE_PTX_JIT") \
  X(CUDA_ERROR_CONTAINED, 226, ERR_DEVICE_LOST, "the GPU contained a hardware fault") \
  X(CUDA_ERROR_INVALID_SOURCE, 300, ERR_ARGUMENT, "the image's code is not valid for this GPU") \
  X(CUDA_ERROR_OPERATING_SYSTEM, 304, ERR_DRIVER, "a system call failed inside the driver") \
  X(CUDA_ERROR_INVALID_HANDLE, 400, ERR_ARGUMENT, "a handle is not valid, or belongs to another GPU") \
  X(CUDA_ERROR_ILLEGAL_STATE, 401, ERR_ARGUMENT, "the object is not in a state that allows it") \
  X(CUDA_ERROR_NOT_FOUND, 500, ERR_NOT_FOUND, "the driver found no such thing") \
  X(CUDA_ERROR_NOT_READY, 600, ERR_DRIVER, "the work has not finished") \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700, ERR_DEVICE_LOST, "a kernel used an illegal address") \
  X(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701, ERR_ARGUMENT, "the block needs more registers than the GPU has. Use fewer threads in a block") \
  X(CUDA_ERROR_LAUNCH_TIMEOUT, 702, ERR_DEVICE_LOST, "a kernel ran past the display's time limit") \
  X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709, ERR_DEVICE_LOST, "other code reset the device") \
  X(CUDA_ERROR_ASSERT, 710, ERR_DEVICE_LOST, "an assertion failed in a kernel") \
  X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712, ERR_ARGUMENT, "some of the memory is registered already") \
  X(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, 713, ERR_ARGUMENT, "the memory is not registered") \
  X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714, ERR_DEVICE_LOST, "a kernel overflowed or damaged its stack") \
  X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715, ERR_DEVICE_LOST, "a kernel ran an illegal instruction") \
  X(CUDA_ERROR_MISALIGNED_ADDRESS, 716, ERR_DEVICE_LOST, "a kernel used a misaligned address") \
  X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717, ERR_DEVICE_LOST, "a kernel used an address in the wrong address space") \
  X(CUDA_ERROR_INVALID_PC, 718, ERR_DEVICE_LOST, "a kernel jumped to an invalid address") \
  X(CUDA_ERROR_LAUNCH_FAILED, 719, ERR_DEVICE_LOST, "a kernel trapped or faulted") \
  X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721, ERR_DEVICE_LOST, "a kernel ended without freeing its tensor memory") \
  X(CUDA_ERROR_NOT_PERMITTED, 800, ERR_DRIVER, "it is not permitted here; a host call must not use CUDA") \
  X(CUDA_ERROR_NOT_SUPPORTED, 801, ERR_UNSUPPORTED, "this GPU or platform does not support it") \
  X(CUDA_ERROR_SYSTEM_NOT_READY, 802, ERR_DRIVER, "the system is not ready. On a machine with NVSwitch, start nvidia-fabricmanager") \
  X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803, ERR_NO_DRIVER, "it does not match the kernel's NVIDIA module. Reboot after a driver update, or take a compat folder out of LD_LIBRARY_PATH") \
  X(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804, ERR_NO_DRIVER, "it is the forward-compatibility package, which this GPU does not support. Remove cuda-compat, or update the driver") \
  X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810, ERR_DEVICE_LOST, "the MPS server ended this client") \
  X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900, ERR_CAPTURE, "it is not allowed while a stream captures") \
  X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901, ERR_CAPTURE, "an earlier call ruined the capture") \
  X(CUDA_ERROR_STREAM_CAPTURE_MERGE, 902, ERR_CAPTURE, "it would merge two captures") \
  X(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, 903, ERR_CAPTURE, "the capture began on another stream") \
  X(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, 904, ERR_CAPTURE, "a stream was forked from the capture and never joined back") \
  X(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 905, ERR_CAPTURE, "a capture can't wait for work outside it") \
  X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906, ERR_CAPTURE, "the legacy stream can't be used while a blocking stream captures") \
  X(CUDA_ERROR_CAPTURED_EVENT, 907, ERR_CAPTURE, "the event was last recorded inside a capture") \
  X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908, ERR_CAPTURE, "the capture belongs to another thread") \
  X(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, 910, ERR_DRIVER, "the graph has changed too much to be updated") \
  X(CUDA_ERROR_EXTERNAL_DEVICE, 911, ERR_DEVICE_LOST, "an external device that the GPU waited for failed") \
  X(CUDA_ERROR_UNKNOWN, 999, ERR_DRIVER, "the driver gave no reason. See the kernel's log (dmesg)")

#define DRIVER_CONSTANTS(X) \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1) \
  X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2) \
  X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 3) \
  X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 4) \
  X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5) \
  X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6) \
  X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7) \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8) \
  X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10) \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39) \
  X(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 41) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 88) \
  X(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89) \
  X(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 91) \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 102) \
  X(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 110) \
  X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0) \
  X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1) \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(CU_POINTER_ATTRIBUTE_CONTEXT, 1) \
  X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
  X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3) \
  X(CU_POINTER_ATTRIBUTE_HOST_POINTER, 4) \
  X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) \
  X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
  X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
  X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12) \
  X(CU_DEVICE_CPU, -1) \
  X(CU_DEVICE_INVALID, -2) \
  X(CU_MEM_ATTACH_GLOBAL, 1) \
  X(CU_MEM_ADVISE_SET_READ_MOSTLY, 1) \
  X(CU_MEM_ADVISE_UNSET_READ_MOSTLY, 2) \
  X(CU_MEM_ADVISE_SET_PREFERRED_LOCATION, 3) \
  X(CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, 4) \
  X(CU_MEM_ADVISE_SET_ACCESSED_BY, 5) \
  X(CU_MEM_ADVISE_UNSET_ACCESSED_BY, 6) \
  X(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, 1) \
  X(CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, 2) \
  X(CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, 3) \
  X(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, 4) \
  X(CU_MEMHOSTALLOC_WRITECOMBINED, 4) \
  X(CU_MEMORYTYPE_HOST, 1) \
  X(CU_MEMORYTYPE_DEVICE, 2) \
  X(CU_MEMORYTYPE_UNIFIED, 4) \
  X(CU_MEMHOSTALLOC_PORTABLE, 1) \
  X(CU_MEMHOSTALLOC_DEVICEMAP, 2) \
  X(CU_MEMHOSTREGISTER_PORTABLE, 1) \
  X(CU_MEMHOSTREGISTER_DEVICEMAP, 2) \
  X(CU_MEM_ALLOCATION_TYPE_PINNED, 1) \
  X(CU_MEM_LOCATION_TYPE_DEVICE, 1) \
  X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3) \
  X(CU_MEM_ALLOC_GRANULARITY_MINIMUM, 0) \
  X(CU_STREAM_NON_BLOCKING, 1) \
  X(CU_STREAM_CAPTURE_MODE_GLOBAL, 0) \
  X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1) \
  X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
  X(CU_STREAM_CAPTURE_STATUS_NONE, 0) \
  X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1) \
  X(CU_STREAM_CAPTURE_STATUS_INVALIDATED, 2) \
  X(CU_STREAM_SET_CAPTURE_DEPENDENCIES, 1) \
  X(CU_EVENT_DISABLE_TIMING, 2) \
  X(CU_EVENT_RECORD_EXTERNAL, 1) \
  X(CU_EVENT_WAIT_EXTERNAL, 1) \
  X(CU_GRAPH_NODE_TYPE_KERNEL, 0) \
  X(CU_GRAPH_NODE_TYPE_MEMCPY, 1) \
  X(CU_GRAPH_NODE_TYPE_MEMSET, 2) \
  X(CU_GRAPH_NODE_TYPE_HOST, 3) \
  X(CU_GRAPH_NODE_TYPE_GRAPH, 4) \
  X(CU_GRAPH_NODE_TYPE_EMPTY, 5) \
  X(CU_GRAPH_NODE_TYPE_WAIT_EVENT, 6) \
  X(CU_GRAPH_NODE_TYPE_EVENT_RECORD, 7) \
  X(CU_GRAPH_NODE_TYPE_CONDITIONAL, 13) \
  X(CU_GRAPH_COND_TYPE_IF, 0) \
  X(CU_GRAPH_COND_TYPE_WHILE, 1) \
  X(CU_GRAPH_COND_ASSIGN_DEFAULT, 1) \
  X(CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, 1) \
  X(CU_GRAPH_USER_OBJECT_MOVE, 1) \
  X(CU_JIT_ERROR_LOG_BUFFER, 5) \
  X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)

#define COMPILER_CONSTANTS(X) \
  X(NVRTC_SUCCESS, 0) \
  X(NVRTC_ERROR_OUT_OF_MEMORY, 1) \
  X(NVRTC_ERROR_INVALID_INPUT, 3) \
  X(NVRTC_ERROR_INVALID_OPTION, 5) \
  X(NVRTC_ERROR_COMPILATION, 6) \
  X(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE, 7)
// clang-format on

#endif
