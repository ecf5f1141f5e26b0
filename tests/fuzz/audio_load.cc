// Any bytes load as audio or give a UserError. Seed it with tests/fixtures/audio.

#include <cstddef>
#include <cstdint>
#include <string>

#include <sys/mman.h>
#include <unistd.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int file = memfd_create("audio", 0);
  FT_CHECK(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == static_cast<ssize_t>(size),
           "cannot write the input");
  const std::string name = fmt::format("/proc/self/fd/{}", file);
  try {
    fairtrain::audio::load(name, fairtrain::audio::probe(name).sample_rate);
  } catch (const fairtrain::UserError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
