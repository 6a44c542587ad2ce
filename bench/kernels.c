/* The calls on modules, kernels and graphs that no other part times, beside the driver's. */
#include "calls.h"

static const char source[] =
    "__device__ int counter;"
    "extern \"C\" __global__ void add(unsigned *x, unsigned amount) { x[threadIdx.x] += amount + counter; }"
    "extern \"C\" __global__ void wide(unsigned *a, unsigned *b, unsigned *c, unsigned *d, unsigned *e, unsigned *f,"
    "  unsigned *g, unsigned *h, int i, int j, int k, int l, int m, int n, int o, int p) { *a = *h + i + p; }";

static cupr_module *module;
static cupr_kernel *add;
static CUfunction function;
static unsigned *x, amount;
static void *arguments[] = {&x, &amount};

static void time_modules(void) {
  cupr_image *image;
  cupr_image_info code;
  CUmodule theirs;
  cupr_module *ours;
  CUdeviceptr address;
  void *variable;
  CUPR_MUST(cupr_compile(gpu, source, nullptr, &image));
  CUPR_MUST(cupr_image_describe(image, &code));
  COMPARE("module_load, a kernel, and destroy", 20, CALL(cuModuleLoadData, &theirs, code.code);
          CALL(cuModuleGetFunction, &function, theirs, "add");
          CALL(cuModuleUnload, theirs), CUPR_MUST(cupr_module_load(gpu, code.code, code.bytes, &ours));
          CUPR_MUST(cupr_module_kernel(ours, "add", &add)); cupr_module_destroy(ours));
  CUPR_MUST(cupr_module_load_image(gpu, image, &module));
  cupr_image_destroy(image);
  theirs = cupr_module_handle(module);
  COMPARE("module_kernel", 2000, CALL(cuModuleGetFunction, &function, theirs, "add"),
          CUPR_MUST(cupr_module_kernel(module, "add", &add)));
  COMPARE("module_variable", 2000, CALL(cuModuleGetGlobal, &address, nullptr, theirs, "counter"),
          CUPR_MUST(cupr_module_variable(module, "counter", &variable, nullptr)));
  ALONE("compile, from the cache", 20, CUPR_MUST(cupr_compile(gpu, source, nullptr, &image));
        cupr_image_destroy(image));
}

static void time_occupancy(void) {
  int number, block;
  cupr_kernel_info info;
  cupr_occupancy occupancy;
  COMPARE("kernel_attribute", 2000, CALL(cuFuncGetAttribute, &number, CU_FUNC_ATTRIBUTE_NUM_REGS, function),
          CUPR_MUST(cupr_kernel_attribute(add, CU_FUNC_ATTRIBUTE_NUM_REGS, &number)));
  ALONE("kernel_describe", 2000, CUPR_MUST(cupr_kernel_describe(add, &info)));
  COMPARE("kernel_occupancy", 2000, CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, &number, function, 256, 0),
          CUPR_MUST(cupr_kernel_occupancy(add, 256, nullptr, &occupancy)));
  COMPARE("kernel_best_block", 2000, CALL(cuOccupancyMaxPotentialBlockSize, &number, &block, function, nullptr, 0, 0),
          CUPR_MUST(cupr_kernel_best_block(add, nullptr, &occupancy)));
  ALONE("model_best_block", 2000, CUPR_MUST(cupr_model_best_block(&info, nullptr, &occupancy)));
}

static void time_launches(void) {
  cupr_kernel *wide;
  CUPR_MUST(cupr_module_kernel(module, "wide", &wide));
  void *many[16];
  for (size_t i = 0; i < COUNT_OF(many); i++) many[i] = arguments[i / 8];
  COMPARE("launch, 16 arguments", 200,
          CALL(cuLaunchKernel, cupr_kernel_handle(wide), 1, 1, 1, 32, 1, 1, 0, baseline_stream, many, nullptr),
          CUPR_MUST(CUPR_LAUNCH(stream, wide, CUPR_GRID(1, 32), x, x, x, x, x, x, x, x, 1, 2, 3, 4, 5, 6, 7, 8)));
  COMPARE("launch, cooperative", 200,
          CALL(cuLaunchCooperativeKernel, function, 2, 1, 1, 32, 1, 1, 0, baseline_stream, arguments),
          CUPR_MUST(CUPR_LAUNCH(stream, add, CUPR_CONFIG(.grid.x = 2, .block.x = 32, .cooperative = true), x, 1)));
  if (!cupr_device_has(gpu, CUPR_FEATURE_CLUSTERS)) return;
  CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {2, 1, 1}};
  const CUlaunchConfig config = {2, 1, 1, 32, 1, 1, 0, baseline_stream, &cluster, 1};
  COMPARE("launch, in clusters", 200, CALL(cuLaunchKernelEx, &config, function, arguments, nullptr),
          CUPR_MUST(CUPR_LAUNCH(stream, add, CUPR_CONFIG(.grid.x = 2, .block.x = 32, .cluster.x = 2), x, 1)));
}

static CUDA_KERNEL_NODE_PARAMS their_node(void) {
  return (CUDA_KERNEL_NODE_PARAMS){function, 1, 1, 1, 32, 1, 1, 0, arguments, nullptr, nullptr, nullptr};
}

static CUgraph build_theirs(size_t nodes, CUgraphNode *last) {
  const CUDA_KERNEL_NODE_PARAMS launch = their_node();
  CUgraph graph;
  CALL(cuGraphCreate, &graph, 0);
  for (size_t i = 0; i < nodes; i++) CALL(cuGraphAddKernelNode, last, graph, &(CUgraphNode){*last}, i > 0, &launch);
  return graph;
}

static cupr_graph *build_ours(size_t nodes, cupr_node *last) {
  cupr_graph *graph;
  CUPR_MUST(cupr_graph_create(gpu, &graph));
  for (size_t i = 0; i < nodes; i++)
    CUPR_MUST(cupr_graph_add(graph, CUPR_WORK_LAUNCH(add, CUPR_GRID(1, 32), x, 1), &(cupr_node){*last}, i > 0, last));
  return graph;
}

static CUgraph capture_theirs(size_t nodes) {
  CUgraph graph;
  CALL(cuStreamBeginCapture, baseline_stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  for (size_t i = 0; i < nodes; i++)
    CALL(cuLaunchKernel, function, 1, 1, 1, 32, 1, 1, 0, baseline_stream, arguments, nullptr);
  CALL(cuStreamEndCapture, baseline_stream, &graph);
  return graph;
}

static cupr_graph *capture_ours(size_t nodes) {
  cupr_graph *graph;
  CUPR_MUST(cupr_capture_begin(stream, nullptr));
  for (size_t i = 0; i < nodes; i++) CUPR_MUST(CUPR_LAUNCH(stream, add, CUPR_GRID(1, 32), x, 1));
  CUPR_MUST(cupr_capture_end(stream, &graph));
  return graph;
}

static const char *of(const char *what, size_t nodes) {
  static char text[64];
  snprintf(text, sizeof text, "%s, %zu nodes", what, nodes);
  return text;
}

static void time_graphs(size_t nodes, int repeats) {
  const CUDA_KERNEL_NODE_PARAMS launch = their_node();
  CUgraphNode their_last = nullptr, our_last = nullptr;
  CUgraph theirs, their_newer;
  CUgraphExec executable;
  CUgraphExecUpdateResultInfo info;
  cupr_graph *ours, *newer;
  COMPARE(of("graph_add and destroy", nodes), repeats, CALL(cuGraphDestroy, build_theirs(nodes, &their_last)),
          cupr_graph_destroy(build_ours(nodes, &our_last)));
  COMPARE(of("capture and destroy", nodes), repeats, CALL(cuGraphDestroy, capture_theirs(nodes)),
          cupr_graph_destroy(capture_ours(nodes)));
  COMPARE(of("capture, one launch, destroy", nodes), repeats, theirs = capture_theirs(nodes);
          CALL(cuGraphInstantiate, &executable, theirs, 0); CALL(cuGraphLaunch, executable, baseline_stream);
          CALL(cuGraphExecDestroy, executable); CALL(cuGraphDestroy, theirs), ours = capture_ours(nodes);
          CUPR_MUST(cupr_graph_launch(stream, ours)); cupr_graph_destroy(ours));
  theirs = build_theirs(nodes, &their_last);
  ours = build_ours(nodes, &our_last);
  CALL(cuGraphInstantiate, &executable, theirs, 0);
  COMPARE(of("graph_launch", nodes), repeats, CALL(cuGraphLaunch, executable, baseline_stream),
          CUPR_MUST(cupr_graph_launch(stream, ours)));
  COMPARE(of("graph_change", nodes), 200, CALL(cuGraphExecKernelNodeSetParams, executable, their_last, &launch),
          CUPR_MUST(cupr_graph_change(ours, our_last, CUPR_WORK_LAUNCH(add, CUPR_GRID(1, 32), x, repeat))));
  COMPARE(of("graph_enable", nodes), 200, CALL(cuGraphNodeSetEnabled, executable, their_last, repeat & 1),
          CUPR_MUST(cupr_graph_enable(ours, our_last, repeat & 1)));
  COMPARE(of("capture and graph_update", nodes), repeats, their_newer = capture_theirs(nodes);
          CALL(cuGraphExecUpdate, executable, their_newer, &info);
          CALL(cuGraphDestroy, their_newer), newer = capture_ours(nodes); CUPR_MUST(cupr_graph_update(ours, &newer)));
  CALL(cuGraphExecDestroy, executable);
  CALL(cuGraphDestroy, theirs);
  cupr_graph_destroy(ours);
}

static void time_inspection(size_t nodes) {
  cupr_node_info *const listed = calloc(nodes, sizeof *listed);
  cupr_edge *const edges = calloc(nodes, sizeof *edges);
  CUgraphNode *const handles = calloc(nodes, sizeof(CUgraphNode)), last = nullptr;
  FILE *const nowhere = fopen("/dev/null", "w");
  MUST(!listed || !edges || !handles || !nowhere);
  cupr_graph *const graph = build_ours(nodes, &last);
  CUgraph handle = cupr_graph_handle(graph);
  size_t count;
  COMPARE(of("graph_nodes", nodes), 5, CALL(cuGraphGetNodes, handle, handles, &(size_t){nodes}),
          CUPR_MUST(cupr_graph_nodes(graph, listed, nodes, &count)));
  ALONE(of("graph_edges", nodes), 5, CUPR_MUST(cupr_graph_edges(graph, edges, nodes, &count)));
  ALONE(of("graph_write_dot", nodes), 1, CUPR_MUST(cupr_graph_write_dot(graph, nowhere)));
  ALONE(of("graph_upload, again", nodes), 5, CUPR_MUST(cupr_graph_upload(stream, graph)));
  cupr_graph_destroy(graph);
  fclose(nowhere);
  free(handles);
  free(edges);
  free(listed);
}

static void time_the_rest(void) {
  cupr_image *image, *copy;
  cupr_image_info code;
  cupr_module *linked;
  cupr_capture_info capture;
  CUstreamCaptureStatus status;
  size_t bytes;
  COMPARE("capture_describe", 2000, CALL(cuStreamIsCapturing, baseline_stream, &status),
          CUPR_MUST(cupr_capture_describe(stream, &capture)));
  ALONE("kernel_available_shared", 200, CUPR_MUST(cupr_kernel_available_shared(add, 256, 2, nullptr, &bytes)));
  CUPR_MUST(cupr_compile(gpu, source, &(cupr_compile_options){.relocatable = true}, &image));
  CUPR_MUST(cupr_image_describe(image, &code));
  ALONE("image_read and destroy", 200, CUPR_MUST(cupr_image_read(code.code, code.bytes, &copy));
        cupr_image_destroy(copy));
  ALONE("module_link and destroy", 2, CUPR_MUST(cupr_module_link(gpu, &image, 1, &linked));
        cupr_module_destroy(linked));
  cupr_image_destroy(image);
  COMPARE("kernel_prefer", 200, CALL(cuFuncSetCacheConfig, function, CU_FUNC_CACHE_PREFER_NONE),
          CUPR_MUST(cupr_kernel_prefer(add, CUPR_PREFER_NONE)));
  cupr_cluster_occupancy clusters;
  if (cupr_device_has(gpu, CUPR_FEATURE_CLUSTERS)) {
    ALONE("kernel_clusters", 200, CUPR_MUST(cupr_kernel_clusters(add, 32, 2, nullptr, &clusters)));
  }
  if (!cupr_device_has(gpu, CUPR_FEATURE_CONDITIONALS)) return;
  cupr_graph *graph, *body;
  cupr_condition condition;
  ALONE("a graph of one graph_add_if", 20, CUPR_MUST(cupr_graph_create(gpu, &graph));
        CUPR_MUST(cupr_graph_condition(graph, true, &condition));
        CUPR_MUST(cupr_graph_add_if(graph, condition, nullptr, 0, &body, nullptr)); cupr_graph_destroy(graph));
}

void bench_kernels(void) {
  CUPR_MUST(CUPR_ALLOC(stream, 32, &x));
  print_heading("Modules, kernels and graphs", "the driver");
  time_modules();
  time_occupancy();
  time_launches();
  time_graphs(4, 50);
  time_graphs(2000, 2);
  time_inspection(4);
  time_inspection(2000);
  time_the_rest();
}
