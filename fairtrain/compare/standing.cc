#include "fairtrain/compare/standing.h"

#include <cmath>

namespace fairtrain::compare {

Standing standing_of(const History& history, const RunLog& log, const Score& score) {
  // Only the first subset is checked for a collapse, but it spoils the scores on all of them.
  std::set<int64_t> collapses = log.collapses;
  for (const std::string& subset : history.subsets) {
    for (const Point& point : history.curve(subset, "collapsed")) collapses.insert(point.update);
  }
  Standing standing;
  for (const Point& point : history.curve(score.subset, score.metric)) {
    standing.collapsed = collapses.contains(point.update);
    if (standing.collapsed || !std::isfinite(point.value)) continue;
    if (!standing.best || score.better(point.value, standing.best->value)) standing.best = point;
  }
  if (standing.collapsed) standing.best.reset();
  return standing;
}

}  // namespace fairtrain::compare
