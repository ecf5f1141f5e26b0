#pragma once

#include <map>
#include <string>

namespace fairtrain::distributed {

using Environment = std::map<std::string, std::string, std::less<>>;

/// This process's variables, less the empty ones.
Environment current_environment();

std::string host_name();

/// An id that is equal for all processes that share cores and memory, whatever their containers
/// call them.
std::string machine_id();

/// The cores on which this process may run, as one 0 or 1 a core.
std::string core_mask();

/// One rank's share of the cores: those of `mask` among the ranks that have that mask, and the
/// control group's quota among all the ranks of the machine. At least 1.
int share_of_cores(const std::string& mask, int ranks_with_mask, int ranks_on_machine);

/// The first line of a file under /proc or /sys, or empty.
std::string read_system_value(const std::string& file);

}  // namespace fairtrain::distributed
