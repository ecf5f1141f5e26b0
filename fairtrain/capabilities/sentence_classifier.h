#pragma once

#include <cstdint>
#include <string_view>

#include "fairtrain/core/pass.h"

namespace fairtrain {

/// The stream with each utterance's class as int64, or for a regression its fp32 values. The
/// dictionary of this name lists the classes after its specials.
inline constexpr std::string_view kLabel = "label";

/// The capability of giving a whole utterance a class, or some numbers.
class SentenceClassifier {
 public:
  static constexpr std::string_view kAbility = "classify sentences";

  virtual ~SentenceClassifier() = default;
  /// The number of outputs; 0 if the model has no such head.
  virtual int64_t classes() const = 0;
  virtual bool is_regression() const = 0;
  /// [utterances, classes], in the model's precision.
  virtual at::Tensor classify(const Pass& pass) const = 0;
};

}  // namespace fairtrain
