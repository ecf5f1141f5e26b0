#include <cmath>

#include "fairtrain/schedule/kinds.h"
#include "fairtrain/schedule/shared_options.h"

namespace fairtrain::schedule {
namespace {

class InverseSqrt final : public Schedule {
 public:
  InverseSqrt(config::Section& section, const Horizon& horizon)
      : peak_(declare_peak_rate(section, horizon)),
        warmup_(declare_warmup_updates(section, 4000, /*fewest=*/1)),
        first_(declare_warmup_start(section, 0)) {}

  double rate(int64_t updates_done, int64_t /*epoch*/) const override {
    if (updates_done < warmup_) return ramp(first_, peak_, updates_done, warmup_);
    return peak_ * std::sqrt(static_cast<double>(warmup_) / updates_done);
  }

 private:
  double peak_;
  int64_t warmup_;
  double first_;
};

}  // namespace

std::unique_ptr<Schedule> declare_inverse_sqrt(config::Section& section, const Horizon& horizon) {
  return std::make_unique<InverseSqrt>(section, horizon);
}

}  // namespace fairtrain::schedule
