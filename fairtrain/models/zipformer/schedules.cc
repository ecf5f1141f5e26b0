#include "fairtrain/models/zipformer/schedules.h"

#include <algorithm>
#include <cmath>

namespace fairtrain::zipformer {

double Ramp::at(double count) const {
  const auto next = std::ranges::upper_bound(points_, count, {}, &Point::first);
  if (next == points_.begin()) return next->second;
  const auto [from, value] = *std::prev(next);
  return next == points_.end()
             ? value
             : std::lerp(value, next->second, (count - from) / (next->first - from));
}

const Schedules& schedules() {
  static const Schedules all;
  return all;
}

Ramp layer_skip(const Shape& shape, int64_t stack, int64_t layer) {
  constexpr double kWarmUp = 4000;
  const double per_stack = kWarmUp / (shape.stacks.size() + 1),
               per_layer = per_stack / shape.stacks[stack].layers;
  const double begin = per_stack * (stack + 1) + per_layer * layer;
  return {{begin, 0.5}, {begin + per_layer, 0.035 * std::sqrt(shape.stacks[stack].downsampling)}};
}

}  // namespace fairtrain::zipformer
