#include <cmath>

#include "fairtrain/schedule/kinds.h"
#include "fairtrain/schedule/shared_options.h"

namespace fairtrain::schedule {
namespace {

class Eden final : public Schedule {
 public:
  Eden(config::Section& section, const Horizon& horizon)
      : base_(declare_peak_rate(section, horizon)),
        updates_(section.option("lr_batches", 7500.0,
                                "The updates after which the rate begins to fall with their root.",
                                config::at_least(1e-9))),
        epochs_(section.option("lr_epochs", 3.5, "The same for epochs.", config::at_least(1e-9))),
        warmup_(declare_warmup_updates(section, 500)),
        first_share_(section.option("warmup_start", 0.1,
                                    "The share of the rate from which the warm-up starts. icefall "
                                    "had 0.5 until January 2025.",
                                    config::in_range(0, 1))) {}

  double rate(int64_t updates_done, int64_t epoch) const override {
    const int64_t update = updates_done + 1;
    const auto decay = [](double share) { return std::pow(1 + share * share, -0.25); };
    const double warmth = update < warmup_ ? ramp(first_share_, 1, update, warmup_) : 1;
    return base_ * decay(update / updates_) * decay((epoch - 1) / epochs_) * warmth;
  }

 private:
  double base_;
  double updates_;
  double epochs_;
  int64_t warmup_;
  double first_share_;
};

}  // namespace

std::unique_ptr<Schedule> declare_eden(config::Section& section, const Horizon& horizon) {
  return std::make_unique<Eden>(section, horizon);
}

}  // namespace fairtrain::schedule
