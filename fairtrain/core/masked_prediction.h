#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/core/pass.h"

/// The capabilities of models that learn by guessing what a mask hides. Tensors are fp32 unless
/// they hold indices, and a feature penalty is the mean square of the convolutions' output.
namespace fairtrain {

/// The stream, and the dictionary, of a task's `set`-th kind of frame labels.
inline std::string unit_stream(int64_t set) { return "units." + std::to_string(set); }

/// Groups of codes, of which a quantiser picks one each.
struct CodebookShape {
  int64_t groups;
  int64_t codes;  ///< In each group.
};

/// How evenly a batch uses a codebook. A perplexity is summed over the groups.
struct CodebookUse {
  at::Tensor code_perplexity;  ///< Of the likeliest codes.
  at::Tensor prob_perplexity;  ///< Of the mean softmax. It has a gradient.
  double temperature;
};

struct Contrast {
  /// [masked frames, 1 + negatives], the true target first. A negative that equals it has -inf.
  at::Tensor logits;
  at::Tensor feature_penalty;
  std::optional<CodebookUse> codebook;
};

/// The capability of telling each masked frame's own target from those of other frames.
class ContrastivePredictor {
 public:
  static constexpr std::string_view kAbility = "tell masked frames apart, as wav2vec2 does";

  virtual ~ContrastivePredictor() = default;

  virtual int64_t negatives() const = 0;
  /// Nothing if the targets are not quantised.
  virtual std::optional<CodebookShape> codebook() const = 0;
  /// A result for each part of the pass.
  virtual std::vector<Contrast> contrast(const Pass& pass) const = 0;
};

/// Some frames' scores for one set of units.
struct UnitScores {
  at::Tensor logits;   ///< [frames, units]
  at::Tensor targets;  ///< [frames]
};

/// Each list has an entry for each set of units, or none if the model skips those frames.
struct UnitPrediction {
  std::vector<UnitScores> masked;
  std::vector<UnitScores> unmasked;
  at::Tensor feature_penalty;
};

/// The capability of scoring each frame's units.
class UnitPredictor {
 public:
  static constexpr std::string_view kAbility = "predict the units of frames, as hubert does";

  struct Coverage {
    int64_t sets;
    bool masked;
    bool unmasked;
  };

  virtual ~UnitPredictor() = default;

  /// What predict_units() gives.
  virtual Coverage coverage() const = 0;
  /// A result for each part of the pass.
  virtual std::vector<UnitPrediction> predict_units(const Pass& pass) const = 0;
};

}  // namespace fairtrain
