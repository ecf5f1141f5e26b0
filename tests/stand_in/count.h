#pragma once

#include <string>
#include <vector>

namespace fairtrain::stand_in {

/// Prints the launches and bytes of a benchmark workload, with reference and with tuned kernels.
/// `arguments` are WORKLOAD [--list] [OVERRIDE...]. Throws UserError.
void print_counts(std::vector<std::string> arguments);

}  // namespace fairtrain::stand_in
