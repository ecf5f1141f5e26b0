#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/config/section.h"

/// Several corpora in one subset, and how often each is drawn.
namespace fairtrain::data {

struct MixtureOptions {
  std::vector<std::string> keys;
  std::vector<double> weights;  ///< For each key; without keys, for each corpus of the subset.
  double temperature = 1;

  static MixtureOptions declare(config::Section& task);
};

class Mixture {
 public:
  /// `subset` is like "train", "a,b" or, if there are keys, "en:train_en,de:train_de". Throws
  /// UserError.
  Mixture(std::string_view subset, const MixtureOptions& options);

  /// Each corpus's manifest, without ".tsv".
  const std::vector<std::string>& names() const { return names_; }

  /// Whether an epoch is something other than each utterance once.
  bool resamples() const { return !weights_.empty() || (temperature_ != 1 && names_.size() > 1); }

  /// How many utterances an epoch draws from each corpus, given how many each has and their total
  /// length. Together they are as many as the corpora have, up to rounding.
  std::vector<int64_t> draws(std::span<const int64_t> utterances,
                             std::span<const double> lengths) const;

 private:
  std::vector<std::string> names_;
  std::vector<double> weights_;
  double temperature_;
};

/// Draws `draws[i]` of `corpora[i]`: all of them as often as they fit, and the rest as `key`
/// decides.
std::vector<int64_t> draw_utterances(std::vector<std::vector<int64_t>> corpora,
                                     std::span<const int64_t> draws, RandomKey key);

}  // namespace fairtrain::data
