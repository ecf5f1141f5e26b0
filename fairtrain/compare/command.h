#pragma once

#include <string>
#include <vector>

namespace fairtrain::compare {

/// fairtrain-compare. Returns the exit status.
int compare_command(const std::vector<std::string>& argv);

}  // namespace fairtrain::compare
