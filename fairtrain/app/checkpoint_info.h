#pragma once

#include <string>

#include "fairtrain/app/catalog.h"
#include "fairtrain/config/value.h"

namespace fairtrain::app {

/// The facts that `fairtrain-checkpoint info --json` prints, even for a model that fairtrain cannot
/// run. Every key is present, and null where the model does not say. Throws UserError if the files
/// cannot be read at all.
config::Value inspect_model(const std::string& source, const Catalog& catalog);

/// inspect_model()'s facts, a line each.
std::string describe_model(const config::Value& facts);

}  // namespace fairtrain::app
