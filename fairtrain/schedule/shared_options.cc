#include "fairtrain/schedule/shared_options.h"

#include <fmt/format.h>

namespace fairtrain::schedule {

using config::at_least;

std::vector<double> declare_rates(config::Section& section, const Horizon& horizon) {
  std::vector<double> rates =
      section.optional<std::vector<double>>("lr", "Replaces optimization.lr if set.", at_least(0))
          .value_or(horizon.lr);
  section.require(!rates.empty(), "lr", "the list of learning rates is empty",
                  "give one, as in optimization.lr=[0.0001]");
  if (rates.empty()) rates.push_back(0);
  return rates;
}

double declare_peak_rate(config::Section& section, const Horizon& horizon) {
  const std::vector<double> rates = declare_rates(section, horizon);
  section.require(rates.size() == 1, "lr",
                  fmt::format("this schedule takes one learning rate, not {}", rates.size()),
                  "give one in optimization.lr; the 'fixed' schedule takes one for each epoch");
  return rates.front();
}

int64_t declare_max_update(config::Section& section, const Horizon& horizon) {
  return section
      .optional<int64_t>("max_update",
                         "Updates that the schedule spans, if not optimization.max_update.",
                         at_least(0))
      .value_or(horizon.max_update);
}

int64_t declare_warmup_updates(config::Section& section, int64_t fallback, int64_t fewest) {
  return section.option<int64_t>("warmup_updates", fallback,
                                 "Updates spent rising to the peak rate.", at_least(fewest));
}

double declare_warmup_start(config::Section& section, double automatic) {
  const double rate = section.option<double>(
      "warmup_init_lr", -1, "First rate of the warm-up; if negative, the schedule's lowest.");
  return rate < 0 ? automatic : rate;
}

}  // namespace fairtrain::schedule
