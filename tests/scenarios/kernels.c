/* Compiling, launching, and ordering work. */
#include "scenario.h"

static const char SOURCE[] = "__device__ unsigned step = 7;\n"
                             "template <int N> __global__ void climb(unsigned *to) { *to += N * step; }";
static const char *const NAMES[] = {"climb<3>", nullptr};

SCENARIO(launches) {
  cupr_occupancy best;
  size_t shared;
  CUPR_TRY(make_word(on, &made->blocks[0]));
  CUPR_TRY(cupr_kernel_best_block(kernels.add, nullptr, &best));
  CUPR_TRY(cupr_kernel_available_shared(kernels.reverse, 32, 1, nullptr, &shared));
  CUPR_TRY(CUPR_LAUNCH(OWN, kernels.reverse, CUPR_CONFIG(1, .block.x = 1, .shared_bytes = shared), made->blocks[0]));
  CUPR_TRY(CUPR_LAUNCH(OWN, kernels.add, CUPR_CONFIG(1, .shared_bytes = 4), made->blocks[0], 1, 2));
  CUPR_TRY(CUPR_LAUNCH(OWN, kernels.add, CUPR_CONFIG(1, .block.x = 1, .cooperative = true), made->blocks[0], 1, 3));
  return check_word(on, made->blocks[0], on->salt + 5);
}

SCENARIO(clusters_and_priority) {
  cupr_cluster_occupancy room;
  CUPR_TRY(make_word(on, &made->blocks[0]));
  CUPR_TRY(cupr_kernel_clusters(kernels.add, 1, 0, nullptr, &room));
  CUPR_TRY(CUPR_LAUNCH(OWN, kernels.add, CUPR_CONFIG(2, .block.x = 1, .cluster.x = 2, .priority = 1), made->blocks[0],
                       1, 2));
  return check_word(on, made->blocks[0], on->salt + 2);
}

static void count(void *counter) { ++*(unsigned *)counter; }
static void give_back(void *on) { ((stage *)on)->lent--; }
static void ignore(void *) {}

SCENARIO(events_and_host_calls) {
  double seconds;
  bool done;
  CUPR_TRY(cupr_alloc(OWN, sizeof on->salt, &(cupr_memory_options){.kind = CUPR_MEMORY_PINNED}, &made->blocks[0]));
  CUPR_TRY(cupr_stream_create(gpu, &(cupr_stream_options){.priority = 1}, &made->streams[1]));
  CUPR_TRY(cupr_event_create(gpu, &(cupr_event_options){.timing = true}, &made->events[1]));
  CUPR_TRY(cupr_fill(OWN, made->blocks[0], &on->salt, sizeof on->salt, 1));
  CUPR_TRY(pass_on(on, OWN, made->streams[1]));
  CUPR_TRY(cupr_memory_use(made->streams[1], made->blocks[0]));
  CUPR_TRY(cupr_stream_call(made->streams[1], count, made->blocks[0]));
  on->lent++;
  const cupr_status queued = cupr_stream_call_owning(made->streams[1], ignore, on, give_back);
  on->lent -= queued != CUPR_OK;
  CUPR_TRY(queued);
  CUPR_TRY(cupr_event_record(made->events[1], made->streams[1]));
  CUPR_TRY(cupr_event_elapsed(made->events[1], made->events[1], &seconds));
  CUPR_TRY(cupr_event_done(made->events[1], &done));
  assert_true(done && *(unsigned *)made->blocks[0] == on->salt + 1);
  return CUPR_OK;
}

SCENARIO(values) {
  CUPR_TRY(make_word(on, &made->blocks[0]));
  CUPR_TRY(cupr_stream_create(gpu, nullptr, &made->streams[1]));
  CUPR_TRY(pass_on(on, OWN, made->streams[1]));
  CUPR_TRY(cupr_stream_write_value(made->streams[1], made->blocks[0], 4, on->salt + 1));
  CUPR_TRY(cupr_stream_wait_value(OWN, made->blocks[0], 4, CUPR_EQUAL, on->salt + 1));
  CUPR_TRY(add_to(OWN, made->blocks[0], 2));
  return check_word(on, made->blocks[0], on->salt + 3);
}

static cupr_status use_module(stage *on, props *made) {
  cupr_kernel *climb;
  void *step;
  size_t listed;
  CUPR_TRY(cupr_module_kernels(made->module, &climb, 1, &listed));
  CUPR_TRY(cupr_module_kernel(made->module, NAMES[0], &climb));
  CUPR_TRY(cupr_module_variable(made->module, "step", &step, nullptr));
  CUPR_TRY(cupr_copy(OWN, step, &on->salt, sizeof on->salt));
  CUPR_TRY(make_word(on, &made->blocks[0]));
  REFUSED("takes 1", CUPR_LAUNCH(OWN, climb, CUPR_GRID(1, 1)));
  mark_message();
  CUPR_TRY(CUPR_LAUNCH(OWN, climb, CUPR_GRID(1, 1), made->blocks[0]));
  return check_word(on, made->blocks[0], 4 * on->salt);
}

SCENARIO(modules) {
  CUPR_TRY(cupr_module_compile(gpu, SOURCE, &(cupr_compile_options){.name_expressions = NAMES}, &made->module));
  return use_module(on, made);
}

SCENARIO(compiling_anew) {
  const char *symbol;
  char text[200];
  snprintf(text, sizeof text, "#include \"climb.h\"\n// %u", on->salt);
  const cupr_compile_options options = {
      .headers = (const cupr_header[]){{"climb.h", SOURCE}, {0}}, .name_expressions = NAMES, .no_cache = true};
  CUPR_TRY(cupr_compile(gpu, text, &options, &made->images[0]));
  CUPR_TRY(cupr_image_symbol(made->images[0], NAMES[0], &symbol));
  assert_string_equal(symbol, "_Z5climbILi3EEvPj");
  return CUPR_OK;
}

SCENARIO(linking) {
  CUPR_TRY(cupr_compile(gpu, SOURCE, &(cupr_compile_options){.name_expressions = NAMES, .relocatable = true},
                        &made->images[0]));
  CUPR_TRY(cupr_module_link(gpu, made->images, 1, &made->module));
  assert_true(cupr_module_handle(made->module) && on->bytes);
  return CUPR_OK;
}

const scenario kernel_scenarios[] = {{NAMED(launches), .needs = {CUPR_FEATURE_COOPERATIVE}},
                                     {NAMED(clusters_and_priority), .needs = {CUPR_FEATURE_CLUSTERS}},
                                     {NAMED(events_and_host_calls)},
                                     {NAMED(values)},
                                     {NAMED(modules)},
                                     {NAMED(compiling_anew), .compiles = true},
                                     {NAMED(linking), .compiles = true},
                                     {0}};
