#include "fairtrain/criteria/pre_training.h"

#include <fmt/ranges.h>

namespace fairtrain::criteria {

std::vector<double> declare_loss_weights(config::Section& criterion) {
  return criterion
      .optional<std::vector<double>>(
          "loss_weights",
          "The weights of the codebook's diversity term, if there is a codebook, and of the "
          "penalty on the features' size.",
          config::at_least(0))
      .value_or(std::vector<double>());
}

std::vector<double> weights_for(std::vector<double> weights,
                                const std::vector<std::string>& terms) {
  if (weights.size() <= 1) weights.resize(terms.size(), weights.empty() ? 0 : weights.front());
  if (weights.size() == terms.size()) return weights;
  throw UserError(
      {.what = fmt::format("there are {} weights, but this model's further terms are: {}",
                           weights.size(), fmt::join(terms, ", ")),
       .where = "criterion.loss_weights",
       .fix = "give one weight for each"});
}

}  // namespace fairtrain::criteria
