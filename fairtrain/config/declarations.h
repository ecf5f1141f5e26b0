#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/config/flag_style.h"
#include "fairtrain/config/section.h"

namespace fairtrain::config {

/// One value of a group's `_name`, such as the model `wav2vec_ctc`.
struct ComponentInfo {
  std::string group;
  std::string name;
  std::string help;
  /// By group, the component to use with this one where a command names none.
  std::map<std::string, std::string> companions;
  FlagStyle flag_style;
};

/// Every option that a program can have, whichever components a config names. Help, the option
/// reference and fairseq-train's flags are all made from it.
struct Declarations {
  struct Option : OptionInfo {
    /// The components that declare the option in this form. Empty if every run has it.
    std::vector<ComponentInfo> components;
  };

  /// A key comes twice where components give it different meanings.
  std::vector<Option> options;
  std::vector<ComponentInfo> components;

  /// Adds options that every run has.
  void add(const std::vector<OptionInfo>& shared);

  /// Adds a component and its options. Its name becomes a choice of the group's `_name`.
  void add(const ComponentInfo& component, const std::vector<OptionInfo>& own);

  /// The first option with this key, or null.
  const Option* find(std::string_view key) const;
};

}  // namespace fairtrain::config
