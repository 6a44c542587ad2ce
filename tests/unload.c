/* usage: unload LIBRARY
 * A program that is not linked to cuprum loads it, leaves work and workers behind, unloads it, and then does it again.
 */
#include <cuprum/cuprum.h>

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define CALL(name, ...) (*(void **)&function = dlsym(library, #name), ((typeof(&(name)))function)(__VA_ARGS__))

static bool use(void *library) {
  static unsigned char source[4 << 20], back[sizeof source];
  cupr_function function;
  cupr_device *gpu;
  cupr_stream *stream;
  void *block;
  memset(source, source[0] + 1, sizeof source);
  if (CALL(cupr_device_get, 0, &gpu) || CALL(cupr_stream_create, gpu, nullptr, &stream) ||
      CALL(cupr_alloc, stream, sizeof source, nullptr, &block) ||
      CALL(cupr_copy, stream, block, source, sizeof source) || CALL(cupr_copy, stream, back, block, sizeof back) ||
      CALL(cupr_copy, stream, block, source, sizeof source))
    return false;
  CALL(cupr_stream_destroy, stream);
  return memcmp(source, back, sizeof back) == 0;
}

int main(int argc, char **argv) {
  for (int round = 0; round < 3; round++) {
    void *const library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
    if (!library || !use(library) || dlclose(library) != 0) return fputs("unload: failed\n", stderr), 1;
    usleep(50000); /* workers spin on, and then go to sleep */
  }
  return 0;
}
