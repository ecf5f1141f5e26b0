#pragma once

#include <string>
#include <vector>

namespace fairtrain::prepare {

/// fairtrain-prepare. Returns the exit status.
int prepare_command(const std::vector<std::string>& argv);

}  // namespace fairtrain::prepare
