#include "fairtrain/report/time_left.h"

#include <algorithm>

namespace fairtrain::report {

void TimeLeft::note(double done, Clock::time_point now) {
  if (!first_ || done < latest_.done) first_ = Mark{now, done};
  latest_ = {now, done};
}

std::optional<double> TimeLeft::seconds(Clock::time_point now) const {
  if (!first_ || latest_.done <= first_->done) return std::nullopt;
  const double pace = Seconds(latest_.time - first_->time).count() / (latest_.done - first_->done);
  return std::max(0.0, pace * (1 - latest_.done) - Seconds(now - latest_.time).count());
}

}  // namespace fairtrain::report
