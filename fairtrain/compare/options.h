#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fairtrain/config/value.h"

/// The options that runs recorded, and how they differ.
namespace fairtrain::compare {

inline constexpr const char* kConfigName = ".hydra/config.yaml";

/// The config in a run's folder. If that is damaged, it logs a warning and returns null.
config::Value read_options(const std::filesystem::path& run_folder);

/// The option at a dotted path as text, or `fallback` if it is absent or null.
std::string option_text(const config::Value& options, std::string_view key,
                        const std::string& fallback = "");

/// The keys whose values tell these configs apart, in the configs' order. Null configs have no say.
/// Left out are options that only say where a run writes, listens or prints. Among runs of
/// different components, so are options on which all that have them agree: `_name` explains those.
std::vector<std::string> differing_keys(const std::vector<const config::Value*>& configs);

}  // namespace fairtrain::compare
