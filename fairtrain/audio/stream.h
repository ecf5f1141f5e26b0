#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

namespace fairtrain::audio {

/// What `load` gives, a stretch at a time, for a recording too long to hold. Every member throws
/// UserError for a bad file.
class Stream {
 public:
  Stream(const std::filesystem::path& file, int64_t sample_rate);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  /// The length of the whole recording, in samples.
  int64_t size() const;

  /// Reads `count` samples from `first` on. `first` must not decrease between calls.
  std::vector<float> read(int64_t first, int64_t count);

 private:
  class Source;

  std::unique_ptr<Source> source_;
  std::vector<float> held_;
  int64_t first_held_ = 0;
};

}  // namespace fairtrain::audio
