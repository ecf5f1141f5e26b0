#pragma once

#include <c10/core/Device.h>

#include "fairtrain/config/section.h"

namespace fairtrain::tuning {

/// Which tuned ops a rank is willing to run.
enum class Policy {
  kChecked,    ///< The ops that pass their trials.
  kFused,      ///< All, untried.
  kReference,  ///< None.
};

struct KernelOptions {
  Policy asked;
  bool check_on_cpu;

  static KernelOptions declare(config::Section& common);

  /// The tuned ops are slow on a CPU, so there `auto` means the reference.
  Policy policy_on(c10::Device device) const {
    const bool skips_check = asked == Policy::kChecked && device.is_cpu() && !check_on_cpu;
    return skips_check ? Policy::kReference : asked;
  }
};

}  // namespace fairtrain::tuning
