#include "graph/shapes.h"

#include "graph/node.h"
#include "memory/backing.h"
#include "memory/cache.h"

#include <string.h>

/* The host holds and patches a launch in 0.25 us and the GPU runs it in 1, so each chunk can be four times the last
 * and still be ready in time. Each extra graph costs the GPU 1.3 us. */
enum { FIRST_CHUNK = 8, CHUNK_GROWTH = 4 };

/* Holding is suspect once it takes longer than this, which is less than plain launches do. */
enum { PATIENCE_NS = 10000, PATIENCE_NS_EACH = 2000 };

enum { PASSES_AFTER_A_REFUSAL = 16, PASSES_WHILE_FULL = 64, BYTES_OF_A_NODE = 2048, WORD = sizeof(uint64_t) };
constexpr size_t MOST_BYTES = 64 * MIB;

typedef struct chunk_graph {
  CUgraph graph;
  CUgraphExec executable;
  bool names_memory; /* it has copies or fills, which the driver ties to the memory that is at an address */
  uint64_t epoch;
  size_t count;
  struct {
    CUgraphNode node;
    uint64_t version;
  } nodes[];
} chunk_graph;

struct step {
  uint64_t shape;
  step *sibling, *children;
  uint64_t version; /* of the values */
  work item;
  chunk_graph *graph; /* of the chunk that ends here */
  int sightings;      /* of that chunk; negative after the driver has refused it */
  step *next_of_all;
  /* A launch's values follow: their addresses, their sizes, and then the bytes. */
};

/* Pageable memory is read at once, and the driver ties a copy or fill to memory that other code could swap unseen. */
bool shapes_can_hold(const work *item) {
  if (item->kind == WORK_COPY) return item->copy.route == ROUTE_ANY && item->touched[0] && item->touched[1];
  return (item->kind == WORK_LAUNCH && !item->launch.extras) ||
         (item->kind == WORK_FILL && item->touched[0] && !item->fill.rows);
}

/* The driver does not patch a copy or fill to another kind of memory, or to another GPU's. */
static uint64_t class_of(const resource *touched) {
  const segment *const memory = ((const block *)touched)->segment;
  return (uint64_t)memory->memory.device->ordinal * MEMORY_KINDS + memory->kind;
}

static uint64_t shape_of(const work *item) {
  const uint64_t detail = item->kind == WORK_LAUNCH ? item->launch.kernel->serial
                          : item->kind == WORK_COPY ? class_of(item->touched[0]) << 16 | class_of(item->touched[1])
                                                    : class_of(item->touched[0]) << 16 | item->fill.width;
  return detail << 4 | item->kind;
}

static bool matches(const step *known, uint64_t shape, const work *item) {
  if (known->shape != shape) return false;
  const launch_work *const launch = &item->launch;
  return item->kind != WORK_LAUNCH || launch->kernel->checked ||
         (launch->count == known->item.launch.count &&
          !memcmp(launch->parameters, known->item.launch.parameters, launch->count * sizeof(parameter)));
}

/* Copies, and returns whether that changed anything. With a constant size these are single instructions. */
static inline bool renew(void *to, const void *from, size_t bytes) {
  const bool differs = memcmp(to, from, bytes) != 0;
  if (differs) memcpy(to, from, bytes);
  return differs;
}

static bool renew_launch(launch_work *kept, const launch_work *launch) {
  bool changed = renew(kept->grid, launch->grid, sizeof kept->grid);
  changed |= renew(kept->block, launch->block, sizeof kept->block);
  changed |= renew(&kept->shared_bytes, &launch->shared_bytes, sizeof kept->shared_bytes);
  for (uint32_t i = 0; i < launch->count; i++) {
    void *const to = kept->values[i], *const from = launch->values[i];
    const uint32_t bytes = launch->parameters[i].bytes;
    changed |= bytes == WORD       ? renew(to, from, WORD)
               : bytes == WORD / 2 ? renew(to, from, WORD / 2)
                                   : renew(to, from, bytes);
  }
  return changed;
}

static void renew_step(step *known, const work *item) {
  work *const kept = &known->item;
  if (item->kind == WORK_LAUNCH) {
    known->version += renew_launch(&kept->launch, &item->launch);
  } else if (item->kind == WORK_FILL) {
    known->version += renew(&kept->fill, &item->fill, sizeof kept->fill);
  } else {
    known->version +=
        kept->copy.to != item->copy.to || kept->copy.from != item->copy.from || kept->copy.bytes != item->copy.bytes;
    kept->copy = item->copy;
  }
}

SLOW_PATH static step *new_step(shapes *known, uint64_t shape, const work *item) {
  const uint32_t count = item->kind == WORK_LAUNCH ? item->launch.count : 0;
  size_t bytes = sizeof(step) + count * (sizeof(void *) + sizeof(parameter));
  for (uint32_t i = 0; i < count; i++) bytes += round_up(item->launch.parameters[i].bytes, WORD);
  step *const made = known->bytes < MOST_BYTES ? calloc(1, bytes) : nullptr;
  if (!made) return nullptr;
  *made = (step){.shape = shape, .sibling = *known->next, .item = *item, .next_of_all = known->all};
  made->item.touched = nullptr;
  made->item.touched_count = 0;
  if (item->kind == WORK_LAUNCH) {
    void **const values = made->item.launch.values = (void **)(made + 1);
    parameter *const parameters = (parameter *)(values + count);
    char *value = (char *)(parameters + count);
    for (uint32_t i = 0; i < count; value += round_up(parameters[i++].bytes, WORD)) {
      parameters[i] = item->launch.parameters[i];
      values[i] = value;
    }
    made->item.launch.parameters = parameters;
  }
  known->bytes += bytes;
  return *known->next = known->all = made;
}

/* From here to send_held, the stream's context is current. */

static void drop_graph(shapes *known, step *end) {
  chunk_graph *const chunk = end->graph;
  if (!chunk) return;
  if (chunk->executable) cu.cuGraphExecDestroy(chunk->executable);
  if (chunk->graph) cu.cuGraphDestroy(chunk->graph);
  known->bytes -= chunk->count * BYTES_OF_A_NODE;
  free(chunk);
  end->graph = nullptr;
}

static CUresult build_graph(shapes *known, const cupr_device *device, step *end) {
  chunk_graph *const chunk = end->graph = calloc(1, sizeof *chunk + known->held_count * sizeof *chunk->nodes);
  if (!chunk) return RESULT_NO_HOST_MEMORY;
  chunk->count = known->held_count;
  chunk->epoch = backing_epoch;
  known->bytes += chunk->count * BYTES_OF_A_NODE;
  CUresult result = cu.cuGraphCreate(&chunk->graph, 0);
  if (result) chunk->graph = nullptr;
  for (size_t i = 0; i < chunk->count && !result; i++) {
    const step *const held = known->held[i];
    result = node_add(device, chunk->graph, &held->item, i ? &chunk->nodes[i - 1].node : nullptr, i > 0,
                      &chunk->nodes[i].node);
    chunk->nodes[i].version = held->version;
    chunk->names_memory |= held->item.kind != WORK_LAUNCH;
  }
  return result ? result : driver_instantiate(chunk->graph, &chunk->executable);
}

static CUresult patch_graph(const shapes *known, const cupr_device *device, chunk_graph *chunk, pass_report *report) {
  for (size_t i = 0; i < chunk->count; i++) {
    const step *const held = known->held[i];
    if (chunk->nodes[i].version == held->version) continue;
    const CUresult result = node_patch(device, chunk->executable, chunk->nodes[i].node, &held->item);
    if (result) return result;
    chunk->nodes[i].version = held->version;
    report->patches++;
  }
  return CUDA_SUCCESS;
}

/* A chunk gets its graph when it is seen for the second time. */
static bool send_as_graph(shapes *known, const cupr_stream *stream, step *end, pass_report *report) {
  if (end->graph && end->graph->names_memory && end->graph->epoch != backing_epoch) drop_graph(known, end);
  if (!end->graph && (end->sightings < 1 || known->bytes >= MOST_BYTES)) {
    fall_short(report, end->sightings < 0 ? SHORTFALL_REFUSED : end->sightings < 1 ? SHORTFALL_NEW : SHORTFALL_FULL);
    end->sightings += end->sightings < 1;
    return false;
  }
  const CUresult result =
      end->graph ? patch_graph(known, stream->device, end->graph, report) : build_graph(known, stream->device, end);
  if (!result && !cu.cuGraphLaunch(end->graph->executable, stream->handle)) return ++report->graph_launches;
  drop_graph(known, end);
  end->sightings = -PASSES_AFTER_A_REFUSAL;
  fall_short(report, SHORTFALL_REFUSED);
  return false;
}

/* As on the plain path, work that the driver refuses does not stop the work after it. */
static CUresult send(shapes *known, const cupr_stream *stream, bool whole_chunk, pass_report *report) {
  if (whole_chunk && send_as_graph(known, stream, known->last, report)) return CUDA_SUCCESS;
  CUresult first = CUDA_SUCCESS;
  for (size_t i = 0; i < known->held_count; i++) {
    const CUresult result = WITH_IDLE_ROOM(stream->device, work_issue(&known->held[i]->item, stream->handle));
    if (!first) first = result;
  }
  return first;
}

SLOW_PATH static void send_held(shapes *known, const cupr_stream *stream, bool whole_chunk, pass_report *report) {
  if (!known->held_count) return;
  report->delayed |= os_nanoseconds() - known->held_since > PATIENCE_NS + known->held_count * PATIENCE_NS_EACH;
  const CUresult result = ON_DEVICE(stream->device, send(known, stream, whole_chunk, report));
  if (!report->error) report->error = result;
  known->held_count = 0;
}

static void end_chunk(shapes *known, const cupr_stream *stream, pass_report *report) {
  if (known->held_count)
    send_held(known, stream, true, report);
  else if (known->in_chunk && !known->lost)
    known->last->sightings = 1;
  known->in_chunk = 0;
}

/* The latest match goes to the front of its list. */
static step *find_step(shapes *known, uint64_t shape, const work *item) {
  step **link = known->next;
  while (*link && !matches(*link, shape, item)) link = &(*link)->sibling;
  step *const found = *link;
  if (found && link != known->next) {
    *link = found->sibling;
    found->sibling = *known->next;
    *known->next = found;
  }
  return found;
}

/* A new step has no children, so the rest of its segment is new too, and a chunk is held either whole or not at all. */
HOT_PATH CUresult shapes_accept(shapes *known, const cupr_stream *stream, const work *item, pass_report *report) {
  if (known->lost) return stream_issue(stream, item);
  if (!known->next) {
    known->next = &known->roots[known->segment++ % SEGMENT_ROOTS];
    known->chunk_length = FIRST_CHUNK;
  }
  const uint64_t shape = shape_of(item);
  step *found = find_step(known, shape, item);
  CUresult result = CUDA_SUCCESS;
  ++*(found ? &report->known_steps : &report->new_steps);
  if (found) {
    if (!known->held_count) known->held_since = os_nanoseconds();
    renew_step(known->held[known->held_count++] = found, item);
  } else {
    send_held(known, stream, false, report);
    result = stream_issue(stream, item);
    known->lost = !(found = new_step(known, shape, item));
    fall_short(report, found ? SHORTFALL_NEW : SHORTFALL_FULL);
    if (!found) return result;
  }
  known->last = found;
  known->next = &found->children;
  if (++known->in_chunk == known->chunk_length) {
    end_chunk(known, stream, report);
    known->chunk_length = min_size(CHUNK_GROWTH * known->chunk_length, LONGEST_CHUNK);
  }
  return result;
}

void shapes_flush(shapes *known, const cupr_stream *stream, pass_report *report) {
  end_chunk(known, stream, report);
  known->next = nullptr;
  known->lost = false;
}

static CUresult drop_graphs(shapes *known) {
  for (step *each = known->all; each; each = each->next_of_all) drop_graph(known, each);
  return CUDA_SUCCESS;
}

void shapes_forget(shapes *known, cupr_device *device) {
  if (known->all) ON_DEVICE(device, drop_graphs(known));
  for (step *each = known->all, *next; each; each = next) {
    next = each->next_of_all;
    free(each->graph); /* still there on a lost device */
    free(each);
  }
  memset(known->roots, 0, sizeof known->roots);
  known->all = nullptr;
  known->bytes = 0;
}

/* When it is full of shapes that have not come back, starting afresh makes room for those that do. */
void shapes_rewind(shapes *known, cupr_device *device, bool had_room) {
  known->segment = 0;
  if (known->bytes >= MOST_BYTES && !had_room && ++known->full_passes % PASSES_WHILE_FULL == 0)
    shapes_forget(known, device);
}
