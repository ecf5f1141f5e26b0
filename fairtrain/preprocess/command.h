#pragma once

#include <string>
#include <vector>

namespace fairtrain::preprocess {

/// fairtrain-preprocess. Takes the whole command line, returns the exit status, and may throw.
int preprocess_command(const std::vector<std::string>& argv);

}  // namespace fairtrain::preprocess
