#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include <sndfile.h>

namespace fairtrain::audio {

/// An open audio file, to be measured or read once. It makes up for what libsndfile
/// passes over in silence, such as a missing end. Every member throws UserError for a bad file.
class SoundFile {
 public:
  explicit SoundFile(std::filesystem::path file);

  int64_t sample_rate() const { return info_.samplerate; }
  int64_t channels() const { return info_.channels; }

  /// The length of what `read_mono` gives, without decoding it all where the format allows.
  int64_t measure();

  /// The mean of the channels, at the file's own rate.
  std::vector<float> read_mono();

  /// read_mono() for `count` samples from `first`, which must all be there.
  std::vector<float> read_mono(int64_t first, int64_t count);

  /// read_mono() for the next `most` samples, or all that are left.
  std::vector<float> read_up_to(int64_t most);

 private:
  unsigned container() const {
    return static_cast<unsigned>(info_.format) & unsigned{SF_FORMAT_TYPEMASK};
  }

  /// The samples that a whole file has, if the header says so.
  std::optional<int64_t> promised_samples() const;
  bool last_sample_decodes();
  void check_length(int64_t found) const;

  std::filesystem::path file_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle_;
};

}  // namespace fairtrain::audio
