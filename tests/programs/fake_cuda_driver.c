/* Stands in for libcuda.so.1: it describes cards, and cannot compute on them.
 *
 *   FAKE_GPUS        how many cards
 *   FAKE_NAME        their name
 *   FAKE_CAPABILITY  70 for compute capability 7.0
 *   FAKE_DRIVER      12020 for a driver that supports CUDA 12.2
 *   FAKE_INIT_ERROR  what cuInit returns
 *   FAKE_LOG         a file to which cuInit adds a line with CUDA_VISIBLE_DEVICES
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int setting(const char* name, int fallback) {
  const char* value = getenv(name);
  return value ? atoi(value) : fallback;
}

int cuInit(unsigned flags) {
  FILE* log = getenv("FAKE_LOG") ? fopen(getenv("FAKE_LOG"), "a") : NULL;
  if (log) {
    fprintf(log, "%s\n", getenv("CUDA_VISIBLE_DEVICES") ? getenv("CUDA_VISIBLE_DEVICES") : "");
    fclose(log);
  }
  return setting("FAKE_INIT_ERROR", 0);
}

int cuDriverGetVersion(int* version) {
  *version = setting("FAKE_DRIVER", 13000);
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = setting("FAKE_GPUS", 1);
  return 0;
}

int cuDeviceGet(int* device, int index) {
  *device = index;
  return 0;
}

int cuDeviceGetName(char* name, int size, int device) {
  snprintf(name, size, "%s", getenv("FAKE_NAME") ? getenv("FAKE_NAME") : "NVIDIA A100");
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const int major = 75;
  const int capability = setting("FAKE_CAPABILITY", 80);
  *value = attribute == major ? capability / 10 : capability % 10;
  return 0;
}

int cuDeviceTotalMem_v2(size_t* bytes, int device) {
  *bytes = (size_t)16 << 30;
  return 0;
}

int cuDeviceGetUuid(char* uuid, int device) {
  memset(uuid, device + 1, 16);
  return 0;
}
