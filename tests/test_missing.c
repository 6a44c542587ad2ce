/* Each optional entry point left out in turn. */
#include "scenarios/scenario.h"

static void without_one(void) {
  scenarios_start();
  play_or_be_refused(getenv("CUPRUM_SIM_WITHOUT"));
}

TEST(a_missing_entry_point_costs_only_the_features_that_name_it) {
  enum { OPTIONAL, REQUIRED };
#define ROW(name, since, need, parameters) {"CUPRUM_SIM_WITHOUT=" #name, need},
  static const struct {
    const char *setting;
    int need;
  } entries[] = {DRIVER_ENTRY_POINTS(ROW) COMPILER_ENTRY_POINTS(ROW)};
  NEEDS_SIMULATED_CHILDREN();
  for (size_t i = 0; i < COUNT_OF(entries); i++)
    if (entries[i].need == OPTIONAL) in_new_process(without_one, ENVIRONMENT(entries[i].setting, "CUPRUM_SIM_CUDA"));
}

#undef CASE
#define CASE(name) cmocka_unit_test(name)
RUN_TESTS(CASE(a_missing_entry_point_costs_only_the_features_that_name_it))
