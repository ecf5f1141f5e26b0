#include "fairtrain/audio/memory_file.h"

#include <sndfile.h>
#include <sys/mman.h>

#include "fairtrain/base/error.h"

namespace fairtrain::audio {

MemoryFile::MemoryFile(std::span<const float> mono, int64_t sample_rate)
    : descriptor_(memfd_create("samples", MFD_CLOEXEC)) {
  if (mono.empty()) throw UserError({.what = "the audio has no samples"});
  if (sample_rate < 1000 || sample_rate > 1'000'000) {
    throw UserError({.what = fmt::format("the sample rate is {}", sample_rate),
                     .fix = "give it in hertz, such as 16000"});
  }
  SF_INFO info{};
  info.samplerate = static_cast<int>(sample_rate);
  info.channels = 1;
  info.format = unsigned{SF_FORMAT_RF64} | SF_FORMAT_FLOAT;
  SNDFILE* handle = sf_open_fd(descriptor_.get(), SFM_WRITE, &info, /*close_desc=*/SF_FALSE);
  const bool written = handle != nullptr &&
                       sf_write_float(handle, mono.data(), std::ssize(mono)) == std::ssize(mono);
  if (handle == nullptr || sf_close(handle) != 0 || !written) {
    throw RunError({.what = "cannot hold a copy of the audio in memory",
                    .fix = "save it, and give the file's path"});
  }
}

std::filesystem::path MemoryFile::path() const {
  return fmt::format("/proc/self/fd/{}", descriptor_.get());
}

}  // namespace fairtrain::audio
