#pragma once

#include <string>
#include <vector>

#include "fairtrain/config/section.h"

namespace fairtrain::run {

/// Declares optimization.fit_to_data, and returns its value.
bool declare_fit_to_data(const config::Reader& reader);

/// If `config` asks for it, sets the run's length, warm-up, freezing and validation interval from
/// the hours of its training audio, each unless the user has. Adds a line that says so to
/// `notices`. Throws UserError if the audio's manifest cannot be read.
config::Value fitted_to_data(config::Value config, std::vector<std::string>& notices);

}  // namespace fairtrain::run
