#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/core/pass.h"

namespace fairtrain {

/// The stream that has kTarget's transcript in another alphabet.
inline constexpr std::string_view kSecondTarget = "add_target";

/// The capability of scoring every symbol at every frame. A head is an output layer, named after
/// the stream whose symbols it scores.
class FrameClassifier {
 public:
  static constexpr std::string_view kAbility = "classify frames";

  virtual ~FrameClassifier() = default;

  /// The names of the output layers. The first is kTarget.
  virtual std::vector<std::string> heads() const = 0;

  /// For each of `wanted`, the logits of the pass's utterances in turn: [frames, symbols], in the
  /// model's precision.
  virtual std::vector<Packed> classify_frames(const Pass& pass,
                                              const std::vector<std::string>& wanted) const = 0;
};

}  // namespace fairtrain
