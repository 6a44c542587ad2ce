/* DLPack's tensors, by its own header. */
#include "memory/place.h"
#include "stream/capture.h"

#include <cuprum/dlpack.h>

#ifdef HAVE_DLPACK
#include <dlpack/dlpack.h>
#include <stdckdint.h>

typedef struct loan {
  retiring life;
  DLManagedTensor managed;
  keep block;
  int64_t sizes[]; /* the shape, and then the strides */
} loan;

/* The bytes that a tensor reaches, below and from its data. */
typedef struct reach {
  size_t below, bytes;
} reach;

static cupr_status measure(const cupr_tensor *tensor, reach *found) {
  if (tensor->rank < 0 || tensor->rank > CUPR_MAX_RANK || (tensor->rank && !tensor->shape))
    return REFUSE("a tensor needs a rank from 0 to %d, and a shape", CUPR_MAX_RANK);
  if (!tensor->bits) return REFUSE("a tensor's elements need a number of bits");
  int64_t low = 0, high = 1, dense = 1, bits = (int64_t)tensor->bits * (tensor->lanes ? tensor->lanes : 1);
  bool overflow = false, empty = false;
  for (int axis = tensor->rank; axis-- > 0;) {
    const int64_t size = tensor->shape[axis];
    int64_t step;
    if (size < 0) return REFUSE("axis %d of the tensor has a negative size", axis);
    empty |= !size;
    overflow |= ckd_mul(&step, size - 1, tensor->strides ? tensor->strides[axis] : dense);
    overflow |= step < 0 ? ckd_sub(&low, low, step) : ckd_add(&high, high, step);
    overflow |= ckd_mul(&dense, dense, size);
  }
  overflow |= ckd_mul(&low, low, bits);
  overflow |= ckd_mul(&high, high, bits);
  *found = empty ? (reach){} : (reach){((size_t)low + 7) / 8, ((size_t)low + 7) / 8 + ((size_t)high + 7) / 8};
  return overflow && !empty ? REFUSE("the tensor's size overflows") : CUPR_OK;
}

/* Consumers run the deleter with their own work still queued, on streams that we can't see, of any GPU. */
static CUresult dispose(void *owner) {
  loan *const over = owner;
  const CUresult result = over->block.count ? devices_drain() : CUDA_SUCCESS;
  ledger_lock();
  if (over->block.count) ((block *)over->block.holds->resource)->loans--;
  ledger_unlock();
  keep_drop(&over->block, nullptr);
  free(over);
  return result;
}

static void end_loan(DLManagedTensor *managed) {
  if (!process_barred()) retiring_end(&((loan *)managed->manager_ctx)->life);
}

static loan *new_loan(const cupr_tensor *tensor, const place *memory, cupr_device *device) {
  static const DLDeviceType types[MEMORY_KINDS] = {kDLCUDA, kDLCUDAManaged, kDLCUDAHost, kDLCUDAHost, kDLCPU};
  const size_t rank = (size_t)tensor->rank;
  loan *const made = calloc(1, sizeof *made + 2 * rank * sizeof(int64_t));
  if (!made) return nullptr;
  retiring_init(&made->life, device, dispose, false);
  int64_t *const strides = made->sizes + rank;
  for (size_t axis = rank; axis-- > 0;) {
    made->sizes[axis] = tensor->shape[axis];
    strides[axis] = tensor->strides   ? tensor->strides[axis]
                    : axis + 1 < rank ? (int64_t)((uint64_t)strides[axis + 1] * (uint64_t)tensor->shape[axis + 1])
                                      : 1;
  }
  made->managed = (DLManagedTensor){{.data = tensor->data,
                                     .device = {types[memory->kind], on_host(memory) ? 0 : device->ordinal},
                                     .ndim = tensor->rank,
                                     .dtype = {tensor->type, tensor->bits, tensor->lanes ? tensor->lanes : 1},
                                     .shape = made->sizes,
                                     .strides = strides},
                                    made,
                                    end_loan};
  return made;
}

/* Adds the uses that the block can't name. Work through a graph or texture that holds it can be on any stream; and
 * other code may have queued work on the stream that the block was allocated on. */
static bool add_unseen_uses(const block *lent, use_set *uses) {
  for (timeline *line = timeline_first(); line; line = line->next)
    if ((lent->resource.holds > lent->loans && line->device == lent->segment->memory.device) ||
        (line == lent->home && line->exposed))
      if (!uses_add(uses, timeline_now(line))) return false;
  return true;
}

static CUresult hold_and_order(loan *made, const place *memory, cupr_stream *consumer) {
  use_set uses = {};
  ledger_lock();
  const bool noted = uses_add_all(&uses, &memory->block->uses) &&
                     add_unseen_uses((const block *)memory->block, &uses) && keep_add(&made->block, memory->block);
  if (noted) ((block *)memory->block)->loans++;
  uses_close(&uses);
  ledger_unlock();
  CUresult result = noted ? CUDA_SUCCESS : RESULT_NO_HOST_MEMORY;
  for (uint32_t i = 0; i < uses.count && !result; i++)
    result = consumer ? stream_follow(consumer, uses_of(&uses)[i]) : timeline_await(uses_of(&uses)[i]);
  uses_clear(&uses);
  return result;
}

cupr_status cupr_dlpack_export(cupr_stream *consumer, const cupr_tensor *tensor, struct DLManagedTensor **managed) {
  NEED_OUTPUT(managed);
  NEED(tensor);
  NEED_RESERVED_ZERO(tensor);
  CUPR_TRY(process_start());
  if (consumer) NEED_STREAM(consumer);
  if (consumer && stream_capturing(consumer))
    return FAIL(CUPR_ERR_CAPTURE, "cannot export a tensor to a stream that is capturing. Export it before the capture");
  reach whole;
  CUPR_TRY(measure(tensor, &whole));
  place memory = {.address = (uintptr_t)tensor->data - whole.below};
  places_find(&memory, 1);
  if (whole.bytes && !memory.block)
    return REFUSE("the tensor at %p does not lie in a live block of cuprum's", tensor->data);
  if (whole.bytes) CUPR_TRY(place_check_range(memory.device, &memory, whole.bytes, "the tensor"));
  if (whole.bytes && !memory.block) return REFUSE("the tensor at %p starts past the end of its block", tensor->data);
  if (!memory.block)
    memory = (place){.kind = CUPR_MEMORY_DEVICE, .device = consumer ? consumer->device : device_in_use()};

  retired_keep_few(memory.device);
  loan *const made = new_loan(tensor, &memory, memory.device);
  const CUresult result = !made          ? RESULT_NO_HOST_MEMORY
                          : memory.block ? hold_and_order(made, &memory, consumer)
                                         : CUDA_SUCCESS;
  if (made && result) end_loan(&made->managed);
  CUPR_TRY(CHECK(result, "cannot export the tensor"));
  *managed = &made->managed;
  return CUPR_OK;
}

cupr_status cupr_dlpack_import(const struct DLManagedTensor *managed, cupr_tensor *tensor) {
  NEED_OUTPUT(tensor);
  NEED(managed);
  const DLTensor *const given = &managed->dl_tensor;
  const DLDeviceType type = given->device.device_type;
  if (type != kDLCPU && type != kDLCUDA && type != kDLCUDAHost && type != kDLCUDAManaged)
    return FAIL(CUPR_ERR_UNSUPPORTED,
                "the tensor is on a device of DLPack's type %d, which CUDA can't reach. If it is a "
                "DLManagedTensorVersioned, ask for the unversioned form",
                (int)type);
  const cupr_tensor found = {(void *)((uintptr_t)given->data + given->byte_offset),
                             given->dtype.code,
                             given->dtype.bits,
                             given->dtype.lanes,
                             given->ndim,
                             given->shape,
                             given->strides,
                             {0}};
  reach whole;
  CUPR_TRY(measure(&found, &whole));
  place memory = {.address = (uintptr_t)found.data - whole.below};
  if (whole.bytes) {
    CUPR_TRY(process_start());
    places_find(&memory, 1);
    CUPR_TRY(place_check_range(device_in_use(), &memory, whole.bytes, "the tensor"));
    if (type == kDLCUDA ? memory.kind == CUPR_MEMORY_PAGEABLE : memory.kind == CUPR_MEMORY_DEVICE)
      return REFUSE("the tensor says that it is %s, but %p is %s",
                    type == kDLCUDA ? "on a GPU" : "where the CPU can reach it", found.data,
                    type == kDLCUDA ? "memory that CUDA does not know. It may have been freed" : "device memory");
  }
  *tensor = found;
  return CUPR_OK;
}

static void do_nothing(void *) {}

static void run_deleter(void *managed) { ((DLManagedTensor *)managed)->deleter(managed); }

cupr_status cupr_dlpack_release(cupr_stream *stream, struct DLManagedTensor *managed) {
  return managed && managed->deleter ? cupr_stream_call_owning(stream, do_nothing, managed, run_deleter) : CUPR_OK;
}

#else

static cupr_status refuse(void) {
  return FAIL(CUPR_ERR_UNSUPPORTED,
              "cuprum was built without DLPack. Install dlpack/dlpack.h (libdlpack-dev), and build it again");
}

cupr_status cupr_dlpack_export(cupr_stream *, const cupr_tensor *, struct DLManagedTensor **managed) {
  NEED_OUTPUT(managed);
  return refuse();
}

cupr_status cupr_dlpack_import(const struct DLManagedTensor *, cupr_tensor *tensor) {
  NEED_OUTPUT(tensor);
  return refuse();
}

cupr_status cupr_dlpack_release(cupr_stream *, struct DLManagedTensor *managed) { return managed ? refuse() : CUPR_OK; }

#endif
