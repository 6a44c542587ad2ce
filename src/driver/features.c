#include "driver/features.h"

#include <string.h>

static feature_facts facts[FEATURE_COUNT];

static bool lists(const char *words, const char *word) {
  const size_t length = strlen(word);
  for (const char *at = words; (at = strstr(at, word)); at += length)
    if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' ')) return true;
  return false;
}

static void note(feature_facts *about, const char *entry_points, const char *name, int since, bool present) {
  if (!lists(entry_points, name)) return;
  if (since > about->since) about->since = since;
  if (!present) about->missing = name;
}

static void survey(feature_facts *about, const char *feature_name, const char *entry_points) {
  *about = (feature_facts){.name = feature_name};
#define NOTE(name, since, need, parameters) note(about, entry_points, #name, since, cu.name != NULL);
  DRIVER_ENTRY_POINTS(NOTE)
}

void features_survey(void) {
#define SURVEY(identifier, name, entry_points) survey(&facts[FEATURE_##identifier], name, entry_points);
  DRIVER_FEATURES(SURVEY)
}

const feature_facts *feature_facts_of(feature which) { return &facts[which]; }
