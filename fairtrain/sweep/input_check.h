#pragma once

#include <map>
#include <string>

#include "fairtrain/run/recipe.h"

namespace fairtrain::sweep {

/// Finds the jobs of a sweep that would stop on their model or data, without training any.
class InputCheck {
 public:
  /// Whether the job's model or data is invalid. A forked process reads them and prints what is
  /// wrong; jobs with the same inputs share one check. False also if the check is inconclusive, as
  /// after a stop signal. Call it on the process's only thread.
  bool refuses(const run::Recipe& recipe);

 private:
  std::map<std::string, bool> refused_;
};

}  // namespace fairtrain::sweep
