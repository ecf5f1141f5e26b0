#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/base/error.h"
#include "fairtrain/config/value.h"

/// The `hydra` node of a config, which describes the run instead of the experiment.
namespace fairtrain::config {

/// Where composition lists the top-level keys that the files' interpolations name. Such a key is
/// the user's own variable, even after an override replaces its last use.
inline constexpr std::string_view kVariablesPath = "hydra.runtime.variables";

/// A config with nothing but the `hydra` node and its defaults. Composition starts from it.
const Value& hydra_defaults();

/// One of the config groups that Hydra itself has, such as `hydra/launcher`. Their options change
/// nothing here.
struct HydraGroup {
  std::string name;
  Value usual;
  std::vector<std::string> options;
};

const std::vector<HydraGroup>& hydra_groups();

/// The options of `group`; empty unless it is one of hydra_groups().
std::vector<std::string> hydra_group_options(std::string_view group);

/// A problem for each key of `config`'s `hydra` node that Hydra does not have.
std::vector<Problem> unknown_hydra_keys(const Value& config);

/// Whether `config` chooses a launcher plugin or gives one settings.
bool names_launcher(const Value& config);

}  // namespace fairtrain::config
