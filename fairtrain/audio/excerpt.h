#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <vector>

/// Cuts pieces out of recordings. Any thread may call these functions.
namespace fairtrain::audio {

/// One channel, or the mean of all, over `count` samples from `first`, at the file's own rate. In
/// WebM and Matroska the place is right to a millisecond, elsewhere to the sample. Throws
/// UserError.
std::vector<float> load_excerpt(const std::filesystem::path& file, int64_t first, int64_t count,
                                std::optional<int64_t> channel = {});

class SoundFile;

/// load_excerpt() for many parts of one recording, in one pass over it. A seek may cost as much as
/// decoding all that comes before.
class ExcerptReader {
 public:
  ExcerptReader(std::filesystem::path file, std::optional<int64_t> channel);
  ExcerptReader(const ExcerptReader&) = delete;
  ExcerptReader& operator=(const ExcerptReader&) = delete;
  ~ExcerptReader();

  /// Fastest if `first` never decreases. Throws UserError.
  std::vector<float> read(int64_t first, int64_t count);

 private:
  std::filesystem::path file_;
  std::optional<int64_t> channel_;
  std::unique_ptr<SoundFile> sound_;
  std::vector<float> held_;
  int64_t first_held_ = 0;
  bool damaged_ = false;
};

/// Resamples a waveform, to as many samples as `resampled_length` says. Throws UserError.
std::vector<float> resample(std::vector<float> mono, int64_t from_rate, int64_t to_rate);

/// Writes mono 16-bit FLAC, which appears whole or not at all. If a sample is beyond full scale,
/// all are scaled down, so none is clipped. Throws RunError.
void write_flac(const std::filesystem::path& file, std::span<const float> mono,
                int64_t sample_rate);

}  // namespace fairtrain::audio
