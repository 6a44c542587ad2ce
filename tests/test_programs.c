/* Random programs give the same bytes run plainly, replayed, captured, and by a sequential model on the CPU.
 *
 * One seed picks a pass's shape: its calls, streams and buffers. Another picks its values: arguments, grids, sizes and
 * pointers. The program orders its own readers and writers by events, as any must, but frees with no such care. */
#include "support.h"

enum { LASTING = 4, BUFFERS = 8, HOST_BUFFER = 0, WORDS = 96, MOST_STREAMS = 3, PASSES = 9 };

typedef enum mode { PLAIN, REPLAYED, REPLAYED_WITH_FOREIGN_WORK, CAPTURED } mode;

typedef struct program {
  mode mode;
  size_t stream_count;
  bool steady;   /* sizes stay the same from pass to pass */
  bool modelled; /* only the model runs, to follow a graph's second launch */
  cupr_stream *streams[MOST_STREAMS];
  cupr_event *event;
  bool joined[MOST_STREAMS];
  unsigned *memory[BUFFERS], model[BUFFERS][WORDS];
  size_t last_user[BUFFERS];
  uint64_t shape, values;
} program;

#define RUN(p, ...) OK((p)->modelled ? CUPR_OK : (__VA_ARGS__))

static size_t pick(uint64_t *seed, size_t choices) { return next_random(seed) % choices; }

static void order(program *p, size_t later, size_t earlier) {
  if (later == earlier) return;
  RUN(p, cupr_event_record(p->event, p->streams[earlier]));
  RUN(p, cupr_stream_wait(p->streams[later], p->event));
}

static void enter(program *p, size_t on) {
  if (!p->joined[on]) order(p, on, 0);
  p->joined[on] = true;
}

/* A buffer that is ready for the stream; a temporary one is allocated on need. */
static size_t take_buffer(program *p, size_t on, size_t index) {
  enter(p, on);
  if (p->memory[index]) {
    order(p, on, p->last_user[index]);
  } else {
    const size_t allocator = pick(&p->shape, p->stream_count), words = WORDS + 64 * pick(&p->shape, 3);
    enter(p, allocator);
    p->memory[index] = p->model[index];
    RUN(p, CUPR_ALLOC(p->streams[allocator], words, &p->memory[index]));
    RUN(p, cupr_fill(p->streams[on], p->memory[index], "", 1, sizeof p->model[index]));
    memset(p->model[index], 0, sizeof p->model[index]);
  }
  p->last_user[index] = on;
  return index;
}

static void free_buffer(program *p, size_t on, size_t index) {
  if (index < LASTING || !p->memory[index]) return;
  enter(p, on);
  RUN(p, cupr_free(p->streams[on], p->memory[index]));
  p->memory[index] = nullptr;
}

static void launch_mix(program *p, cupr_stream *on, size_t to, size_t from, size_t offset, unsigned count) {
  const bool again = pick(&p->shape, 2), raw = pick(&p->shape, 3) == 0 && p->mode == REPLAYED_WITH_FOREIGN_WORK;
  unsigned salt = (unsigned)next_random(&p->values), *target = p->memory[to] + offset, *source = p->memory[from];
  const unsigned blocks = 1 + (unsigned)pick(&p->values, 3);
  cupr_kernel *const mix = kernel(again ? "mix_again" : "mix");
  if (raw) {
    OK(cupr_memory_use(on, target));
    OK(cupr_memory_use(on, source));
    OK(cupr_device_push(gpu));
    assert_int_equal(RAW(cuLaunchKernel)(cupr_kernel_handle(mix), blocks, 1, 1, 8, 1, 1, 0, cupr_stream_handle(on),
                                         (void *[]){&target, &source, &count, &salt}, nullptr),
                     0);
    OK(cupr_device_pop(gpu));
  } else {
    RUN(p, CUPR_LAUNCH(on, mix, CUPR_GRID(blocks, 8), target, source, count, salt));
  }
  for (unsigned i = 0; i < count; i++)
    p->model[to][offset + i] = p->model[to][offset + i] * (again ? 35 : 33) + (p->model[from][i] ^ salt) + blocks;
}

static void scramble(void *words) {
  for (unsigned i = 0, *word = words; i < WORDS; i++) word[i] = word[i] * 37 + i;
}

/* The calls that a graph can't take, and that end a replay's segment. */
static void interrupt(program *p, cupr_stream *on, size_t buffer) {
  unsigned words[WORDS];
  bool done;
  switch (pick(&p->shape, 6)) {
  case 0: expect_contents(on, p->memory[buffer], p->model[buffer], sizeof words); break;
  case 1: OK(cupr_stream_sync(on)); break;
  case 2: OK(cupr_stream_done(on, &done)); break;
  case 3: OK(cupr_device_sync(gpu)); break;
  default:
    for (size_t i = 0; i < WORDS; i++) words[i] = p->model[buffer][i] = (unsigned)next_random(&p->values);
    OK(cupr_copy(on, p->memory[buffer], words, sizeof words));
    memset(words, 0, sizeof words);
  }
}

static void step(program *p) {
  const size_t on = pick(&p->shape, 3) ? 0 : pick(&p->shape, p->stream_count), call = pick(&p->shape, 20);
  const size_t to = pick(&p->shape, BUFFERS), from = (to + 1 + pick(&p->shape, BUFFERS - 1)) % BUFFERS;
  const size_t offset = p->steady ? 0 : 2 * pick(&p->values, 8), count = p->steady ? 64 : 2 + 2 * pick(&p->values, 40);
  cupr_stream *const queue = p->streams[on];
  if (call < 9) {
    take_buffer(p, on, to);
    launch_mix(p, queue, to, take_buffer(p, on, from), offset, (unsigned)count);
  } else if (call < 11) {
    take_buffer(p, on, to);
    take_buffer(p, on, from);
    RUN(p, cupr_copy(queue, p->memory[to] + offset, p->memory[from], count * sizeof(unsigned)));
    memcpy(p->model[to] + offset, p->model[from], count * sizeof(unsigned));
  } else if (call < 13) {
    const unsigned pattern[2] = {(unsigned)next_random(&p->values) << 16 | 0x8001, 0x1234};
    const size_t width = call - 10;
    take_buffer(p, on, to);
    RUN(p, cupr_fill(queue, p->memory[to] + offset, pattern, width * sizeof *pattern, count / width));
    for (size_t i = 0; i < count; i++) p->model[to][offset + i] = pattern[i % width];
  } else if (call < 17) {
    free_buffer(p, on, to);
  } else if (call == 17) {
    take_buffer(p, on, HOST_BUFFER);
    RUN(p, cupr_stream_call(queue, scramble, p->memory[HOST_BUFFER]));
    scramble(p->model[HOST_BUFFER]);
  } else if (call == 18) {
    REFUSED("takes 4", CUPR_LAUNCH(queue, kernel("mix"), CUPR_GRID(1, 1)));
  } else if (p->mode != CAPTURED) {
    interrupt(p, queue, take_buffer(p, on, to));
  }
}

static void pass(program *p, uint64_t shape, uint64_t values) {
  p->shape = shape;
  p->values = values;
  memset(p->joined, 0, sizeof p->joined);
  memset(p->last_user, 0, sizeof p->last_user);
  p->joined[0] = true;
  launch_mix(p, p->streams[0], 1, 2, 0, WORDS);
  for (size_t steps = 1 + pick(&p->shape, 70); steps; steps--) step(p);
  for (size_t i = 0; i < BUFFERS; i++) free_buffer(p, pick(&p->shape, p->stream_count), i);
  for (size_t i = 1; i < p->stream_count; i++)
    if (p->joined[i]) order(p, 0, i);
}

static void captured_pass(program *p, cupr_graph **graph, uint64_t shape, uint64_t values) {
  cupr_graph *newer = nullptr;
  OK(cupr_capture_begin(p->streams[0], &(cupr_capture_options){.mode = (cupr_capture_mode)(values % 3)}));
  pass(p, shape, values);
  OK(cupr_capture_end(p->streams[0], *graph ? &newer : graph));
  if (newer) OK(cupr_graph_update(*graph, &newer));
  OK(cupr_graph_launch(p->streams[0], *graph));
  if (values % 2) return;
  OK(cupr_graph_launch(p->streams[0], *graph));
  p->modelled = true;
  pass(p, shape, values);
  p->modelled = false;
}

/* `shapes` is how many the passes take turns with. Returns what the replay says. */
static cupr_replay_stats run(mode how, uint64_t seed, size_t shapes) {
  program p = {.mode = how, .stream_count = 1 + seed % MOST_STREAMS, .steady = seed % 2};
  cupr_replay *replay;
  cupr_graph *graph = nullptr;
  cupr_replay_stats stats;
  if (sim) sim->seed(seed);
  for (size_t i = 0; i < p.stream_count; i++) OK(cupr_stream_create(gpu, nullptr, &p.streams[i]));
  if (how == REPLAYED_WITH_FOREIGN_WORK) cupr_stream_handle(p.streams[0]);
  OK(cupr_event_create(gpu, nullptr, &p.event));
  OK(cupr_replay_create(p.streams[0], &(cupr_replay_options){.foreign_work = how == REPLAYED_WITH_FOREIGN_WORK},
                        &replay));
  for (size_t i = 0; i < LASTING; i++) {
    p.memory[i] = (i == HOST_BUFFER ? pinned_block : device_block)(p.streams[0], sizeof p.model[i]);
    fill_bytes(p.streams[0], p.memory[i], 0, sizeof p.model[i]);
  }
  for (uint64_t i = 0; i < PASSES; i++) {
    const uint64_t shape = seed * 100 + i % shapes, values = seed * 1000 + i;
    if (how == REPLAYED || how == REPLAYED_WITH_FOREIGN_WORK) OK(cupr_replay_begin(replay));
    if (how == CAPTURED)
      captured_pass(&p, &graph, shape, values);
    else
      pass(&p, shape, values);
    if (how == REPLAYED || how == REPLAYED_WITH_FOREIGN_WORK) OK(cupr_replay_end(replay));
  }
  OK(cupr_replay_statistics(replay, &stats));
  cupr_replay_destroy(replay);
  cupr_graph_destroy(graph);
  for (size_t i = 0; i < LASTING; i++) {
    expect_contents(p.streams[0], p.memory[i], p.model[i], sizeof p.model[i]);
    cupr_free(p.streams[0], p.memory[i]);
  }
  cupr_event_destroy(p.event);
  for (size_t i = 0; i < p.stream_count; i++) cupr_stream_destroy(p.streams[i]);
  return stats;
}

static uint64_t programs(void) { return sim ? 36 : 240; }

static const size_t shape_counts[] = {1, 3, PASSES};

static size_t shapes_for(uint64_t seed) { return shape_counts[seed / 6 % COUNT_OF(shape_counts)]; }

TEST(plain_programs_match_the_model) {
  for (uint64_t seed = 0; seed < programs(); seed++) run(PLAIN, seed, shapes_for(seed));
}

TEST(replayed_programs_match_the_model_and_go_out_as_graphs_where_they_repeat) {
  for (uint64_t seed = 0; seed < programs(); seed++) {
    const size_t shapes = shapes_for(seed);
    const cupr_replay_stats stats = run(REPLAYED, seed, shapes);
    assert_int_equal(stats.passes, PASSES);
    if (cuda_version() < 10020 || shapes == PASSES) continue;
    assert_true(stats.graph_launches >= PASSES - 2 * shapes);
    /* With one stream nothing else can cut a segment short, and with steady sizes the driver has no patch to refuse. */
    if (seed % MOST_STREAMS == 0 && seed % 2 && stats.replayed < PASSES - shapes)
      fail_msg("seed %d replayed %d passes: %s", (int)seed, (int)stats.replayed, stats.why_not ? stats.why_not : "");
  }
}

TEST(replayed_programs_with_foreign_work_match_the_model) {
  for (uint64_t seed = 0; seed < programs(); seed++) {
    const cupr_replay_stats stats = run(REPLAYED_WITH_FOREIGN_WORK, seed, shapes_for(seed));
    if (cuda_version() >= 10020) assert_true(stats.graph_launches >= (shapes_for(seed) == PASSES ? 2 : 4));
  }
}

TEST(captured_programs_match_the_model) {
  NEEDS_CUDA(10010);
  for (uint64_t seed = 0; seed < programs(); seed++) run(CAPTURED, seed, shapes_for(seed));
}

RUN_TESTS(CASE(plain_programs_match_the_model),
          CASE(replayed_programs_match_the_model_and_go_out_as_graphs_where_they_repeat),
          CASE(replayed_programs_with_foreign_work_match_the_model), CASE(captured_programs_match_the_model))
