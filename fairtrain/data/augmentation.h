#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/config/section.h"
#include "fairtrain/data/manifest.h"

namespace fairtrain::data {

struct AugmentOptions {
  /// Recordings of which one is applied to an utterance, with some probability.
  struct Sounds {
    std::optional<std::string> manifest;
    double probability = 0;
  };
  using Decibels = std::array<double, 2>;  ///< The lowest and the highest.

  std::vector<double> speeds = {1};
  Decibels gain{};
  Sounds noises;
  Decibels snr{};
  Sounds responses;

  static AugmentOptions declare(config::Section& task);

  bool changes_speed() const;
};

/// Alters training audio. What it does to an utterance depends on that utterance's key alone, so it
/// is the same after a restart and on any rank. Any thread may call it.
class Augmenter {
 public:
  /// Reads and audits the manifests. Throws UserError.
  Augmenter(AugmentOptions options, int64_t sample_rate);

  double speed(RandomKey key) const;

  /// Changes the speed to `speed`, then adds reverberation, noise and gain. Throws UserError if a
  /// noise or an impulse response cannot be read.
  void apply(std::vector<float>& samples, double speed, RandomKey key) const;

 private:
  /// `count` samples from a random place in a noise, or the whole of a shorter one.
  std::vector<float> read_noise(int64_t count, Random& random) const;

  AugmentOptions options_;
  int64_t sample_rate_;
  std::optional<Manifest> noises_;
  std::optional<Manifest> responses_;
};

}  // namespace fairtrain::data
