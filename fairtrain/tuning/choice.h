#pragma once

#include <c10/core/ScalarType.h>

#include "fairtrain/core/kernels.h"
#include "fairtrain/distributed/group.h"
#include "fairtrain/tuning/options.h"
#include "fairtrain/tuning/site.h"

namespace fairtrain::tuning {

struct Choice {
  Kernels kernels;
  /// The signal that cut some rank's trials short, or 0. Nothing was chosen then.
  int stop_signal = 0;
};

/// Collective, whatever each rank's policy: the tuned ops that every rank is willing to run. Logs
/// them, and why any other is off. `uses` are all the ways in which the run calls tuned ops.
Choice choose_kernels(Policy policy, const OpUses& uses, c10::ScalarType dtype, const Site& site,
                      distributed::Group& group);

}  // namespace fairtrain::tuning
