#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fairtrain/compare/history.h"

/// Curves that are reduced to what a chart can show, however long the run.
namespace fairtrain::compare {

inline constexpr size_t kMostSpans = 250;

/// Consecutive points of a curve. The three values are NaN if no point is finite.
struct Span {
  int64_t update;  ///< That of its last point.
  double mean;
  double lowest;
  double highest;
  bool all_finite;
};

struct Sketch {
  std::string split;
  std::string metric;
  bool averaged;  ///< Whether a span may have several points.
  std::vector<Span> spans;
};

/// The curves that are worth a chart, which excludes counters such as the epoch. Training appears
/// once, as the split "train": by log interval, or by epoch where that gives more points.
std::vector<Sketch> sketches_of(const History& history);

}  // namespace fairtrain::compare
