#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/config/section.h"

/// AV-HuBERT's noise. Waveforms are at 16 kHz, on the scale of 16-bit integers.
namespace fairtrain::data {

/// Rescales samples from -1 to 1, as audio::load() gives them, to the range of 16-bit integers.
std::vector<float> to_integer_scale(std::vector<float> samples);

/// Adds the mean of `noises`, repeated from its start as often as needed, and truncates to
/// integers. A sum that would clip is scaled down. Silent noise adds nothing.
void mix_noises(std::span<float> samples, std::span<const std::vector<float>> noises,
                double snr_decibels);

struct NoiseOptions {
  std::optional<std::string> folder;
  double probability = 0;
  std::vector<double> snr = {0};  ///< One ratio, or the ends of a range of whole ones.
  int64_t count = 1;

  /// Declares all but `count`.
  static NoiseOptions declare(config::Section& section);
};

/// The noises of one subset. Any thread may use it.
class NoiseMixer {
 public:
  /// Reads and checks FOLDER/SUBSET.tsv, unless the probability is 0. Throws UserError.
  NoiseMixer(NoiseOptions options, const std::string& subset);

  /// Mixes noise in, or not, as `key` decides. Throws UserError if a noise cannot be read.
  void apply(std::span<float> samples, RandomKey key) const;

  /// A hash of the noises' names, whichever folders they lie in.
  uint64_t names_digest() const;

 private:
  NoiseOptions options_;
  std::vector<std::filesystem::path> files_;
};

}  // namespace fairtrain::data
