/* What no macro can express: finding the kernels with their bounds and clusters, and finding shared memory.
 * The input has been preprocessed, and keeps its lines, so that messages and gdb point into the user's source. */
#include "kernel.h"

#include <ctype.h>
#include <string.h>

typedef struct span {
  const char *start, *end;
} span;

#define SPAN_FORMAT(text) (int)((text).end - (text).start), (text).start

static bool in_word(char c) { return isalnum((unsigned char)c) || c == '_' || c == '$'; }

/* Passes over blanks, line markers and pragmas. Empty at the end of the text. */
static span token_at(const char *at) {
  while (isspace((unsigned char)*at) || *at == '#') at += *at == '#' ? strcspn(at, "\n") : 1;
  const char *end = at + (*at != '\0');
  if (*at == '"' || *at == '\'') {
    while (*end && *end != *at && *end != '\n') end += 1 + (end[0] == '\\' && end[1]);
    end += *end == *at;
  } else if (in_word(*at)) {
    while (in_word(*end) || (isdigit((unsigned char)*at) && *end == '\'')) end++;
  }
  return (span){at, end};
}

static bool is(span token, const char *text) {
  return (size_t)(token.end - token.start) == strlen(text) && memcmp(token.start, text, strlen(text)) == 0;
}

static bool same(span a, span b) {
  return a.end - a.start == b.end - b.start && memcmp(a.start, b.start, (size_t)(a.end - a.start)) == 0;
}

/* From an opening bracket to the one that closes it. */
static span group_at(span open) {
  span token = open;
  for (int depth = 1; depth && *token.end;) {
    token = token_at(token.end);
    depth +=
        (is(token, "(") || is(token, "{") || is(token, "[")) - (is(token, ")") || is(token, "}") || is(token, "]"));
  }
  return (span){open.start, token.end};
}

/* Keeps the line count, and the markers that tell where lines come from. */
static void write_blank(FILE *out, span text) {
  for (const char *at = text.start; at < text.end; at++)
    if (*at == '\n') fprintf(out, "\n%.*s", at[1] == '#' ? (int)strcspn(at + 1, "\n") : 0, at + 1);
}

static void write_on_one_line(FILE *out, span text) {
  const char *end = text.start;
  for (span token = token_at(end); token.start < text.end; token = token_at(end = token.end))
    fprintf(out, "%s%.*s", token.start > end ? " " : "", SPAN_FORMAT(token));
}

static bool is_attribute(span token) {
  return is(token, "__attribute__") || is(token, "alignas") || is(token, "__launch_bounds__") ||
         is(token, "__cluster_dims__");
}

typedef struct kernel_text {
  span name, parameters, bounds, cluster, body; /* the body is empty for a declaration */
} kernel_text;

static kernel_text read_kernel(span global) {
  kernel_text found = {};
  span token = token_at(global.end);
  for (; *token.start && !is(token, "{") && !is(token, ";"); token = token_at(token.end)) {
    const span next = token_at(token.end);
    if (!is(next, "(")) continue;
    if (is(token, "__launch_bounds__")) found.bounds = group_at(next);
    if (is(token, "__cluster_dims__")) found.cluster = group_at(next);
    if (!is_attribute(token) && !found.name.start) found.name = token, found.parameters = group_at(next);
    token = group_at(next);
  }
  if (is(token, "{") && found.name.start) found.body = group_at(token);
  return found;
}

static bool mentions_shared(span text) {
  for (span token = token_at(text.start); token.start < text.end; token = token_at(token.end))
    if (is(token, "__shared__")) return true;
  return false;
}

/* Whether shared memory is declared outside the kernels' bodies, where any kernel might use it; and how many kernels
 * have the name. */
static bool survey(const char *text, span name, unsigned *namesakes) {
  bool shared_outside = false;
  *namesakes = 0;
  for (span token = token_at(text); *token.start; token = token_at(token.end)) {
    shared_outside |= is(token, "__shared__");
    const kernel_text kernel = is(token, "__global__") ? read_kernel(token) : (kernel_text){};
    if (!kernel.body.start) continue;
    *namesakes += same(kernel.name, name);
    token = kernel.body;
  }
  return shared_outside;
}

static void write_registration(FILE *out, const char *text, const kernel_text *kernel) {
  unsigned namesakes;
  const bool shared = survey(text, kernel->name, &namesakes) || mentions_shared(kernel->body);
  fputs(" static ::cupr_sim::kernel<", out);
  if (namesakes > 1) {
    fputs("void (*)", out);
    write_on_one_line(out, kernel->parameters);
  } else {
    fprintf(out, "decltype(::cupr_sim::pointer_type(&%.*s))", SPAN_FORMAT(kernel->name));
  }
  fprintf(out, ", &%.*s> cupr_sim_kernel_%td(::cupr_sim::first_of", SPAN_FORMAT(kernel->name),
          kernel->name.start - text);
  write_on_one_line(out, kernel->bounds.start ? kernel->bounds : (span){"()", &"()"[2]});
  fputs(", dim3", out);
  write_on_one_line(out, kernel->cluster.start ? kernel->cluster : (span){"(0)", &"(0)"[3]});
  fprintf(out, ", %d);", shared);
}

/* `extern __shared__ T name[];` becomes `static T (&name)[] = ...;`. Returns the end of the declaration. */
static const char *write_dynamic_shared(FILE *out, span first) {
  fputs("static", out);
  span token = first;
  for (bool named = false; *token.start && !is(token, ";"); token = token_at(token.end)) {
    const span next = token_at(token.end);
    if (is_attribute(token) && is(next, "(")) {
      token = group_at(next);
    } else if (named && is(token, ",")) {
      fputs(" = ::cupr_sim::dynamic_shared(),", out);
      named = false;
    } else if (!is(token, "extern") && !is(token, "__shared__")) {
      const bool name = !named && (is(next, "[") || is(next, ";"));
      fprintf(out, name ? " (&%.*s)" : isspace((unsigned char)token.start[-1]) ? " %.*s" : "%.*s", SPAN_FORMAT(token));
      named |= name;
    }
  }
  fputs(" = ::cupr_sim::dynamic_shared();", out);
  write_blank(out, (span){first.start, token.end});
  return token.end;
}

/* For each name that a declaration of static shared memory declares from this token on. */
static void write_shared_variables(FILE *out, const char *text, span token) {
  for (int angles = 0; *token.start && !is(token, ";"); token = token_at(token.end)) {
    if (is(token, "(") || is(token, "[") || is(token, "{")) token = group_at(token);
    angles += is(token, "<") - is(token, ">");
    const span next = token_at(token.end);
    if (!angles && in_word(*token.start) && (is(next, "[") || is(next, ",") || is(next, ";")))
      fprintf(out, " static ::cupr_sim::shared_variable cupr_sim_shared_%td(&%.*s, sizeof %.*s);", token.start - text,
              SPAN_FORMAT(token), SPAN_FORMAT(token));
  }
}

/* Where the declaration that has this token ends. */
static const char *end_of_declaration(span token) {
  while (*token.start && !is(token, ";")) token = token_at((is(token, "{") ? group_at(token) : token).end);
  return token.end;
}

/* Whether the declaration has the word, from this token on. */
static bool goes_on_with(span token, const char *word) {
  while (*token.start && !strchr(";{\"", *token.start) && !is(token, word)) token = token_at(token.end);
  return is(token, word);
}

static bool declares_dynamic_shared(span token) {
  return (is(token, "extern") || is(token, "__shared__")) && goes_on_with(token, "extern") &&
         goes_on_with(token, "__shared__");
}

/* An extern declaration may be repeated outside functions, but the definition that we make of it may not. */
static bool repeats_at_file_scope(const char *text, span first) {
  const span declaration = {first.start, first.start + strcspn(first.start, ";")};
  int depth = 0;
  bool seen = false;
  for (span token = token_at(text); token.start < first.start; token = token_at(token.end)) {
    depth += is(token, "{") - is(token, "}");
    seen |= !depth && same((span){token.start, token.start + strcspn(token.start, ";")}, declaration);
  }
  return seen && !depth;
}

bool rewrite_source(const char *text, FILE *out) {
  kernel_text kernel = {};
  span previous = {text, text}, early_bounds = {}, early_cluster = {}, shared = {};
  bool in_template = false, is_static = false; /* about the declaration so far */
  for (span token; *(token = token_at(previous.end)).start; previous = token) {
    fwrite(previous.end, 1, (size_t)(token.start - previous.end), out);
    if (is(token, "__global__")) {
      kernel = in_template ? (kernel_text){} : read_kernel(token);
      if (!kernel.bounds.start) kernel.bounds = early_bounds;
      if (!kernel.cluster.start) kernel.cluster = early_cluster;
    } else if (is(token, "__launch_bounds__") || is(token, "__cluster_dims__")) {
      span *const early = is(token, "__launch_bounds__") ? &early_bounds : &early_cluster;
      *early = group_at(token_at(token.end));
      write_blank(out, token = (span){token.start, early->end});
    } else if (declares_dynamic_shared(token) && repeats_at_file_scope(text, token)) {
      write_blank(out, token = (span){token.start, token.start + strcspn(token.start, ";")});
    } else if (declares_dynamic_shared(token)) {
      token.end = write_dynamic_shared(out, token);
    } else if (is(token, "__shared__")) {
      fputs(is_static || goes_on_with(token, "static") ? "" : "static", out);
      shared = (span){token.end, end_of_declaration(token)};
    } else {
      fwrite(token.start, 1, (size_t)(token.end - token.start), out);
    }
    if (token.end == shared.end) write_shared_variables(out, text, token_at(shared.start));
    if (token.end == kernel.body.end) write_registration(out, text, &kernel);
    in_template |= is(token, "template");
    is_static |= is(token, "static");
    if (is(token, ";") || is(token, "{") || is(token, "}"))
      in_template = is_static = false, early_bounds = early_cluster = (span){};
  }
  fputs(previous.end, out);
  return !ferror(out);
}
