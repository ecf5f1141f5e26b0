#include "fairtrain/optim/loss_scaler.h"

#include <algorithm>

namespace fairtrain::optim {

LossScaleOptions LossScaleOptions::declare(config::Section& common) {
  using config::at_least;
  return {
      .initial = common.option("fp16_init_scale", 128.0, "The first loss scale.", at_least(1e-30)),
      .window = common.optional<int64_t>(
          "fp16_scale_window",
          "Updates without overflow after which the scale doubles. By default 16384 divided by the "
          "microbatches of an update.",
          at_least(1)),
      .tolerance = common.option("fp16_scale_tolerance", 0.0,
                                 "The share of updates that may overflow before the scale halves.",
                                 config::in_range(0, 1)),
      .floor = common.optional<double>("threshold_loss_scale", "The scale never falls below this.",
                                       at_least(0)),
      .fatal = common.option("min_loss_scale", 1e-4, "The run stops if the scale falls to this.",
                             at_least(0)),
  };
}

LossScaler::LossScaler(const LossScaleOptions& options, int64_t microbatches_per_update)
    : options_(options), scale_(options.initial) {
  if (!options.window) options_->window = std::max<int64_t>(1, 16384 / microbatches_per_update);
}

bool LossScaler::observe(bool overflowed) {
  if (!options_) return !overflowed;
  // A floor under the scale would otherwise let a diverged run skip updates for ever.
  constexpr int64_t kMostInARow = 200;
  overflows_in_a_row_ = overflowed ? overflows_in_a_row_ + 1 : 0;
  if (overflows_in_a_row_ > kMostInARow) return false;
  ++since_overflow_;
  ++since_rescale_;
  if (!overflowed) {
    if (since_overflow_ % *options_->window == 0) {
      scale_ *= 2;
      since_rescale_ = 0;
    }
    return true;
  }
  since_overflow_ = 0;
  ++overflows_;
  if (static_cast<double>(overflows_) / since_rescale_ < options_->tolerance) return true;
  const double lower = std::max(scale_ / 2, options_->floor.value_or(0));
  if (lower <= options_->fatal) return false;
  scale_ = lower;
  since_rescale_ = overflows_ = 0;
  return true;
}

checkpoint::Node LossScaler::save() const {
  if (!options_) return {};
  return checkpoint::Node::Dict{{"scale", scale_},
                                {"since_overflow", since_overflow_},
                                {"since_rescale", since_rescale_},
                                {"overflows", overflows_}};
}

void LossScaler::restore(const checkpoint::Node& state) {
  if (!options_) return;
  if (const auto* scale = state.find("scale")) scale_ = scale->number();
  for (const auto& [name, count] :
       {std::pair{"since_overflow", &since_overflow_}, std::pair{"since_rescale", &since_rescale_},
        std::pair{"overflows", &overflows_}}) {
    if (const auto* stored = state.find(name)) *count = stored->as<int64_t>();
  }
}

}  // namespace fairtrain::optim
