#include "module/headers.h"

#include "base/hash.h"
#include "module/format.h"
#include "os/folder.h"

#include <ctype.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MOST_FILES = 20000;
/* Longer than the tick of any file system's clock. */
constexpr uint64_t SETTLING_NS = 3000000000;

/* What is at a path. */
typedef struct finding {
  os_stamp stamp;
  uint64_t hash;
  uint64_t settled; /* it was old when it was read, so a later change must change the stamp */
} finding;

static int compare_texts(const void *a, const void *b) { return strcmp(a, b); }

static bool first_sight(survey *found, const char *key) {
  if (tfind(key, &found->seen, compare_texts)) return false;
  char *const kept = strdup(key);
  if (kept && tsearch(kept, &found->seen, compare_texts)) return true;
  free(kept);
  found->uncertain = true;
  return false;
}

static void note(survey *found, const char *path, finding what) {
  buffer_add_text(&found->manifest, path);
  buffer_add_field(&found->manifest, &what, sizeof what);
}

/* Where a folder on the way is missing, that one entry stands for all that could be in it. */
static void try_place(survey *found, const char *folder, const char *name) {
  char path[OS_PATH_MAX];
  const size_t start = *name == '/' ? 0 : strlen(folder) + 1;
  if (snprintf(path, sizeof path, "%s%s%s", start ? folder : "", start ? "/" : "", name) >= OS_PATH_MAX ||
      !first_sight(found, path))
    return;
  if (os_stamp_of(path).type != OS_MISSING) {
    buffer_add_text(&found->pending, path);
    return;
  }
  for (char *slash = strchr(path + start + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (os_stamp_of(path).type == OS_MISSING) {
      if (first_sight(found, path)) note(found, path, (finding){});
      return;
    }
    *slash = '/';
  }
  note(found, path, (finding){});
}

static void include_from(survey *found, const char *own_folder, const char *name) {
  if (!*name) return;
  if (own_folder) try_place(found, own_folder, name);
  reader folders = reader_of(&found->folders);
  while (folders.at < folders.end) try_place(found, reader_field(&folders, nullptr), name);
}

void survey_include(survey *found, const char *name) { include_from(found, nullptr, name); }

static bool in_word(char c) { return isalnum((unsigned char)c) || c == '_'; }

static void join_lines(char *text) {
  char *to = text = strchr(text, '\\');
  while (text && *text) {
    const size_t blanks = *text == '\\' ? strspn(text + 1, " \t\r") : 0;
    if (*text == '\\' && text[1 + blanks] == '\n')
      text += blanks + 2;
    else
      *to++ = *text++;
  }
  if (to) *to = '\0';
}

/* Past blanks and comments, but not past the end of a line. */
static const char *skip_blanks(const char *at) {
  for (;;) {
    at += strspn(at, " \t\f\v");
    if (at[0] == '/' && at[1] == '/') return at + strcspn(at, "\r\n");
    if (at[0] != '/' || at[1] != '*') return at;
    const char *const close = strstr(at + 2, "*/");
    at = close ? close + 2 : at + strlen(at);
  }
}

static const char *skip_literal(const char *at, bool raw) {
  char closing[24];
  const size_t delimiter = raw ? strcspn(at + 1, "(\n") : 0;
  if (raw && delimiter < sizeof closing - 3 && at[1 + delimiter] == '(') {
    snprintf(closing, sizeof closing, ")%.*s\"", (int)delimiter, at + 1);
    const char *const close = strstr(at, closing);
    if (close) return close + strlen(closing);
  }
  const char *end = at + 1;
  while (*end && *end != *at && *end != '\n') end += 1 + (end[0] == '\\' && end[1]);
  return end + (*end == *at);
}

/* Follows a name in quotes or angle brackets, and returns what comes after it. NULL if there is none. */
static const char *follow(survey *found, const char *own_folder, const char *at) {
  const size_t length = *at == '"' ? strcspn(at + 1, "\"\n") : *at == '<' ? strcspn(at + 1, ">\n") : 0;
  char name[OS_PATH_MAX];
  if (!length || length >= sizeof name || !at[1 + length] || at[1 + length] == '\n') return nullptr;
  snprintf(name, sizeof name, "%.*s", (int)length, at + 1);
  include_from(found, own_folder, name);
  return at + length + 2;
}

static bool word_is(const char *word, size_t length, const char *text) {
  return strlen(text) == length && !memcmp(word, text, length);
}

static bool word_has(const char *word, size_t length, const char *text) {
  for (size_t at = 0; at + strlen(text) <= length; at++)
    if (strncasecmp(word + at, text, strlen(text)) == 0) return true;
  return false;
}

/* A line that defines a macro such as HAS_INCLUDE(x) can't say what it is asked about, but each use of the macro does.
 */
typedef struct line_state {
  bool after_hash, after_define, defines_a_probe;
} line_state;

static const char *scan_word(survey *found, const char *own_folder, const char *word, line_state *line) {
  const char *end = word;
  while (in_word(*end) || (isdigit((unsigned char)*word) && *end == '\'')) end++;
  const size_t length = (size_t)(end - word);
  const bool directive = line->after_hash,
             probe = word_has(word, length, "has_include") || word_is(word, length, "__has_embed");
  const char *const next = skip_blanks(end), *after = end;
  line->defines_a_probe |= line->after_define && probe;
  line->after_define = directive && word_is(word, length, "define");
  line->after_hash = false;
  if (*end == '"' && end[-1] == 'R') return skip_literal(end, true);
  if (directive && (word_is(word, length, "include") || word_is(word, length, "include_next") ||
                    word_is(word, length, "import") || word_is(word, length, "embed")))
    after = follow(found, own_folder, next);
  else if (probe && *next == '(' && !(after = follow(found, own_folder, skip_blanks(next + 1))) &&
           line->defines_a_probe)
    after = end;
  found->uncertain |= !after || word_is(word, length, "__DATE__") || word_is(word, length, "__TIME__") ||
                      word_is(word, length, "__TIMESTAMP__");
  return after ? after : end;
}

static void scan(survey *found, const char *own_folder, char *text) {
  line_state line = {};
  found->uncertain |= strstr(text, "?\?=") || strstr(text, "?\?/"); /* trigraphs for # and \\ */
  join_lines(text);
  for (const char *at = text; *(at = skip_blanks(at));) {
    if (in_word(*at)) {
      at = scan_word(found, own_folder, at, &line);
      continue;
    }
    if (*at == '\n' || *at == '\r') line = (line_state){};
    line.after_hash = *at == '#' || (*at == ':' && at > text && at[-1] == '%');
    at = *at == '"' || *at == '\'' ? skip_literal(at, false) : at + 1;
  }
}

void survey_text(survey *found, const char *text) {
  char *const copy = found->folders.failed ? nullptr : strdup(text);
  if (copy) scan(found, nullptr, copy);
  found->uncertain |= !copy;
  free(copy);
}

/* A file can have endless paths, by way of "..", but what it includes depends only on it and on its folder. */
static void read_header(survey *found, char *path) {
  finding what = {.stamp = os_stamp_of(path)};
  char *text = nullptr, identity[128];
  size_t bytes = 0;
  if (what.stamp.type == OS_REGULAR && !os_read_file(path, LARGEST_SOURCE, &text, &bytes))
    what.hash = hash_bytes(text, bytes);
  what.settled = what.stamp.changed_ns + SETTLING_NS < os_wall_nanoseconds();
  found->uncertain |= what.stamp.type != OS_FOLDER && (!text || strlen(text) != bytes);
  note(found, path, what);
  *strrchr(path, '/') = '\0';
  const os_stamp folder = os_stamp_of(path);
  snprintf(identity, sizeof identity, "\n%zx %zx %zx %zx", (size_t)what.stamp.device, (size_t)what.stamp.inode,
           (size_t)folder.device, (size_t)folder.inode);
  if (text && first_sight(found, identity)) scan(found, path, text);
  free(text);
}

bool survey_finish(survey *found) {
  for (size_t done = 0; done < found->pending.size && !found->pending.failed && !found->uncertain;) {
    char path[OS_PATH_MAX];
    reader next = {found->pending.bytes + done, found->pending.bytes + found->pending.size, false};
    snprintf(path, sizeof path, "%s", reader_field(&next, nullptr));
    done = (size_t)(next.at - found->pending.bytes);
    read_header(found, path);
    found->uncertain |= ++found->files > MOST_FILES;
  }
  tdestroy(found->seen, free);
  free(found->folders.bytes);
  free(found->pending.bytes);
  return !found->uncertain && !found->manifest.failed && !found->folders.failed && !found->pending.failed;
}

static bool still_there(const char *path, const finding *before, bool strictly) {
  const os_stamp stamp = os_stamp_of(path);
  const bool untouched = memcmp(&stamp, &before->stamp, sizeof stamp) == 0;
  if (stamp.type != OS_REGULAR || before->stamp.type != OS_REGULAR) return stamp.type == before->stamp.type;
  if (untouched ? before->settled : strictly) return untouched;
  char *text;
  size_t bytes;
  const bool same = !os_read_file(path, LARGEST_SOURCE, &text, &bytes) && hash_bytes(text, bytes) == before->hash;
  free(text);
  return same;
}

bool manifest_holds(reader manifest, bool strictly) {
  while (manifest.at < manifest.end) {
    finding before;
    const char *const path = reader_field(&manifest, nullptr);
    if (!path || !reader_copy(&manifest, &before, sizeof before) || !still_there(path, &before, strictly)) return false;
  }
  return true;
}
