#include "scenario.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MOST_OFFSET = 4096, FIXED_BYTES = 65536 /* what a scenario may move whatever the stage says */ };

struct scenario_kernels kernels;

const scenario *scenario_at(size_t nth) {
  const scenario *const lists[] = {memory_scenarios, kernel_scenarios, graph_scenarios};
  for (size_t i = 0; i < COUNT_OF(lists); i++)
    for (const scenario *each = lists[i]; each->name; each++)
      if (!nth--) return each;
  return nullptr;
}

bool scenario_can_run(const scenario *which) {
  return cupr_device_has(gpu, which->needs[0]) && cupr_device_has(gpu, which->needs[1]);
}

void scenarios_start(void) {
  test_begin(nullptr);
  kernels = (struct scenario_kernels){kernel("add"), kernel("reverse")};
}

stage *stage_new(uint64_t seed, size_t bytes) {
  stage *const made = calloc(1, sizeof *made);
  assert_non_null(made);
  made->bytes = bytes;
  made->data = random_bytes(bytes + FIXED_BYTES + MOST_OFFSET, seed);
  made->back = random_bytes(bytes + FIXED_BYTES, ~seed); /* touched, so that a soak does not seem to grow */
  made->wide = random_bytes(2 * MIB, seed);
  made->salt = (unsigned)next_random(&seed);
  made->file = memfd_create("scenario", MFD_CLOEXEC);
  assert_true(made->back && made->file >= 0);
  return made;
}

void stage_free(stage *on) {
  assert_int_equal(on->lent, 0);
  close(on->file);
  free(on->data);
  free(on->back);
  free(on->wide);
  free(on);
}

cupr_status stage_run(stage *on, const scenario *which) {
  on->salt += 0x9e3779b1;
  CUPR_TRY(cupr_stream_create(gpu, nullptr, &on->made.streams[0]));
  return which->run(on, &on->made);
}

/* Only a lack of memory leaves a block live after a failed free. */
static bool freed(cupr_stream *by, void *block) {
  cupr_pointer_info info;
  const cupr_status status = by ? cupr_free(by, block) : cupr_release(block);
  return status != CUPR_ERR_OUT_OF_MEMORY || cupr_pointer_describe(block, &info) || !info.ours;
}

void stage_clear(stage *on) {
  props *const made = &on->made, left = {};
  cupr_replay_destroy(made->replay);
  cupr_capture_abort(made->streams[0]);
  for (size_t i = 0; i < COUNT_OF(made->blocks); i++)
    if (!freed(made->streams[0], made->blocks[i])) left.blocks[i] = made->blocks[i];
  if (made->registered && cupr_memory_unregister(made->registered)) left.registered = made->registered;
  cupr_module_destroy(made->module);
  cupr_array_destroy(made->array);
  cupr_pool_destroy(made->pool);
  for (size_t i = 0; i < COUNT_OF(made->streams); i++) cupr_stream_destroy(made->streams[i]);
  for (size_t i = 0; i < COUNT_OF(made->events); i++) cupr_event_destroy(made->events[i]);
  for (size_t i = 0; i < COUNT_OF(made->graphs); i++) cupr_graph_destroy(made->graphs[i]);
  for (size_t i = 0; i < COUNT_OF(made->images); i++) cupr_image_destroy(made->images[i]);
  for (size_t i = 0; i < COUNT_OF(made->textures); i++) cupr_texture_destroy(made->textures[i]);
  *made = left;
}

void stage_play(stage *on, const scenario *which) {
  if (stage_run(on, which)) fail_msg("%s: %s", which->name, cupr_error_message());
  stage_clear(on);
}

void play_or_be_refused(const char *words) {
  stage *const on = stage_new(1, KIB);
  const scenario *each;
  for (size_t i = 0; (each = scenario_at(i)); i++) {
    if (each->compiles) continue;
    const cupr_status status = stage_run(on, each);
    if (scenario_can_run(each) ? status != CUPR_OK
                               : status != CUPR_ERR_UNSUPPORTED || !strstr(cupr_error_message(), words))
      fail_msg("%s gave %s: %s", each->name, cupr_status_name(status), status ? cupr_error_message() : "");
    stage_clear(on);
  }
  stage_free(on);
}

void mark_message(void) { REFUSED("`device` is NULL", cupr_device_sync(nullptr)); }

bool message_is_marked(void) { return strstr(cupr_error_message(), "`device` is NULL"); }

const unsigned char *fresh_data(const stage *on) { return on->data + on->salt % MOST_OFFSET; }

cupr_status check_copy(stage *on, cupr_stream *by, const void *memory, const void *wanted, size_t bytes) {
  memset(on->back, (int)on->salt, bytes);
  CUPR_TRY(cupr_copy(by, on->back, memory, bytes));
  expect_same(on->back, wanted, bytes);
  return CUPR_OK;
}

cupr_status check_word(stage *on, const void *memory, unsigned wanted) {
  return check_copy(on, on->made.streams[0], memory, &wanted, sizeof wanted);
}

cupr_status make_word(stage *on, void **memory) {
  CUPR_TRY(cupr_alloc(on->made.streams[0], sizeof on->salt, nullptr, memory));
  return cupr_fill(on->made.streams[0], *memory, &on->salt, sizeof on->salt, 1);
}

cupr_status add_to(cupr_stream *by, void *word, unsigned amount) {
  return CUPR_LAUNCH(by, kernels.add, CUPR_GRID(1, 1), word, 1, amount);
}

cupr_status pass_on(stage *on, cupr_stream *from, cupr_stream *to) {
  if (!on->made.events[0]) CUPR_TRY(cupr_event_create(gpu, nullptr, &on->made.events[0]));
  CUPR_TRY(cupr_event_record(on->made.events[0], from));
  return cupr_stream_wait(to, on->made.events[0]);
}
