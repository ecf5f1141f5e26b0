#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/schedule/schedule.h"

/// The options that several schedules have.
namespace fairtrain::schedule {

/// Declares `lr`, which is `optimization.lr` unless set. The result is never empty.
std::vector<double> declare_rates(config::Section& section, const Horizon& horizon);

/// declare_rates(), for a schedule that takes one rate.
double declare_peak_rate(config::Section& section, const Horizon& horizon);

/// Declares `max_update`, which is `optimization.max_update` unless set.
int64_t declare_max_update(config::Section& section, const Horizon& horizon);

int64_t declare_warmup_updates(config::Section& section, int64_t fallback, int64_t fewest = 0);

/// Declares `warmup_init_lr`, for which a negative value stands for `automatic`.
double declare_warmup_start(config::Section& section, double automatic);

/// The rate after `done` of the `updates` that lead in a straight line from `first` to `last`.
inline double ramp(double first, double last, int64_t done, int64_t updates) {
  return first + (last - first) * done / updates;
}

}  // namespace fairtrain::schedule
