#pragma once

#include <string>
#include <tuple>

#include <c10/core/ScalarType.h>

#include "fairtrain/core/kernels.h"

namespace fairtrain::tuning {

/// One use of a tuned op, to be tried in one precision.
struct Trial {
  OpUse use;
  c10::ScalarType dtype = c10::kFloat;

  static auto fields(auto& self) {
    return std::tie(self.use.op, self.use.sizes, self.use.dropout, self.use.trains, self.dtype);
  }
};

enum class Outcome {
  kAgrees,
  kNotServed,  ///< The tuned form is not meant for these sizes or this card, which is no fault.
  kDisagrees,
  kFailed,   ///< It threw, crashed or hung.
  kUntried,  ///< Something unrelated to the op was in the way, such as a lack of memory.
};

/// Seconds for one call, with its backward pass if it has one.
struct Times {
  double tuned = 0;              ///< The tuned form's best round.
  double reference = 0;          ///< The reference's best round.
  double typical_reference = 0;  ///< The reference's median round.

  /// Whether even the tuned form's best round clearly loses to the reference's typical one. Other
  /// work on the machine only ever adds time, so it can hardly bring that about.
  bool tuned_is_slower() const {
    constexpr double kMargin = 1.15;
    return tuned > kMargin * typical_reference;
  }
};

/// What a trial showed.
struct Finding {
  Outcome outcome = Outcome::kUntried;
  /// Why the tuned op did not pass, as a clause: "it crashed: ...".
  std::string reason;
  /// The error and the tolerance of the result that is worst relative to its tolerance. See
  /// Deviation.
  double error = 0;
  double allowed_error = 0;
  Times times;  ///< Zero unless the outcome is kAgrees.

  /// Whether this one finding is enough to switch the op off.
  bool rules_out() const { return outcome != Outcome::kAgrees && outcome != Outcome::kNotServed; }

  static auto fields(auto& self) {
    return std::tie(self.outcome, self.reason, self.error, self.allowed_error, self.times.tuned,
                    self.times.reference, self.times.typical_reference);
  }
};

/// A use's sizes in words, such as "768x3072, dropout 0.1" or "512, frozen".
std::string describe_sizes(const OpUse& use);

/// "fp32", "fp16" or "bf16".
std::string_view precision_name(c10::ScalarType dtype);

}  // namespace fairtrain::tuning
