#pragma once

#include <string>
#include <vector>

namespace fairtrain::compare {

using Cells = std::vector<std::vector<std::string>>;

/// Rows of equal length as lines of aligned columns. No cell can steer a terminal.
std::string in_columns(const Cells& rows);

}  // namespace fairtrain::compare
