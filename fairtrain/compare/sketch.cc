#include "fairtrain/compare/sketch.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace fairtrain::compare {
namespace {

constexpr auto kCounters =
    std::to_array<std::string_view>({"collapsed", "epoch", "frames", "n_correct", "nsentences",
                                     "ntokens", "total", "train_wall", "wall"});
/// In validation these describe the batches, and not the model.
constexpr auto kThroughput = std::to_array<std::string_view>({"bsz", "wpb", "wps"});

Span span_of(std::span<const Point> points) {
  Span span{.update = points.back().update, .mean = NAN, .lowest = NAN, .highest = NAN};
  size_t finite = 0;
  double sum = 0;
  for (const Point& point : points) {
    if (!std::isfinite(point.value)) continue;
    ++finite;
    sum += point.value;
    span.lowest = std::fmin(span.lowest, point.value);
    span.highest = std::fmax(span.highest, point.value);
  }
  if (finite > 0) span.mean = sum / static_cast<double>(finite);
  span.all_finite = finite == points.size();
  return span;
}

Sketch sketch_of(std::string_view split, const std::string& metric, std::span<const Point> curve) {
  const size_t count = std::min(curve.size(), kMostSpans);
  Sketch sketch{.split = std::string(split), .metric = metric, .averaged = count < curve.size()};
  for (size_t i = 0; i < count; ++i) {
    const size_t begin = i * curve.size() / count, end = (i + 1) * curve.size() / count;
    sketch.spans.push_back(span_of(curve.subspan(begin, end - begin)));
  }
  return sketch;
}

}  // namespace

std::vector<Sketch> sketches_of(const History& history) {
  const bool by_epoch =
      history.curve(kEpochSplit, "loss").size() > history.curve(kIntervalSplit, "loss").size();
  std::vector<Sketch> sketches;
  for (const auto& [split, curves] : history.splits) {
    if (split == (by_epoch ? kIntervalSplit : kEpochSplit)) continue;
    const bool trains = split == kIntervalSplit || split == kEpochSplit;
    for (const auto& [metric, curve] : curves) {
      if (metric.starts_with("best_") || std::ranges::count(kCounters, metric) > 0) continue;
      if (!trains && std::ranges::count(kThroughput, metric) > 0) continue;
      sketches.push_back(sketch_of(trains ? kEpochSplit : split, metric, curve));
    }
  }
  return sketches;
}

}  // namespace fairtrain::compare
