/* Telling a program what it can use, and refusing what it can't. */
#include "base/device.h"

cupr_status error_lacks(cupr_feature which) {
  const feature_facts *const facts = feature_facts_of(which);
  return FAIL(CUPR_ERR_UNSUPPORTED, "%s needs a driver for CUDA %d.%d%s%s. This one is used as CUDA %d.%d", facts->what,
              VERSION_PARTS(facts->since), facts->missing ? ", with " : "", facts->missing ? facts->missing : "",
              VERSION_PARTS(driver.version));
}

cupr_status device_check_feature(const cupr_device *device, cupr_feature which) {
  CUPR_TRY(CHECK(device_barred(device), "cannot use GPU %d", device->ordinal));
  NEED_FEATURE(which);
  return gpu_has(device->handle, which)
             ? CUPR_OK
             : FAIL(CUPR_ERR_UNSUPPORTED, "%s needs %s, which GPU %d (sm_%d) lacks", feature_facts_of(which)->what,
                    feature_facts_of(which)->gpu, device->ordinal, device_architecture(device));
}

const char *cupr_feature_name(cupr_feature feature) {
  return (unsigned)feature < FEATURE_COUNT ? feature_facts_of(feature)->name : nullptr;
}

cupr_status cupr_feature_describe(const cupr_device *device, cupr_feature feature, cupr_feature_info *info) {
  NEED_OUTPUT(info);
  NEED(device);
  if (!cupr_feature_name(feature)) return REFUSE("%d is not a cupr_feature", (int)feature);
  CUPR_TRY(CHECK(process_barred(), "cannot ask what GPU %d can do", device->ordinal));
  const feature_facts *const facts = feature_facts_of(feature);
  const bool native = gpu_has(device->handle, feature);
  /* A graph can't be updated or uploaded in another way where there are none. */
  const bool moot = (feature == CUPR_FEATURE_GRAPH_UPDATES || feature == CUPR_FEATURE_GRAPH_UPLOAD) &&
                    !driver_has(CUPR_FEATURE_GRAPHS);
  *info = (cupr_feature_info){facts->what,
                              facts->since,
                              facts->gpu,
                              facts->fallback,
                              native                     ? CUPR_SUPPORT_NATIVE
                              : facts->fallback && !moot ? CUPR_SUPPORT_FALLBACK
                                                         : CUPR_SUPPORT_NONE,
                              facts->present && !native,
                              {0}};
  return CUPR_OK;
}

bool cupr_device_has(const cupr_device *device, cupr_feature feature) {
  cupr_feature_info info;
  return QUIETLY(cupr_feature_describe(device, feature, &info)) == CUPR_OK && info.support != CUPR_SUPPORT_NONE;
}
