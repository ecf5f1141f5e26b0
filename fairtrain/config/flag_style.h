#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/value.h"

namespace fairtrain::config {

/// An option's value, from a flag.
struct Setting {
  std::string key;
  Value value;
  /// The flag as it was typed, such as "--max-tokens 3500".
  std::string typed;
};

/// Parses the value in a flag such as `--causal 1`, as icefall does. Nothing for another word.
std::optional<bool> switch_value(std::string_view text);

/// The command line of a trainer other than fairseq. It applies when --arch names its model. The
/// default is fairseq's own.
struct FlagStyle {
  /// By flag, the option that it sets. A flag with an option's own name needs no entry.
  std::map<std::string, std::string> keys;
  /// Whether a switch may be followed by its value, as in `--causal 1`.
  bool switches_take_values = false;
  /// Where checkpoints go if a command has no config and names no folder.
  std::string save_folder = "checkpoints";
  /// Rewrites the settings whose entry in `keys` is no declared option into settings of real
  /// options. May be null. Throws UserError.
  std::function<void(std::vector<Setting>&)> translate;
};

}  // namespace fairtrain::config
