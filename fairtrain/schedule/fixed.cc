#include <algorithm>
#include <cmath>
#include <optional>

#include "fairtrain/schedule/kinds.h"
#include "fairtrain/schedule/shared_options.h"

namespace fairtrain::schedule {
namespace {

using config::at_least;

class Fixed final : public Schedule {
 public:
  Fixed(config::Section& section, const Horizon& horizon)
      : rates_(declare_rates(section, horizon)),
        warmup_(declare_warmup_updates(section, 0)),
        first_shrunk_epoch_(section.optional<int64_t>(
            "force_anneal", "Epoch from which the rate shrinks every epoch.", at_least(0))),
        shrink_(section.option<double>(
            "lr_shrink", 0.1, "Factor on the rate per epoch, from force_anneal on.", at_least(0))) {
  }

  double rate(int64_t updates_done, int64_t epoch) const override {
    const double full = epoch_rate(epoch);
    // Unlike the other warm-ups, fairseq starts this one a step above zero.
    return updates_done < warmup_ ? ramp(0, full, updates_done + 1, warmup_) : full;
  }

 private:
  double epoch_rate(int64_t epoch) const {
    if (first_shrunk_epoch_ && epoch >= *first_shrunk_epoch_) {
      return rates_.back() * std::pow(shrink_, epoch - *first_shrunk_epoch_ + 1);
    }
    return rates_[std::clamp<int64_t>(epoch, 1, std::ssize(rates_)) - 1];
  }

  std::vector<double> rates_;
  int64_t warmup_;
  std::optional<int64_t> first_shrunk_epoch_;
  double shrink_;
};

}  // namespace

std::unique_ptr<Schedule> declare_fixed(config::Section& section, const Horizon& horizon) {
  return std::make_unique<Fixed>(section, horizon);
}

}  // namespace fairtrain::schedule
