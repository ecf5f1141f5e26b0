#pragma once

#include <string>
#include <vector>

#include "fairtrain/base/command_line.h"
#include "fairtrain/config/hydra/compose.h"
#include "fairtrain/core/catalog.h"

/// Loads plug-ins. Only a command or its config names one, and never a checkpoint.
namespace fairtrain::app {

/// `catalog` with what the plug-ins in `user_dir`, or in its folder `build`, add. They stay loaded
/// for good. An empty name, or a folder without any, adds nothing. Throws UserError for a plug-in
/// that was built for another fairtrain, of which no code then runs.
Catalog with_plugins(Catalog catalog, const std::string& user_dir);

/// The same for each job's common.user_dir.
Catalog with_plugins(Catalog catalog, const std::vector<config::Job>& jobs);

void declare_user_dir(CommandLine& line, std::string& user_dir);

/// The last --user-dir or common.user_dir of a command that is yet to be parsed; may be empty.
std::string user_dir_in(const std::vector<std::string>& argv);

}  // namespace fairtrain::app
