/* Prints the rows of the table in docs/compatibility.md. */
#include <cuprum/cuprum.h>

int main(void) {
  cupr_device *gpu;
  CUPR_MUST(cupr_configure(&(cupr_settings){.driver = "sim"}));
  CUPR_MUST(cupr_device_get(0, &gpu));
  for (cupr_feature feature = 0; cupr_feature_name(feature); feature++) {
    cupr_feature_info info;
    CUPR_MUST(cupr_feature_describe(gpu, feature, &info));
    printf("| `%s` | %s | %d.%d | %s | %s |\n", cupr_feature_name(feature), info.what, info.since / 1000,
           info.since % 1000 / 10, info.gpu ? info.gpu : "", info.fallback ? info.fallback : "refused");
  }
  return 0;
}
