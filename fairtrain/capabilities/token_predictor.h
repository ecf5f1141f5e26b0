#pragma once

#include <string_view>

#include "fairtrain/core/pass.h"

namespace fairtrain {

/// In a masked language model, the stream of the places in each source whose tokens are predicted.
/// kTarget then has those tokens.
inline constexpr std::string_view kMaskedPlaces = "masked_places";

/// A prediction up to the output layer, which the loss applies a few rows at a time.
struct TokenPrediction {
  at::Tensor states;  ///< [tokens of kTarget, width]
  at::Tensor weight;  ///< [symbols, width]
  at::Tensor bias;    ///< May be undefined.
};

/// The capability of scoring every symbol for each token of kTarget.
class TokenPredictor {
 public:
  static constexpr std::string_view kAbility = "predict tokens";

  virtual ~TokenPredictor() = default;
  virtual TokenPrediction predict_tokens(const Pass& pass) const = 0;
};

}  // namespace fairtrain
