#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fairtrain/config/value.h"

namespace fairtrain::config {

/// What the user asked for on the command line.
struct Request {
  std::filesystem::path config_dir;
  std::string config_name;
  std::vector<std::string> overrides;
};

/// Composes one job's config as Hydra does: the defaults list, then the overrides. Interpolations
/// and "???" stay as text. An override may name a key that no file sets; Reader then judges it.
/// Throws UserError.
Value compose_job(const Request& request);

}  // namespace fairtrain::config
