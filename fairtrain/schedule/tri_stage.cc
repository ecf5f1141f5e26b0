#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fairtrain/schedule/kinds.h"
#include "fairtrain/schedule/shared_options.h"

namespace fairtrain::schedule {
namespace {

using config::at_least;

/// The updates in each phase.
struct Phases {
  int64_t warmup;
  int64_t hold;
  int64_t decay;
};

Phases declare_phases(config::Section& section, const Horizon& horizon) {
  const Phases steps{
      .warmup = section.option<int64_t>("warmup_steps", 0, "Updates spent rising to the peak rate.",
                                        at_least(0)),
      .hold =
          section.option<int64_t>("hold_steps", 0, "Updates spent at the peak rate.", at_least(0)),
      .decay = section.option<int64_t>("decay_steps", 0, "Updates spent falling to the last rate.",
                                       at_least(0)),
  };
  const auto ratio = section.optional<std::vector<double>>(
      "phase_ratio", "Shares of max_update for warm-up, hold and decay. Replaces the step counts.",
      config::in_range(0, 1));
  const int64_t max_update = declare_max_update(section, horizon);

  if (!ratio) {
    const bool ends_before_decay = max_update > 0 && max_update - steps.warmup <= steps.hold;
    // A phase_ratio that is set but unreadable has been reported already.
    section.require(steps.decay > 0 || ends_before_decay || section.is_set("phase_ratio"),
                    "decay_steps", "the tri_stage schedule has no decay phase",
                    fmt::format("set {}, or {} as in [0.1,0.4,0.5]", section.path("decay_steps"),
                                section.path("phase_ratio")));
    return steps;
  }
  const double sum = std::accumulate(ratio->begin(), ratio->end(), 0.0);
  const bool whole = ratio->size() == 3 && std::abs(sum - 1) < 1e-6;
  section.require(whole, "phase_ratio",
                  fmt::format("{} is [{}], not three shares that add up to 1",
                              section.path("phase_ratio"), fmt::join(*ratio, ", ")),
                  "give the shares of warm-up, hold and decay, as in [0.1,0.4,0.5]");
  section.require(max_update > 0, "phase_ratio",
                  fmt::format("{} needs the length of the run", section.path("phase_ratio")),
                  "set optimization.max_update");
  if (!whole) return steps;
  const auto share = [&](size_t i) { return static_cast<int64_t>(max_update * (*ratio)[i]); };
  return {.warmup = share(0), .hold = share(1), .decay = share(2)};
}

class TriStage final : public Schedule {
 public:
  TriStage(config::Section& section, const Horizon& horizon)
      : peak_(declare_peak_rate(section, horizon)),
        phases_(declare_phases(section, horizon)),
        first_scale_(section.option<double>("init_lr_scale", 0.01,
                                            "First rate, as a fraction of the peak.", at_least(0))),
        last_scale_(section.option<double>("final_lr_scale", 0.01,
                                           "Last rate, as a fraction of the peak.", at_least(0))) {
    section.require(last_scale_ > 0, "final_lr_scale",
                    fmt::format("{} is 0, which an exponential decay cannot reach",
                                section.path("final_lr_scale")),
                    "use a small fraction such as 0.01, or the polynomial_decay schedule");
  }

  double rate(int64_t updates_done, int64_t /*epoch*/) const override {
    if (updates_done < phases_.warmup) {
      return ramp(peak_ * first_scale_, peak_, updates_done, phases_.warmup);
    }
    const int64_t decayed = updates_done - phases_.warmup - phases_.hold;
    if (decayed <= 0) return peak_;
    if (decayed >= phases_.decay) return peak_ * last_scale_;
    return peak_ * std::pow(last_scale_, static_cast<double>(decayed) / phases_.decay);
  }

 private:
  double peak_;
  Phases phases_;
  double first_scale_;
  double last_scale_;
};

}  // namespace

std::unique_ptr<Schedule> declare_tri_stage(config::Section& section, const Horizon& horizon) {
  return std::make_unique<TriStage>(section, horizon);
}

}  // namespace fairtrain::schedule
