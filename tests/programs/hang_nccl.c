/* Preloaded, this imitates broken peer-to-peer copies: NCCL connects, but an all-reduce never
 * returns unless NCCL_P2P_DISABLE is 1. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int AllReduce(const void*, void*, size_t, int, int, void*, void*);

int ncclAllReduce(const void* in, void* out, size_t count, int type, int operation,
                  void* communicator, void* stream) {
  const char* disabled = getenv("NCCL_P2P_DISABLE");
  while (!disabled || strcmp(disabled, "1") != 0) pause();
  AllReduce* real = (AllReduce*)dlsym(RTLD_NEXT, "ncclAllReduce");
  return real(in, out, count, type, operation, communicator, stream);
}
