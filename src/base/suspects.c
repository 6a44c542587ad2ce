#include "base/suspects.h"

#include "base/timeline.h"

#include <string.h>

static const char MORE[] = "...", COMMA[] = ", ";

static const char *next_name(const char *names) {
  names += strcspn(names, ",");
  return names + strspn(names, COMMA);
}

static bool lists(const char *list, const char *name, size_t length) {
  for (; *list; list = next_name(list))
    if (strcspn(list, ",") == length && memcmp(list, name, length) == 0) return true;
  return false;
}

/* Returns whether the list has changed. It keeps room for MORE. */
static bool add_names(char *list, size_t bytes, const char *names) {
  const size_t before = strlen(list);
  for (size_t length; (length = strcspn(names, ",")); names += length, names += strspn(names, COMMA)) {
    const size_t end = strlen(list), room = bytes - end, reserve = 2 * strlen(COMMA) + sizeof MORE;
    const bool fits = length + reserve <= room;
    if (lists(list, names, length) || (!fits && lists(list, MORE, strlen(MORE)))) continue;
    if (fits || end)
      snprintf(list + end, room, "%s%.*s", end ? COMMA : "", (int)(fits ? length : strlen(MORE)), fits ? names : MORE);
    else
      snprintf(list, room, "%.*s%s", (int)(room - reserve), names, MORE);
  }
  return strlen(list) != before;
}

void label_add(label *to, const char *names) {
  static _Atomic uint64_t last_serial;
  if (add_names(to->text, sizeof to->text, names)) to->serial = ++last_serial;
}

static void list_unfinished(const cupr_device *device, char *list, size_t bytes) {
  ledger_lock();
  for (const timeline *line = timeline_first(); line; line = line->next) {
    if (line->device != device) continue;
    for (const struct suspect *each = line->launched.slots; each < line->launched.slots + SUSPECT_SLOTS; each++)
      if (each->number > line->finished) add_names(list, bytes, each->label.text);
    if (line->launched.forgotten > line->finished) add_names(list, bytes, MORE);
  }
  ledger_unlock();
}

void suspects_describe(char *text, size_t bytes) {
  const cupr_device *device;
  *text = '\0';
  for (int ordinal = 0; (device = device_at(ordinal)); ordinal++) {
    char list[768] = "";
    if (!device->fault) continue;
    list_unfinished(device, list, sizeof list);
    const size_t end = strlen(text);
    snprintf(text + end, bytes - end, ". Launched on GPU %d since its last good sync: %s", ordinal,
             *list ? list : "no kernel by cuprum");
  }
}
