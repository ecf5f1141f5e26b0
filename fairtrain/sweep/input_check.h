#pragma once

#include <map>
#include <string>

#include "fairtrain/run/recipe.h"

namespace fairtrain::sweep {

/// Finds the jobs of a sweep that would stop on their model or data, without training any.
class InputCheck {
 public:
  /// Reads the job's inputs in a forked process, which prints what is wrong with them. Jobs with
  /// the same inputs share one reading. False if that tells nothing, as after a stop signal. Call
  /// it on the process's only thread.
  bool refuses(const run::Recipe& recipe);

 private:
  std::map<std::string, bool> refused_;
};

}  // namespace fairtrain::sweep
