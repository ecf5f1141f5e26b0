#pragma once

#include "fairtrain/checkpoint/node.h"

namespace fairtrain {

/// A part of a run that must survive a restart.
class Stateful {
 public:
  virtual ~Stateful() = default;

  /// Returns a snapshot of the state, which later training must not change. Every rank calls it,
  /// and the first rank's result is stored.
  virtual checkpoint::Node save() const = 0;
  /// Throws UserError if `state` does not fit.
  virtual void restore(const checkpoint::Node& state) = 0;
};

}  // namespace fairtrain
