#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "fairtrain/core/pass.h"

/// Tensors are fp32 unless they hold indices. A feature penalty is the mean square of the front
/// end's output.
namespace fairtrain::wav2vec2 {

/// Groups of codes, of which a quantiser picks one each.
struct CodebookShape {
  int64_t groups;
  int64_t codes;  ///< The number of codes in each group.
};

/// How evenly a batch uses a codebook. A perplexity is summed over the groups.
struct CodebookUse {
  at::Tensor code_perplexity;  ///< The perplexity of the argmax codes.
  at::Tensor prob_perplexity;  ///< The perplexity of the mean softmax. It has a gradient.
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
  /// The codebook's shape; nothing if the targets are not quantised.
  virtual std::optional<CodebookShape> codebook() const = 0;
  /// A result for each part of the pass.
  virtual std::vector<Contrast> contrast(const Pass& pass) const = 0;
};

}  // namespace fairtrain::wav2vec2
