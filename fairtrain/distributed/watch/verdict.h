#pragma once

#include <string>
#include <tuple>

#include "fairtrain/base/error.h"

namespace fairtrain::distributed {

/// Why the job ends, in a form that passes between processes.
struct Verdict : Failure {
  static auto fields(auto& self) { return std::tie(self.status, self.message); }
};

inline Verdict run_failed(Problem problem) {
  return {describe_failure(RunError(std::move(problem)))};
}

}  // namespace fairtrain::distributed
