#include "occupancy/report.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <string.h>

constexpr int CHART_ROWS = 8;
constexpr int EIGHTHS = 8;
constexpr int LABEL_EVERY = 4;

analysis analyse(const kernel_needs *kernel, unsigned block, size_t shared_bytes) {
  const cupr_occupancy_options options = {.shared_bytes = shared_bytes};
  analysis found = {.kernel = *kernel, .has_choice = block};
  for (unsigned i = 0; i < BLOCK_SIZES; i++)
    must(cupr_model_occupancy(&kernel->info, (i + 1) * WARP, &options, &found.by_block[i]));
  const bool launchable = cupr_model_best_block(&kernel->info, &options, &found.best) == CUPR_OK;
  found.chosen = launchable ? found.best : found.by_block[0];
  if (block) must(cupr_model_occupancy(&kernel->info, block, &options, &found.chosen));
  return found;
}

static bool out_of_bounds(const analysis *found, const cupr_occupancy *at) {
  const cupr_kernel_info *const info = &found->kernel.info;
  return (info->max_threads && at->block > info->max_threads) ||
         (info->exact_threads && at->block != info->exact_threads);
}

static const char *limit_text(const analysis *found, const cupr_occupancy *at) {
  if (out_of_bounds(found, at)) return "its launch bounds";
  return at->limited_by == CUPR_LIMIT_SHARED_MEMORY ? "shared memory" : cupr_limit_name(at->limited_by);
}

static void print_line(const char *label, const analysis *found, const cupr_occupancy *at) {
  const unsigned blocks = at->blocks_per_multiprocessor;
  if (blocks)
    printf("  %-14s%u threads: %u block%s on a multiprocessor, %.3g%% occupancy, limited by %s\n", label, at->block,
           blocks, blocks == 1 ? "" : "s", 100 * at->fraction, limit_text(found, at));
  else
    printf("  %-14s%u threads: can't be launched, because of %s\n", label, at->block, limit_text(found, at));
}

static bool terminal_takes_utf8(void) {
  const locale_t users = newlocale(LC_CTYPE_MASK, "", nullptr);
  const bool takes = users && strcmp(nl_langinfo_l(CODESET, users), "UTF-8") == 0;
  if (users) freelocale(users);
  return takes;
}

static void print_chart(const analysis *found) {
  static const char *const bars[2][EIGHTHS + 1] = {{" ", ".", ".", ":", ":", ":", "#", "#", "#"},
                                                   {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
  const char *const *const bar = bars[terminal_takes_utf8()];
  for (int row = CHART_ROWS; row > 0; row--) {
    printf(row % 2 ? "       |" : "  %3d%% |", 100 * row / CHART_ROWS);
    for (const cupr_occupancy *at = found->by_block; at < found->by_block + BLOCK_SIZES; at++) {
      const long height = lround(at->fraction * CHART_ROWS * EIGHTHS) - (long)(row - 1) * EIGHTHS;
      printf(" %s", bar[height < 0 ? 0 : height > EIGHTHS ? EIGHTHS : height]);
    }
    putchar('\n');
  }
  printf("       +");
  for (int i = 1; i <= BLOCK_SIZES; i++) printf(i % LABEL_EVERY ? "--" : "-+");
  printf("\n        ");
  for (int i = LABEL_EVERY; i <= BLOCK_SIZES; i += LABEL_EVERY) printf("%*d", 2 * LABEL_EVERY, i * WARP);
  printf("\n        threads in a block\n");
}

void print_analysis(const analysis *found) {
  const kernel_needs *const kernel = &found->kernel;
  const cupr_kernel_info *const info = &kernel->info;
  char *const name = printable(info->name ? info->name : "A kernel");
  char *const symbol = printable(info->symbol ? info->symbol : name);
  fputs(name, stdout);
  if (strcmp(name, symbol) != 0) printf(" (%s)", symbol);
  printf(" on sm_%d\n", info->architecture);
  printf("  %-14s%u for a thread\n", "registers", info->registers);
  if (info->name) {
    printf("  %-14s%zu B static, %zu B dynamic\n", "shared memory", info->shared_bytes, found->chosen.shared_bytes);
    printf(kernel->spills_known ? "  %-14s%zu B of stack, with %zu B stored and %zu B loaded\n"
                                : "  %-14s%zu B of stack; a cubin does not say how much of it is spills\n",
           "spills", info->local_bytes, kernel->spill_store_bytes, kernel->spill_load_bytes);
  } else {
    printf("  %-14s%zu B\n", "shared memory", found->chosen.shared_bytes);
  }
  if (found->has_choice) print_line("your block", found, &found->chosen);
  print_line("best block", found, found->best.block ? &found->best : &found->by_block[0]);
  putchar('\n');
  print_chart(found);
  free(name);
  free(symbol);
}

static json_t *occupancy_json(const analysis *found, const cupr_occupancy *at) {
  return checked(json_pack("{si si sf ss}", "block", (int)at->block, "blocks_per_sm",
                           (int)at->blocks_per_multiprocessor, "occupancy", at->fraction, "limited_by",
                           out_of_bounds(found, at) ? "launch_bounds" : cupr_limit_name(at->limited_by)));
}

static json_t *json_size(size_t bytes, bool known) { return known ? json_integer((json_int_t)bytes) : json_null(); }

json_t *analysis_json(const analysis *found) {
  const kernel_needs *const kernel = &found->kernel;
  const cupr_kernel_info *const info = &kernel->info;
  json_t *const all = info->name
                          ? json_pack("{so so}", "name", json_text(info->name), "symbol", json_text(info->symbol))
                          : json_object();
  json_t *const limits = json_object(), *const curve = json_array();
  json_object_set_new(all, "arch", json_sprintf("sm_%d", info->architecture));
  json_object_set_new(all, "registers", json_integer(info->registers));
  json_object_set_new(all, "static_shared_bytes", json_size(info->shared_bytes, true));
  json_object_set_new(all, "dynamic_shared_bytes", json_size(found->chosen.shared_bytes, true));
  if (info->name) {
    json_object_set_new(all, "stack_bytes", json_size(info->local_bytes, true));
    json_object_set_new(all, "spill_store_bytes", json_size(kernel->spill_store_bytes, kernel->spills_known));
    json_object_set_new(all, "spill_load_bytes", json_size(kernel->spill_load_bytes, kernel->spills_known));
  }
  json_object_set_new(all, "best_block", json_size(found->best.block, found->best.block));
  json_object_update_new(all, occupancy_json(found, &found->chosen));
  for (unsigned limit = 0; limit < CUPR_LIMIT_OTHER; limit++)
    json_object_set_new(limits, cupr_limit_name((cupr_limit)limit),
                        json_size(found->chosen.allowed_by[limit], found->chosen.allowed_by[limit] != UINT32_MAX));
  for (size_t i = 0; i < BLOCK_SIZES; i++) json_array_append_new(curve, occupancy_json(found, &found->by_block[i]));
  json_object_set_new(all, "blocks_allowed_by", limits);
  json_object_set_new(all, "by_block", curve);
  return all;
}
