/* Preloaded, this imitates what clusters do. Each fault has its variable:
 *   FLOCK_ERROR=N    flock locks nothing, and fails with error N unless that is 0.
 *   NAME_DELAY=N     a reverse look-up fails after N seconds, as with a silent name server.
 *   LIBTORCH_NCCL=N  LibTorch was built with NCCL 2.N. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <netdb.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

int flock(int descriptor, int operation) {
  const char* error = getenv("FLOCK_ERROR");
  if (!error) return REAL(flock)(descriptor, operation);
  errno = atoi(error);
  return errno == 0 ? 0 : -1;
}

int getnameinfo(const struct sockaddr* address, socklen_t size, char* host, socklen_t host_size,
                char* port, socklen_t port_size, int flags) {
  const char* delay = getenv("NAME_DELAY");
  if (!delay || (flags & NI_NUMERICHOST)) {
    return REAL(getnameinfo)(address, size, host, host_size, port, port_size, flags);
  }
  sleep(atoi(delay));
  return EAI_AGAIN;
}

/* torch::cuda::nccl::version() */
uint64_t _ZN5torch4cuda4nccl7versionEv(void) {
  const char* minor = getenv("LIBTORCH_NCCL");
  return minor ? 2ULL << 32 | (uint64_t)atoi(minor) << 16 : REAL(_ZN5torch4cuda4nccl7versionEv)();
}
