#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

struct soxr;  // NOLINT(readability-identifier-naming)

namespace fairtrain::audio {

/// Resamples a signal that comes in blocks. Every member throws UserError.
class Resampler {
 public:
  Resampler(int64_t from_rate, int64_t to_rate);

  /// Appends what `block` completes to `samples`. An empty block ends the signal, and appends all
  /// that is left.
  void append(std::span<const float> block, std::vector<float>& samples);

 private:
  std::unique_ptr<soxr, void (*)(soxr*)> state_;  ///< Null if the rates are equal.
};

}  // namespace fairtrain::audio
