#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/core/pass.h"

/// Tensors are fp32 unless they hold indices. A feature penalty is the mean square of the front
/// end's output.
namespace fairtrain {

/// The stream, and the dictionary, of a task's `set`-th kind of frame labels.
inline std::string unit_stream(int64_t set) { return "units." + std::to_string(set); }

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

  /// How many sets of units predict_units() scores, and on which frames.
  virtual Coverage coverage() const = 0;
  /// A result for each part of the pass.
  virtual std::vector<UnitPrediction> predict_units(const Pass& pass) const = 0;
};

}  // namespace fairtrain
