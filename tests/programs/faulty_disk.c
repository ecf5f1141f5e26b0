// Preloaded into a program, this gives a run's files the faults that the variables ask for:
//   KILL_RENAMING=NAME  SIGKILL, just before a file is renamed to a path that ends in NAME
//   FAIL_READS=N        reading fails for the first N streams on checkpoint_last.pt
//   HANG_LOG=1          a write of a training line to hydra_train.log never returns
//   SLOW_DISK=1         the first reads, the first writes and the first fsync take 3 seconds each
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int ends_in(const char* text, const char* end) {
  return end && strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static int is_open_on(int descriptor, const char* name) {
  char link[64], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) >= 0 && strstr(path, name);
}

static void dawdle(int descriptor, int* tenths_left, int tenths) {
  if (!getenv("SLOW_DISK") || *tenths_left <= 0) return;
  if (!is_open_on(descriptor, "checkpoint_last.pt")) return;
  *tenths_left -= tenths;
  usleep(tenths * 100000);
}

int rename(const char* from, const char* to) {
  if (ends_in(to, getenv("KILL_RENAMING"))) kill(getpid(), SIGKILL);
  return REAL(rename)(from, to);
}

static FILE* spoil(FILE* stream, const char* path) {
  static int spoiled = 0;
  const char* wanted = getenv("FAIL_READS");
  if (stream && wanted && ends_in(path, "checkpoint_last.pt") && spoiled++ < atoi(wanted)) {
    const int folder = open("/", O_RDONLY);  // The system refuses to read a folder.
    dup2(folder, fileno(stream));
    close(folder);
  }
  return stream;
}

FILE* fopen(const char* path, const char* mode) { return spoil(REAL(fopen)(path, mode), path); }
FILE* fopen64(const char* path, const char* mode) { return spoil(REAL(fopen64)(path, mode), path); }

size_t fread(void* to, size_t size, size_t count, FILE* stream) {
  static int left = 40;  // Opening the archive takes a few of these.
  dawdle(fileno(stream), &left, 1);
  return REAL(fread)(to, size, count, stream);
}

ssize_t write(int descriptor, const void* from, size_t count) {
  static int left = 30;
  if (getenv("HANG_LOG") && is_open_on(descriptor, "hydra_train.log")) {
    while (memmem(from, count, "train_inner", 11)) pause();
  }
  dawdle(descriptor, &left, 1);
  return REAL(write)(descriptor, from, count);
}

int fsync(int descriptor) {
  static int left = 30;
  dawdle(descriptor, &left, 30);
  return REAL(fsync)(descriptor);
}
