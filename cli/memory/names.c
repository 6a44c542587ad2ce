/* In the order of the numbers that perftest gives them. */
#include "memory/buffer.h"

const char *const kind_names[MEMORY_KINDS] = {"device", "managed", "pinned", "registered", "pageable"};
const char *const hint_names[MEMORY_HINTS] = {"none", "host", "device", "read-mostly"};
