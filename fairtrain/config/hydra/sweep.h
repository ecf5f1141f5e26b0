#pragma once

#include <string>
#include <utility>
#include <vector>

#include "fairtrain/config/hydra/override.h"

/// The functions of the override grammar, such as `range(1,4)`, and the values of their sweeps.
namespace fairtrain::config {

struct FunctionCall {
  std::string name;
  std::vector<Element> arguments;
  std::vector<std::pair<std::string, Element>> keywords;
};

/// Throws UserError about `context`, the override in which the call stands.
Element evaluate(FunctionCall call, const Override& context);

/// The values that the sweep of `swept` takes, in order. A glob chooses among `group_options`.
/// Throws UserError for an interval, or a range of more than kMaxJobs.
Value::List sweep_values(const Override& swept, const std::vector<std::string>& group_options);

/// Throws UserError about `swept` if `count` is past kMaxJobs.
void check_job_count(size_t count, const Override& swept);

}  // namespace fairtrain::config
