/* From CUDA 12.9 the driver says why a call failed. It tells the failing thread, and ends with "Returning <code> ...".
 */
#include "driver/driver.h"

#include <string.h>

static thread_local struct {
  char text[256];
  CUresult code; /* 0 until the call has returned */
} heard;

static void listen(void *, CUlogLevel level, char *message, size_t length) {
  static const char ENDING[] = "Returning ";
  if (level != CU_LOG_LEVEL_ERROR) return;
  char line[sizeof heard.text];
  snprintf(line, sizeof line, "%.*s", (int)(length < sizeof line ? length : sizeof line), message);
  line[strcspn(line, "\n")] = '\0';
  if (heard.code) heard.text[0] = '\0';
  const char *const ending = strstr(line, ENDING);
  heard.code = ending ? (CUresult)strtol(ending + strlen(ENDING), nullptr, 10) : CUDA_SUCCESS;
  if (!ending && !heard.text[0]) memcpy(heard.text, line, sizeof line);
}

void driver_log_start(void) {
  static bool listening;
  if (!listening && cu.cuLogsRegisterCallback) listening = !cu.cuLogsRegisterCallback(listen, nullptr, nullptr);
}

const char *driver_log_take(CUresult result) {
  if (!result || heard.code != result) return "";
  heard.code = -1;
  return heard.text;
}
