#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "fairtrain/schedule/kinds.h"
#include "fairtrain/schedule/shared_options.h"

namespace fairtrain::schedule {
namespace {

using config::at_least;

class PolynomialDecay final : public Schedule {
 public:
  PolynomialDecay(config::Section& section, const Horizon& horizon)
      : peaks_(declare_rates(section, horizon)),
        warmup_(declare_warmup_updates(section, 0)),
        last_(section.option<double>("end_learning_rate", 0, "Rate at the end of the decay.",
                                     at_least(0))),
        power_(section.option<double>("power", 1, "Exponent of the decay.", at_least(0))),
        end_(section
                 .optional<double>(
                     "total_num_update",
                     "Update at which the decay ends, if not optimization.max_update.", at_least(0))
                 .value_or(horizon.max_update)) {
    section.require(
        end_ > 0, "total_num_update", "the polynomial_decay schedule needs the length of the run",
        fmt::format("set optimization.max_update or {}", section.path("total_num_update")));
    // In fairseq, force_anneal makes each epoch's peak the rate at which the last epoch ended. That
    // needs state, which our schedules do not have.
    const auto anneal = section.optional<int64_t>("force_anneal", "Not supported; leave it unset.");
    section.require(
        !anneal, "force_anneal",
        fmt::format("{} is not supported with polynomial_decay", section.path("force_anneal")),
        fmt::format("remove it; a higher {} decays faster", section.path("power")));
  }

  double rate(int64_t updates_done, int64_t epoch) const override {
    // As in fairseq, the first of several rates belongs to epoch 0 and is never used.
    const double peak = peaks_[std::min<int64_t>(epoch, std::ssize(peaks_) - 1)];
    if (warmup_ > 0 && updates_done <= warmup_) return ramp(0, peak, updates_done, warmup_);
    if (updates_done >= end_) return last_;
    const double remaining = (end_ - updates_done) / (end_ - warmup_);
    return last_ + (peak - last_) * std::pow(remaining, power_);
  }

 private:
  std::vector<double> peaks_;
  int64_t warmup_;
  double last_;
  double power_;
  double end_;
};

}  // namespace

std::unique_ptr<Schedule> declare_polynomial_decay(config::Section& section,
                                                   const Horizon& horizon) {
  return std::make_unique<PolynomialDecay>(section, horizon);
}

}  // namespace fairtrain::schedule
