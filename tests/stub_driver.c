/* Acts as the toolkit's stub does: cuInit fails, with the code in STUB_RESULT or else the stub's own. */
#include <stdlib.h>

__attribute__((visibility("default"))) int cuInit(unsigned flags);

int cuInit(unsigned) {
  const char *const code = getenv("STUB_RESULT");
  return code ? (int)strtol(code, nullptr, 10) : 34;
}
