#pragma once

#include <filesystem>
#include <string>

#include "fairtrain/config/value.h"

namespace fairtrain::app {

/// The facts that `fairtrain-checkpoint info --json` prints, also of a model that we cannot run.
/// Every key is present, and null where the model does not say. Throws UserError if the files
/// cannot be read at all.
config::Value inspect_model(const std::filesystem::path& path);

/// The same facts for people.
std::string describe_model(const config::Value& facts);

}  // namespace fairtrain::app
