/* A command's table of options yields both its parser and its help. The man page and the completion read that help:
 * an option's line starts with blanks and a dash, and two blanks end its names and its value. */
#include "command.h"

#include <string.h>

enum { MOST_OPTIONS = 96, WIDEST_LABEL = 28 };

static const char *label_of(const option_row *row) {
  const char *const letter = row->code >= LONG_ONLY ? "    " : say("-%c%s", row->code, row->name ? ", " : "");
  return say("%s%s%s%s", letter, row->name ? say("--%s", row->name) : "", row->value ? " " : "",
             row->value ? row->value : "");
}

static void print_help(const usage *of) {
  static const option_row help = {'h', "help", nullptr, "show the usage and the options"};
  int width = (int)strlen(label_of(&help));
  for (const option_row *row = of->options; row->help; row++) {
    const int length = row->code ? (int)strlen(label_of(row)) : 0;
    if (length > width && length <= WIDEST_LABEL) width = length;
  }
  printf("%s%s", of->summary, of->options->code ? "\n" : "");
  for (const option_row *row = of->options; row->help; row++)
    if (!row->code)
      printf("\n%s:\n", row->help);
    else if ((int)strlen(label_of(row)) > width)
      printf("  %s\n  %*s  %s\n", label_of(row), width, "", row->help);
    else
      printf("  %-*s  %s\n", width, label_of(row), row->help);
  printf("  %-*s  %s\n\n%s", width, label_of(&help), help.help, of->notes);
}

int next_option(int argc, char **argv, const usage *of) {
  struct option names[MOST_OPTIONS + 2] = {{"help", no_argument, nullptr, 'h'}}, *name = names + 1;
  char letters[2 * MOST_OPTIONS + 4] = "+:h", *letter = letters + strlen(letters);
  for (const option_row *row = of->options; row->help && row < of->options + MOST_OPTIONS; row++) {
    const int value = !row->value ? no_argument : *row->value == '[' ? optional_argument : required_argument;
    if (row->name) *name++ = (struct option){row->name, value, nullptr, row->code};
    if (!row->code || row->code >= LONG_ONLY) continue;
    *letter++ = (char)row->code;
    if (value) *letter++ = ':';
  }
  const int found = getopt_long(argc, argv, letters + !of->options_first, names, nullptr);
  if (found == 'h') print_help(of), exit(flushed(EXIT_SUCCESS));
  if (found == ':') fail_usage("%s needs a value", argv[optind - 1]);
  if (found != '?') return found;
  if (!optopt) fail_usage("%s is not an option, or not the start of only one", argv[optind - 1]);
  /* In the middle of a word of letters, argv[optind - 1] is still the word before. */
  for (name = names; name->name; name++)
    if (name->val == optopt) fail_usage("%s takes no value", argv[optind - 1]);
  fail_usage("there is no option -%c", optopt);
}
