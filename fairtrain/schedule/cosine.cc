#include <algorithm>
#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include "fairtrain/schedule/kinds.h"
#include "fairtrain/schedule/shared_options.h"

namespace fairtrain::schedule {
namespace {

using config::at_least;

double declare_period(config::Section& section, const Horizon& horizon, int64_t warmup) {
  const double period = section.option<double>(
      "lr_period_updates", -1, "Updates in the first period; if negative, all after the warm-up.");
  const int64_t max_update = declare_max_update(section, horizon);
  if (period > 0) return period;
  section.require(
      max_update > 0, "lr_period_updates", "the cosine schedule needs the length of a period",
      fmt::format("set optimization.max_update or {}", section.path("lr_period_updates")));
  return std::max<int64_t>(max_update - warmup, 1);
}

class Cosine final : public Schedule {
 public:
  Cosine(config::Section& section, const Horizon& horizon)
      : peak_(declare_peak_rate(section, horizon)),
        lowest_(section.option<double>("min_lr", 0, "Rate at the end of the first period.",
                                       at_least(0))),
        warmup_(declare_warmup_updates(section, 0)),
        first_(declare_warmup_start(section, lowest_)),
        period_(declare_period(section, horizon, warmup_)),
        growth_(section.option<double>("t_mult", 1, "Factor on the period at each restart.",
                                       at_least(1))),
        shrink_(section.option<double>("lr_shrink", 0.1, "Factor on the rates at each restart.",
                                       at_least(0))) {
    section.require(peak_ > lowest_, "min_lr",
                    fmt::format("{} is {}, not below the peak rate, {}", section.path("min_lr"),
                                lowest_, peak_),
                    "lower it, or raise optimization.lr");
  }

  double rate(int64_t updates_done, int64_t /*epoch*/) const override {
    if (updates_done < warmup_) return ramp(first_, peak_, updates_done, warmup_);
    // Time is counted in first periods, so period n is growth^n long.
    const double time = (updates_done - warmup_) / period_;
    double restarts = std::floor(time);
    double phase = time - restarts;
    if (growth_ > 1) {
      restarts = std::floor(std::log(1 + time * (growth_ - 1)) / std::log(growth_));
      const double length = std::pow(growth_, restarts);
      phase = (time - (length - 1) / (growth_ - 1)) / length;
    }
    const double height = (1 + std::cos(std::numbers::pi * phase)) / 2;
    return (lowest_ + (peak_ - lowest_) * height) * std::pow(shrink_, restarts);
  }

 private:
  double peak_;
  double lowest_;
  int64_t warmup_;
  double first_;
  double period_;
  double growth_;
  double shrink_;
};

}  // namespace

std::unique_ptr<Schedule> declare_cosine(config::Section& section, const Horizon& horizon) {
  return std::make_unique<Cosine>(section, horizon);
}

}  // namespace fairtrain::schedule
