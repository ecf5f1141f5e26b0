#pragma once

#include <cstdint>
#include <optional>

#include "fairtrain/data/update_plan.h"
#include "fairtrain/run/recipe.h"

namespace fairtrain::run {

/// What a run will do, counted from its first update, if every epoch has as many batches as the
/// first and neither the clock nor checkpoint.patience ends it.
struct Forecast {
  /// How far ahead the first validation and the first save are looked for.
  static constexpr int64_t kHorizon = 1'000'000;

  int64_t updates_per_epoch = 0;   ///< In the first epoch.
  std::optional<int64_t> updates;  ///< Nothing if neither updates nor epochs are limited.
  double epochs = 0;               ///< The epochs that `updates` amount to.
  std::optional<int64_t> first_validation;
  std::optional<int64_t> first_save;

  static Forecast of(const Recipe& recipe, const data::Grouping& grouping, int64_t batches);
};

}  // namespace fairtrain::run
