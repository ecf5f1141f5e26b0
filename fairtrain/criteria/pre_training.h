#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "fairtrain/core/catalog.h"

/// The criteria of pre-training, and what they have in common.
namespace fairtrain::criteria {

/// Adds the criterion `hubert`, for any UnitPredictor.
void register_unit_prediction(Catalog& catalog);

/// Before this many updates, a model that is at chance may only be slow to start.
inline constexpr int64_t kUpdatesToLeaveChance = 2000;

/// criterion.loss_weights; empty if unset.
std::vector<double> declare_loss_weights(config::Section& criterion);

/// A weight for each of a model's auxiliary loss `terms`. A single weight applies to all, and an
/// empty list turns them off. Throws UserError for any other count.
std::vector<double> weights_for(std::vector<double> weights, const std::vector<std::string>& terms);

/// The sum of `loss_of(result)` over `results`, which has one for each part of a pass.
template <class Result, class LossOf>
at::Tensor sum_over_parts(const std::vector<Result>& results, const LossOf& loss_of) {
  at::Tensor sum = loss_of(results.front());
  for (size_t i = 1; i < results.size(); ++i) sum = sum.add(loss_of(results[i]));
  return sum;
}

}  // namespace fairtrain::criteria
