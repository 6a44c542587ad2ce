/* Cooperative launches, clusters, early starts, priority, much shared memory and large arguments. */
#include "support.h"

#include <pthread.h>

static const char source[] = {
#embed "launches.cu" suffix(, 0)
};

/* Arguments may pass 4 KiB from CUDA 12.1. */
enum { FEW_WORDS = 900, MANY_WORDS = 8000 };

static cupr_module *compile_for(cupr_device *device) {
  cupr_module *module;
  const char *const words = cuda_version() >= 12010 ? "-DLARGE_WORDS=8000" : "-DLARGE_WORDS=900";
  OK(cupr_module_compile(device, source, &(cupr_compile_options){.flags = ENVIRONMENT(words)}, &module));
  return module;
}

static cupr_kernel *special(const char *name) {
  static cupr_module *module;
  cupr_kernel *found;
  if (!module) module = compile_for(gpu);
  OK(cupr_module_kernel(module, name, &found));
  return found;
}

static bool has_clusters(void) {
  cupr_device_info info;
  OK(cupr_device_describe(gpu, &info));
  return info.major >= 9 && cuda_version() >= 11080;
}

static unsigned *words(size_t count) {
  return memset(pinned_block(stream, count * sizeof(unsigned)), 0, count * sizeof(unsigned));
}

static void expect_sums(const unsigned *sums, unsigned blocks, unsigned round) {
  OK(cupr_stream_sync(stream));
  for (unsigned i = 0; i < blocks; i++)
    assert_int_equal(sums[i], i + round + blocks * (blocks - 1) / 2 + blocks * round);
}

TEST(a_cooperative_grid_meets_and_one_too_large_is_refused) {
  cupr_kernel *const sum = special("sum_of_all_blocks");
  cupr_occupancy room;
  cupr_replay *replay;
  OK(cupr_kernel_occupancy(sum, 64, nullptr, &room));
  unsigned *const each = device_block(stream, room.grid * sizeof *each), *const sums = words(room.grid);
  OK(cupr_replay_create(stream, nullptr, &replay));
  for (unsigned round = 0; round < 3; round++) {
    OK(cupr_replay_begin(replay));
    OK(CUPR_LAUNCH(stream, sum, CUPR_CONFIG(1 << 30, room.grid, .block.x = 64, .cooperative = true), each, sums,
                   round));
    OK(cupr_replay_end(replay));
    expect_sums(sums, room.grid, round);
  }
  REFUSED("can run at once",
          CUPR_LAUNCH(stream, sum, CUPR_CONFIG(.grid.x = room.grid + 1, .block.x = 64, .cooperative = true), each, sums,
                      0));
  cupr_replay_destroy(replay);
  cupr_free(stream, each);
  cupr_free(stream, sums);
}

TEST(a_cooperative_launch_is_captured_and_made_a_node) {
  NEEDS_CUDA(11000);
  cupr_kernel *const sum = special("sum_of_all_blocks");
  const cupr_launch_config together = {.grid.x = 5, .block.x = 3, .cooperative = true};
  unsigned *const each = device_block(stream, 5 * sizeof *each), *const sums = words(5);
  cupr_graph *graph;
  cupr_node node;
  OK(cupr_capture_begin(stream, nullptr));
  OK(CUPR_LAUNCH(stream, sum, together, each, sums, 1));
  OK(cupr_capture_end(stream, &graph));
  OK(cupr_graph_launch(stream, graph));
  expect_sums(sums, 5, 1);
  cupr_graph_destroy(graph);

  OK(cupr_graph_create(gpu, &graph));
  OK(cupr_graph_add(graph, CUPR_WORK_LAUNCH(kernel("nothing"), CUPR_GRID(1, 1)), nullptr, 0, &node));
  OK(cupr_graph_launch(stream, graph));
  for (unsigned round = 2; round < 4; round++) {
    OK(cupr_graph_change(graph, node, CUPR_WORK_LAUNCH(sum, together, each, sums, round)));
    OK(cupr_graph_launch(stream, graph));
    expect_sums(sums, 5, round);
  }
  OK(cupr_graph_add(graph, CUPR_WORK_LAUNCH(sum, together, each, sums, 9), &node, 1, nullptr));
  OK(cupr_graph_change(graph, node, CUPR_WORK_LAUNCH(kernel("nothing"), CUPR_GRID(50000, 1))));
  OK(cupr_graph_launch(stream, graph));
  expect_sums(sums, 5, 9);
  cupr_graph_destroy(graph);
  cupr_free(stream, each);
  cupr_free(stream, sums);
}

static void expect_neighbours(unsigned *out, unsigned blocks, unsigned cluster) {
  OK(cupr_stream_sync(stream));
  for (unsigned i = 0; i < blocks; i++) assert_int_equal(out[i], 1001 * (i - i % cluster + (i + 1) % cluster));
  memset(out, 0, blocks * sizeof *out);
}

TEST(a_clusters_blocks_read_each_others_shared_memory) {
  SKIP_UNLESS(has_clusters(), "needs CUDA 11.8 and sm_90");
  cupr_kernel *const any = special("pass_around"), *const four = special("pass_around_four");
  unsigned *const out = words(64);
  cupr_cluster_occupancy clusters;
  OK(cupr_kernel_clusters(any, 1, 0, &(cupr_occupancy_options){.shared_bytes = 4}, &clusters));
  assert_true(clusters.largest >= 8 && clusters.largest <= 32 && clusters.active);
  const unsigned sizes[] = {2, 3, clusters.largest};
  for (const unsigned *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
    OK(CUPR_LAUNCH(stream, any, CUPR_CONFIG(*size + 1, .block.x = 1, .shared_bytes = 4, .cluster.x = *size), out));
    expect_neighbours(out, 2 * *size, *size);
  }
  OK(CUPR_LAUNCH(stream, four, CUPR_CONFIG(5, .block.x = 1, .shared_bytes = 4), out));
  expect_neighbours(out, 8, 4);
  OK(cupr_kernel_clusters(four, 1, 0, nullptr, &clusters));
  assert_true(clusters.largest >= 4 && clusters.active);

  REFUSED("whole number of clusters", CUPR_LAUNCH(stream, four, CUPR_GRID(6, 1), out));
  REFUSED("compiled for 4 x 1 x 1", CUPR_LAUNCH(stream, four, CUPR_CONFIG(4, .cluster.x = 2), out));
  REFUSED("its limit is", CUPR_LAUNCH(stream, any, CUPR_CONFIG(64, .block.x = 1, .cluster.x = 64), out));
  cupr_free(stream, out);
}

TEST(a_nodes_cluster_changes_with_it) {
  SKIP_UNLESS(has_clusters(), "needs CUDA 11.8 and sm_90");
  unsigned *const out = words(12);
  cupr_graph *graph;
  cupr_node node;
  cupr_launch_config config = {.grid.x = 12, .block.x = 1, .shared_bytes = 4, .cluster.x = 2};
  OK(cupr_graph_create(gpu, &graph));
  OK(cupr_graph_add(graph, CUPR_WORK_LAUNCH(special("pass_around"), config, out), nullptr, 0, &node));
  static const unsigned next[][2] = {{12, 3}, {10, 5}, {7, 0}, {12, 2}};
  for (size_t i = 0; i < COUNT_OF(next); i++) {
    OK(cupr_graph_launch(stream, graph));
    expect_neighbours(out, config.grid.x, config.cluster.x ? config.cluster.x : 1);
    config.grid.x = next[i][0];
    config.cluster.x = next[i][1];
    OK(cupr_graph_change(graph, node, CUPR_WORK_LAUNCH(special("pass_around"), config, out)));
  }
  cupr_graph_destroy(graph);
  cupr_free(stream, out);
}

/* The result is 2 if the second kernel started while the first ran. */
static unsigned *queue_pair(bool early) {
  unsigned *const flags = device_block(stream, 2 * sizeof *flags), *const out = new_counter();
  cupr_kernel *const first = special("await_follower"), *const second = special("follow");
  fill_bytes(stream, flags, 0, 2 * sizeof *flags);
  OK(CUPR_LAUNCH(stream, first, CUPR_GRID(1, 1), flags, flags + 1, sim ? 1000 : 200000000));
  OK(CUPR_LAUNCH(stream, second, CUPR_CONFIG(1, .block.x = 1, .early = early), flags, flags + 1, out));
  cupr_free(stream, flags);
  return out;
}

/* The simulator never starts one early. */
TEST(an_early_kernel_starts_beside_the_one_before_it) {
  SKIP_UNLESS(has_clusters(), "needs CUDA 11.8 and sm_90");
  NOT_SANITIZED("no kernel starts early");
  expect_count(queue_pair(false), 1);
  expect_count(queue_pair(true), sim ? 1 : 2);
  if (cuda_version() < 12030) return;
  cupr_graph *graph;
  size_t edges;
  OK(cupr_capture_begin(stream, nullptr));
  const unsigned *const out = queue_pair(true);
  OK(cupr_capture_end(stream, &graph));
  OK(cupr_graph_edges(graph, (cupr_edge[2]){{0}}, 2, &edges));
  assert_int_equal(edges, 2);
  OK(cupr_graph_launch(stream, graph));
  expect_count(out, sim ? 1 : 2);
  cupr_graph_destroy(graph);
}

static double share_finished_before(int priority) {
  cupr_occupancy room;
  cupr_kernel *const crowd = special("crowd"), *const look = special("look");
  unsigned *const finished = new_counter(), *const out = new_counter();
  OK(cupr_kernel_occupancy(crowd, 1024, nullptr, &room));
  OK(CUPR_LAUNCH(stream, crowd, CUPR_GRID(50 * room.grid, 1024), finished, 4000000));
  while (!__atomic_load_n(finished, __ATOMIC_ACQUIRE)) continue;
  OK(CUPR_LAUNCH(new_stream(), look, CUPR_CONFIG(1, .block.x = 1024, .priority = priority), finished, out));
  OK(cupr_device_sync(gpu));
  return (double)*out / *finished;
}

TEST(a_launch_with_a_priority_overtakes_queued_blocks) {
  NEEDS_CUDA(11080);
  NEEDS_GPU();
  assert_true(share_finished_before(0) > 0.9);
  assert_true(share_finished_before(100) < 0.5);
}

TEST(what_a_gpu_driver_or_graph_cannot_do_is_refused) {
  cupr_kernel *const nothing = kernel("nothing");
  cupr_graph *graph;
  if (!has_clusters()) {
    const char *const cure = cuda_version() < 11080 ? "CUDA 11.8" : "sm_90";
    FAILS(CUPR_ERR_UNSUPPORTED, cure, CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(2, .cluster.x = 2)));
    FAILS(CUPR_ERR_UNSUPPORTED, cure, CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(2, .early = true)));
    FAILS(CUPR_ERR_UNSUPPORTED, cure, cupr_kernel_clusters(nothing, 1, 0, nullptr, &(cupr_cluster_occupancy){}));
    if (cuda_version() < 11080)
      FAILS(CUPR_ERR_UNSUPPORTED, cure, CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(2, .priority = 1)));
    return;
  }
  OK(CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(2, .priority = 1)));
  OK(cupr_capture_begin(stream, nullptr));
  FAILS(CUPR_ERR_CAPTURE, "priority", CUPR_LAUNCH(stream, nothing, CUPR_CONFIG(2, .priority = 1)));
  OK(cupr_capture_end(stream, &graph));
  REFUSED("can't start early",
          cupr_graph_add(graph, CUPR_WORK_LAUNCH(nothing, CUPR_CONFIG(2, .early = true)), nullptr, 0, nullptr));
  cupr_graph_destroy(graph);
}

static void expect_reversal(cupr_stream *on, cupr_kernel *reverse, size_t bytes) {
  const unsigned count = (unsigned)(bytes / sizeof(unsigned));
  unsigned *const values = pinned_block(on, bytes);
  for (unsigned i = 0; i < count; i++) values[i] = i;
  OK(CUPR_LAUNCH(on, reverse, CUPR_CONFIG(1, .shared_bytes = bytes), values, count));
  OK(cupr_stream_sync(on));
  for (unsigned i = 0; i < count; i++) assert_int_equal(values[i], count - 1 - i);
  cupr_free(on, values);
}

TEST(a_launch_gets_all_the_shared_memory_that_a_block_can_have) {
  cupr_kernel *const reverse = special("reverse_much");
  cupr_kernel_info info;
  OK(cupr_kernel_describe(reverse, &info));
  assert_true(info.max_dynamic_shared_bytes >= 64 * KIB);
  expect_reversal(stream, reverse, info.max_dynamic_shared_bytes);
  OK(cupr_kernel_set_attribute(reverse, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 4));
  expect_reversal(stream, reverse, 8);
  REFUSED("its limit is",
          CUPR_LAUNCH(stream, reverse, CUPR_CONFIG(1, .shared_bytes = info.max_dynamic_shared_bytes + 1), nullptr, 0));
}

typedef struct launcher {
  cupr_stream *stream;
  cupr_kernel *kernel;
  size_t shared_bytes;
  int failures;
} launcher;

static void *launch_often(void *data) {
  launcher *const job = data;
  for (int i = 0; i < 10000; i++)
    job->failures +=
        CUPR_LAUNCH(job->stream, job->kernel, CUPR_CONFIG(1, .block.x = 1, .shared_bytes = job->shared_bytes), nullptr,
                    0) != CUPR_OK;
  return nullptr;
}

TEST(a_small_launch_never_lowers_the_limit_under_a_large_one_on_any_gpu) {
  cupr_module *module = compile_for(gpu);
  cupr_kernel *reverse;
  pthread_t thread;
  OK(cupr_module_kernel(module, "reverse_much", &reverse));
  launcher small = {new_stream(), reverse, 4, 0}, large = {stream, reverse, 64 * KIB, 0};
  assert_false(pthread_create(&thread, nullptr, launch_often, &small));
  launch_often(&large);
  pthread_join(thread, nullptr);
  assert_int_equal(small.failures + large.failures, 0);
  cupr_module_destroy(module);

  cupr_device *other;
  cupr_stream *there;
  if (cupr_device_get(1, &other)) return;
  OK(cupr_stream_create(other, nullptr, &there));
  OK(cupr_module_kernel(module = compile_for(other), "reverse_much", &reverse));
  expect_reversal(there, reverse, 64 * KIB);
  cupr_module_destroy(module);
  cupr_stream_destroy(there);
}

TEST(tiles_of_a_block_work_as_on_a_gpu) {
  unsigned *const out = words(64);
  OK(CUPR_LAUNCH(stream, special("tiles"), CUPR_GRID(1, 64), out));
  OK(cupr_stream_sync(stream));
  for (unsigned i = 0; i < 64; i++) assert_int_equal(out[i], 100 * (i - i % 8 + 1) + 3 + 10 * (i / 8));
  cupr_free(stream, out);
}

typedef struct wide {
  alignas(128) unsigned words[3];
} wide;

TEST(large_and_over_aligned_structs_arrive_whole_by_every_road) {
  static unsigned many[MANY_WORDS];
  const size_t count = cuda_version() >= 12010 ? MANY_WORDS : FEW_WORDS;
  unsigned *const out = words(4);
  cupr_replay *replay;
  OK(cupr_replay_create(stream, nullptr, &replay));
  for (unsigned pass = 1; pass <= 4; pass++) {
    const wide aligned = {{0, 0, 20 + pass}};
    const cupr_arg args[] = {{&out, sizeof out, CUPR_ARG_POINTER},
                             {"\1", 1, CUPR_ARG_SIGNED},
                             {&aligned, sizeof aligned, CUPR_ARG_STRUCT},
                             {many, (uint32_t)(count * sizeof *many), CUPR_ARG_STRUCT},
                             {&(int){4}, sizeof(int), CUPR_ARG_SIGNED}};
    many[count - 1] = 30 + pass;
    OK(cupr_replay_begin(replay));
    OK(cupr_launch(stream, special("big_arguments"), &(cupr_launch_config){.threads = 1}, args, COUNT_OF(args)));
    OK(cupr_replay_end(replay));
    expect_contents(stream, out, (unsigned[]){1, 20 + pass, 30 + pass, 4}, 4 * sizeof *out);
  }
  cupr_replay_destroy(replay);
  cupr_free(stream, out);
}

RUN_TESTS(CASE(a_cooperative_grid_meets_and_one_too_large_is_refused),
          CASE(a_cooperative_launch_is_captured_and_made_a_node),
          CASE(a_clusters_blocks_read_each_others_shared_memory), CASE(a_nodes_cluster_changes_with_it),
          CASE(an_early_kernel_starts_beside_the_one_before_it), CASE(a_launch_with_a_priority_overtakes_queued_blocks),
          CASE(what_a_gpu_driver_or_graph_cannot_do_is_refused),
          CASE(a_launch_gets_all_the_shared_memory_that_a_block_can_have),
          CASE(a_small_launch_never_lowers_the_limit_under_a_large_one_on_any_gpu),
          CASE(tiles_of_a_block_work_as_on_a_gpu), CASE(large_and_over_aligned_structs_arrive_whole_by_every_road))
