#pragma once

#include <string>
#include <vector>

/// The programs. Each takes the whole command line, returns the exit status, and may throw.
namespace fairtrain::app {

int train_command(const std::vector<std::string>& argv);
int eval_command(const std::vector<std::string>& argv);
int transcribe_command(const std::vector<std::string>& argv);
int checkpoint_command(const std::vector<std::string>& argv);
int units_command(const std::vector<std::string>& argv);

}  // namespace fairtrain::app
