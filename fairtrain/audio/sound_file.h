#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "fairtrain/audio/decoders/decoder.h"

namespace fairtrain::audio {

/// An open recording, to be measured or read once. It gives the mean of the channels, at the file's
/// own rate. Every member throws UserError for a bad file.
class SoundFile {
 public:
  /// With a `channel`, counted from 0, it gives that one alone.
  explicit SoundFile(const std::filesystem::path& file, std::optional<int64_t> channel = {});
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  int64_t sample_rate() const { return decoder_->sample_rate(); }
  int64_t channels() const { return decoder_->channels(); }

  /// The length of what `read_mono` gives. The whole is decoded only if the format requires it.
  int64_t measure();

  /// All samples.
  std::vector<float> read_mono();

  /// `count` samples from `first`, which must all be there.
  std::vector<float> read_mono(int64_t first, int64_t count);

  /// The next `most` samples, or all that are left.
  std::vector<float> read_up_to(int64_t most);

 private:
  void check_length(int64_t length);

  Bytes bytes_;
  std::unique_ptr<Decoder> decoder_;
  std::optional<int64_t> channel_;
};

}  // namespace fairtrain::audio
