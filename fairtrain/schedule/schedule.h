#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "fairtrain/config/section.h"

namespace fairtrain::schedule {

/// The learning rate as a function of progress. It has no state, so a checkpoint stores none.
class Schedule {
 public:
  virtual ~Schedule() = default;

  /// The rate of update `updates_done + 1`, which falls in `epoch`, counted from 1.
  virtual double rate(int64_t updates_done, int64_t epoch) const = 0;
};

/// What a schedule needs of the `optimization` group.
struct Horizon {
  std::vector<double> lr;
  int64_t max_update = 0;  ///< 0 for no limit.
};

/// Declares a schedule's options and builds it. Bad values are recorded in the section's Reader,
/// and the result is of use only if that reports none.
using Declare = std::unique_ptr<Schedule> (*)(config::Section& lr_scheduler,
                                              const Horizon& horizon);

/// One value of `lr_scheduler._name`.
struct Kind {
  std::string name;
  std::string help;
  Declare declare;
};

/// The built-in schedules. The first is the default.
std::vector<Kind> builtin_schedules();

}  // namespace fairtrain::schedule
